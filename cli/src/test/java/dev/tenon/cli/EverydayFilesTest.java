package dev.tenon.cli;

import static dev.tenon.cli.Outcome.tenon;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.api.Converter;
import dev.tenon.api.Model;
import dev.tenon.api.Session;
import dev.tenon.api.Source;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.numpy.Npz;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Files as people really have them give the result of clean ones, or a message with the cause. */
final class EverydayFilesTest {
  private static final String LFS =
      "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n";

  @TempDir Path folder;

  /** What editors and shells make of a text. */
  enum Spelling {
    CRLF,
    BYTE_ORDER_MARK,
    POWERSHELL,
    NO_LAST_NEWLINE,
    BLANK_LINES_AT_THE_END;

    byte[] of(String text) {
      return switch (this) {
        case CRLF -> text.replace("\n", "\r\n").getBytes(UTF_8);
        case BYTE_ORDER_MARK -> ("\uFEFF" + text).getBytes(UTF_8);
        case POWERSHELL ->
            ("\uFEFF" + text.replace("\n", "\r\n")).getBytes(StandardCharsets.UTF_16LE);
        case NO_LAST_NEWLINE -> text.stripTrailing().getBytes(UTF_8);
        case BLANK_LINES_AT_THE_END -> (text + " \t\n\n").getBytes(UTF_8);
      };
    }
  }

  private static String run(Object... arguments) {
    return tenon("run", arguments, "--kernels=reference").succeeds().out();
  }

  private Path copyOfTheExample(String name) throws IOException {
    Path copy = folder.resolve(name);
    Files.createDirectories(copy.resolve("variables"));
    for (String each :
        List.of(
            "saved_model.pb",
            "variables/variables.index",
            "variables/variables.data-00000-of-00001"))
      Files.copy(Outcome.SAVED_MODEL.resolve(each), copy.resolve(each));
    return copy;
  }

  @Test
  void aSavedModelByItsFileOrAFolderAboveIt() throws IOException {
    String clean = run(Outcome.SAVED_MODEL);
    Path saved = copyOfTheExample("my models/export (2)/1");
    assertThat(run(saved.resolve("saved_model.pb"))).isEqualTo(clean);
    assertThat(run(folder.resolve("my models"))).isEqualTo(clean);
    copyOfTheExample("my models/export (2)/2");
    tenon("run", folder.resolve("my models")).refuses("holds 2 models", "give one of them");
  }

  @ParameterizedTest
  @ValueSource(strings = {"M.TFLITE", "M.MLIR", "M.MLIRBC", "a b.v2.Mlir.Bc"})
  void anExtensionInCapitals(String name) {
    Path file = folder.resolve(name);
    tenon("convert", StoredFormatsTest.MODEL, "-o", file, "--no-verify").succeeds();
    assertThat(run(file)).isEqualTo(run(StoredFormatsTest.MODEL));
  }

  /** Gives what the command prints with the file, which the argument FILE stands for. */
  private String withFile(String name, byte[] content, Object... arguments) throws IOException {
    Path file = Files.write(folder.resolve(name), content);
    return tenon(Stream.of(arguments).map(each -> each.equals("FILE") ? file : each).toArray())
        .succeeds()
        .out();
  }

  private void assertSame(Spelling spelling, String name, String text, Object... arguments)
      throws IOException {
    assertThat(withFile(name.toUpperCase(Locale.ROOT), spelling.of(text), arguments))
        .as(name)
        .isNotBlank()
        .isEqualTo(withFile(name, text.getBytes(UTF_8), arguments));
  }

  @ParameterizedTest
  @EnumSource
  void everyKindOfText(Spelling spelling) throws IOException {
    Path model = StoredFormatsTest.MODEL;
    Path samples = StoredFormatsTest.SAMPLES;
    Path hlo = folder.resolve("clean.mlir");
    tenon("convert", model, "-o", hlo, "--no-verify").succeeds();
    String reference = "--kernels=reference";
    assertSame(
        spelling, "m.mlir", "// Exported.\n" + Files.readString(hlo), "run", "FILE", reference);
    assertSame(spelling, "m.ir", Files.readString(model), "run", "FILE", reference);
    assertSame(
        spelling,
        "m.pbtxt",
        "# Exported.\n" + Files.readString(samples.resolve("graph.pbtxt")),
        "run",
        "FILE",
        reference,
        "--composites",
        samples.resolve("composites-1.txt"));
    assertSame(
        spelling,
        "saved_model.pbtxt",
        """
        saved_model_schema_version: 1
        meta_graphs {
          graph_def { node { name: 'x' op: 'Placeholder' } node { name: 'y' op: 'Neg' input: 'x' } }
          signature_def { key: 'serving_default' value {
            inputs { key: 'x' value { name: 'x:0' dtype: DT_FLOAT tensor_shape {} } }
            outputs { key: 'y' value { name: 'y:0' } } } }
        }
        """,
        "run",
        "FILE",
        reference);
    assertSame(
        spelling,
        "ops.txt",
        Files.readString(samples.resolve("composites-1.txt")),
        "run",
        samples.resolve("graph.pbtxt"),
        reference,
        "--composites",
        "FILE");
    assertSame(
        spelling,
        "labels.txt",
        "crème brûlée\nhot dog\n",
        "run",
        model,
        reference,
        "--labels",
        "FILE");
    assertSame(
        spelling,
        "npu.json",
        Files.readString(samples.resolve("hardware-1.json")),
        "place",
        model,
        "--devices=NPU",
        "--hardware",
        "FILE");
    assertSame(
        spelling,
        "recipe.json",
        Files.readString(samples.resolve("recipe-1.json")),
        "convert",
        model,
        "-o",
        folder.resolve("q.tflite"),
        "--no-verify",
        "--statistics",
        samples.resolve("statistics-1.npz"),
        "--recipe",
        "FILE");
  }

  @Test
  void textUnderAnotherName() throws IOException {
    String graph =
        "# Exported.\n"
            + "node { name: 'x' op: 'Const' attr { key: 'value' value { tensor { dtype: DT_INT32"
            + " int_val: 7 } } } }\n"
            + "node: < name: 'y' op: 'Neg' input: 'x' >";
    for (String name : List.of("graph.pb", "graph.txt", "graph.pb.txt"))
      assertThat(run(file(name, graph))).contains("[-7]");
    String module =
        "// Exported.\n"
            + "module { func.func @main() -> tensor<i32> { %c = stablehlo.constant dense<7> :"
            + " tensor<i32>\n"
            + "return %c : tensor<i32> } }";
    for (String name : List.of("m.txt", "m.stablehlo"))
      assertThat(run(file(name, module))).contains("[7]");
    tenon("run", file("m.mlir", "HloModule jit_f\n"))
        .refuses("XLA's own text form", "mlir_module()");
  }

  private Path zip(String name, String entry, byte[] content) throws IOException {
    try (ZipOutputStream out = new ZipOutputStream(Files.newOutputStream(folder.resolve(name)))) {
      out.putNextEntry(new ZipEntry(entry));
      out.write(content);
    }
    return folder.resolve(name);
  }

  private Path file(String name, String content) throws IOException {
    return Files.writeString(folder.resolve(name), content, ISO_8859_1);
  }

  @Test
  void whatIsNoModelIsNamedWithTheNextStep() throws IOException {
    byte[] any = {1};
    tenon("run", zip("m.zip", "m/saved_model.pb", any)).refuses("a zip archive", "unpack it");
    tenon("run", file("m.tar.gz", "\u001f\u008b\b\0")).refuses("is compressed", "unpack it");
    tenon("run", zip("m.keras", "metadata.json", any)).refuses("Keras", "export(folder)");
    tenon("run", file("m.h5", "\u0089HDF\r\n")).refuses("Keras HDF5", "export(folder)");
    tenon("run", zip("m.pt2", "m/data/weights/model_weights_config.json", any))
        .refuses("torch.export", "torch.onnx.export(program");
    tenon("run", zip("old.pt2", "version", any)).refuses("torch.export.load");
    tenon("run", file("m.safetensors", "\2\0\0\0\0\0\0\0{}"))
        .refuses("safetensors", "load_state_dict", "tenon.from_torch");
    tenon("run", file("m.bin", "LITERTLM\1"))
        .refuses("a LiteRT-LM bundle", "optimum-cli export onnx");
    tenon("run", zip("m.pt", "m/data.pkl", any)).refuses("a PyTorch file", "tenon.from_torch");
    tenon("run", file("old.pt", "\u0080\2\u008a\nl")).refuses("a PyTorch file");
    tenon("run", Outcome.SAVED_MODEL.resolve("variables/variables.index")).refuses("a checkpoint");
    tenon("run", Outcome.EXAMPLE.resolve("inputs.npz")).refuses("NumPy data", "--input");
    for (String name : List.of("m.tflite", "m.pb", "m.pbtxt", "m.mlir", "m.mlirbc")) {
      tenon("run", file(name, LFS)).refuses("Git LFS pointer", "git lfs pull");
      tenon("run", file(name, "\n\n<!DOCTYPE html>\n<html>")).refuses("a web page", "raw file");
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "saved_model.pb",
        "variables/variables.index",
        "variables/variables.data-00000-of-00001"
      })
  void aPointerInPlaceOfAPartOfASavedModel(String part) throws IOException {
    Path saved = copyOfTheExample("saved");
    Files.writeString(saved.resolve(part), LFS);
    tenon("run", saved).refuses(part + " is a Git LFS pointer", "git lfs pull");
  }

  private static byte[] npy(String descr, boolean columnMajor, byte[] elements) {
    String header =
        "{'descr': '%s', 'fortran_order': %s, 'shape': (3, 2), }\n"
            .formatted(descr, columnMajor ? "True" : "False");
    return ("\u0093NUMPY\1\0"
            + (char) header.length()
            + "\0"
            + header
            + new String(elements, ISO_8859_1))
        .getBytes(ISO_8859_1);
  }

  @Test
  void compressedColumnMajorBigEndianArraysAsInputAndAsCalibration() throws IOException {
    Path model = StoredFormatsTest.MODEL;
    Path clean = folder.resolve("clean.npz");
    Npz.write(clean, Map.of("x", Tensor.floats(Shape.of(3, 2), 1, 2, 3, 4, 5, -6)));
    ByteBuffer columns = ByteBuffer.allocate(24);
    columns.asFloatBuffer().put(new float[] {1, 3, 5, 2, 4, -6});
    Path odd = zip("ODD.NPZ", "x.npy", npy(">f4", true, columns.array()));
    assertThat(run(model, "--input", odd)).isEqualTo(run(model, "--input", clean));
    for (Path data : List.of(clean, odd))
      tenon(
              "convert",
              model,
              "-o",
              data + ".tflite",
              "--quantize=int8",
              "--calibration",
              data,
              "--no-verify")
          .succeeds();
    assertThat(Path.of(odd + ".tflite")).hasSameBinaryContentAs(Path.of(clean + ".tflite"));
  }

  @Test
  void pickledDataIsNeverRead() throws IOException {
    Path data = zip("data.npz", "x.npy", npy("|O", false, new byte[] {(byte) 0x80, 4}));
    Path model = StoredFormatsTest.MODEL;
    tenon("run", model, "--input", data).refuses("pickled Python objects");
    tenon(
            "convert",
            model,
            "-o",
            folder.resolve("q.tflite"),
            "--quantize=int8",
            "--calibration",
            data)
        .refuses("pickled Python objects");
  }

  /** A graph that gives the number of lines in a file. */
  private Path lineCounter(String path) throws IOException {
    return Files.writeString(
        Files.createDirectories(folder.resolve("model")).resolve("g.pbtxt"),
        """
        node { name: 't' op: 'HashTableV2' attr { key: 'key_dtype' value { type: DT_STRING } } attr { key: 'value_dtype' value { type: DT_INT64 } } }
        node { name: 'f' op: 'Const' attr { key: 'value' value { tensor { dtype: DT_STRING string_val: '%s' } } } }
        node { name: 'i' op: 'InitializeTableFromTextFileV2' input: ['t', 'f'] attr { key: 'key_index' value { i: -2 } } attr { key: 'value_index' value { i: -1 } } }
        node { name: 'lines' op: 'LookupTableSizeV2' input: 't' }
        """
            .formatted(path));
  }

  @Test
  void aGraphDefReadsOnlyFromTheFolderThatIsNamed() throws IOException {
    Path graph = lineCounter("words.txt");
    Path beside = Files.writeString(graph.resolveSibling("words.txt"), "a\nb\nc\n");
    Path out = folder.resolve("out.tflite");
    for (String command : List.of("run", "opt"))
      tenon(command, graph).refuses("'words.txt', but no folder of assets is named", "--assets");
    tenon("convert", graph, "-o", out).refuses("no folder of assets is named");
    assertThatThrownBy(() -> Model.load(graph)).hasMessageContaining("Source.assets");
    assertThatThrownBy(() -> Converter.from(graph).convert(out)).hasMessageContaining("assets");
    assertThat(out).doesNotExist();
    try (Model model = Model.load(Source.of(graph).assets(beside.getParent()));
        Session session = model.newSession()) {
      assertThat(session.run(Map.of()).values())
          .singleElement()
          .extracting(lines -> lines.toLongArray()[0])
          .isEqualTo(3L);
    }
    tenon("convert", graph, "--assets", beside.getParent(), "-o", out).succeeds();
    assertThat(run(out)).contains("3");
  }

  @Test
  @EnabledOnOs({OS.LINUX, OS.MAC})
  void noNameInAModelReachesOutsideItsAssets() throws IOException {
    Path outside = file("words.txt", "a\nb\nc\n");
    Path assets = Files.createDirectories(folder.resolve("model"));
    for (String path : List.of(outside.toString(), "../words.txt", "./../model/../words.txt"))
      tenon("run", lineCounter(path), "--assets", assets)
          .refuses("model/words.txt: there is no such file");
    tenon("run", lineCounter("a\\000b"), "--assets", assets).refuses("cannot be a file");
    Files.createSymbolicLink(assets.resolve("words.txt"), outside);
    tenon("run", lineCounter("words.txt"), "--assets", assets).refuses("words.txt leads outside");
  }
}
