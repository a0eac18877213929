package dev.tenon.driver.report;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.jr.ob.JSON;
import dev.tenon.compiler.place.Placement;
import dev.tenon.core.device.Hardware;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Diagnostic;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.driver.convert.Conversion;
import dev.tenon.driver.convert.ConvertOptions;
import dev.tenon.driver.convert.ConvertRequest;
import dev.tenon.driver.device.Placing;
import dev.tenon.driver.device.Targeting;
import dev.tenon.driver.inspect.Summary;
import dev.tenon.driver.model.ModelSource;
import dev.tenon.driver.model.UserFiles;
import dev.tenon.formats.io.Disk;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;

/**
 * One HTML file that shows a model. It holds its data, script and style, and may load nothing else.
 */
public final class HtmlReport {
  private static final List<String> SCRIPTS =
      List.of(
          "widgets.js",
          "model.js",
          "layout.js",
          "canvas.js",
          "graph.js",
          "quantization.js",
          "pages.js");

  private static final String PAGE =
      """
      <!doctype html>
      <html lang="en">
      <meta charset="utf-8">
      <meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src '%s'; style-src '%s'">
      <meta name="viewport" content="width=device-width, initial-scale=1">
      <title>Tenon report</title>
      <style>%s</style>
      <body>
      <noscript>This report needs JavaScript.</noscript>
      <script id="data" type="application/json">%s</script>
      <script>%s</script>
      </html>
      """;

  private final Map<String, Object> data;
  private final Diagram diagram;

  public HtmlReport(ModelSource model, Summary summary) {
    this(model, summary, Diagram.of(model, summary));
  }

  private HtmlReport(ModelSource model, Summary summary, Diagram diagram) {
    this.diagram = diagram;
    data = ModelData.of(model.path, model.file(), summary, diagram);
  }

  /** Draws the model as its devices need it. */
  public static HtmlReport placed(ModelSource model, Placing placing) {
    Placement placement = placing.placement();
    HtmlReport page =
        new HtmlReport(model, Summary.of(model), ProgramDiagram.of(placement.program()));
    page.data.put("placement", WorkData.of(placement));
    return page;
  }

  /** Draws a converted model, with how it was made and what its target takes of it. */
  public static HtmlReport converted(
      ConvertRequest request, Path output, Conversion.Report report) {
    ModelSource written = new ModelSource(output);
    ConvertOptions options = request.options();
    HtmlReport page = new HtmlReport(written, Summary.of(written));
    page.data.put("subtitle", "converted from " + ModelData.title(request.source.path));
    page.data.putAll(WorkData.of(options, report));
    Hardware hardware = request.hardware();
    if (hardware != null && !hardware.standalone()) {
      // The file is read back, so that the operators have the names that they have in it.
      List<Diagnostic> leftovers = Targeting.warnings(written.read(), options.write());
      page.data.put("placement", WorkData.of(page.diagram, hardware.name(), leftovers));
    }
    return page;
  }

  /** Refuses a file that could not be written, so that this shows before the work is done. */
  public static void checkDestination(Path file) {
    if (!file.toString().matches("(?is).*\\.html?"))
      throw Code.WRONG_FORMAT
          .refuse("a report is HTML, which %s is not", file)
          .hint("end its name with .html");
    UserFiles.checkWritable(file);
  }

  /** The wording is that of the front end, for the settings that warnings name. */
  public void write(Path file, Setting.Wording wording) {
    String script =
        "\"use strict\";\n"
            + SCRIPTS.stream().map(HtmlReport::resource).collect(Collectors.joining("\n"));
    String style = resource("report.css");
    Disk.replace(
        file,
        out -> {
          // With no '<', no name can end the element that holds the data.
          String json = Setting.word(JSON.std.asString(data), wording).replace("<", "\\u003c");
          out.write(
              PAGE.formatted(digest(script), digest(style), style, json, script).getBytes(UTF_8));
        });
  }

  /** Browsers turn CRLF into LF before they take the digest. */
  private static String resource(String name) {
    try (InputStream in =
        Objects.requireNonNull(HtmlReport.class.getResourceAsStream(name), name)) {
      return new String(in.readAllBytes(), UTF_8).replace("\r\n", "\n");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static String digest(String text) {
    try {
      return "sha256-"
          + Base64.getEncoder()
              .encodeToString(MessageDigest.getInstance("SHA-256").digest(text.getBytes(UTF_8)));
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException(e);
    }
  }
}
