package dev.tenon.formats;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Program;
import dev.tenon.core.text.IrParser;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.Ledger;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.onnx.OnnxReader;
import dev.tenon.formats.onnx.proto.OnnxModel;
import dev.tenon.formats.stablehlo.bytecode.BytecodeReader;
import dev.tenon.formats.stablehlo.read.HloModule;
import dev.tenon.formats.tensorflow.GraphDefReader;
import dev.tenon.formats.tensorflow.SavedModelReader;
import dev.tenon.formats.tensorflow.StoredGraph;
import dev.tenon.formats.tflite.read.LiteReader;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteParser;
import java.io.File;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** A model on disk, whose format is known from its content where it has a mark, else its name. */
public record ModelFile(Path path, Format format) {
  /** The formats that Tenon reads. */
  public enum Format {
    SAVED_MODEL,
    GRAPH_DEF,
    GRAPH_DEF_TEXT,
    ONNX,
    TFLITE,
    STABLEHLO,
    TENON_IR
  }

  private static final List<String> SAVED_MODEL_FILES =
      List.of("saved_model.pb", "saved_model.pbtxt");

  /** What belongs to a SavedModel, even where Tenon has no need to read it. */
  private static final List<String> SAVED_MODEL_PARTS =
      List.of(
          "saved_model.pb",
          "saved_model.pbtxt",
          "fingerprint.pb",
          "keras_metadata.pb",
          "tfhub_module.pb",
          "debug/saved_model_debug_info.pb",
          "variables",
          "assets",
          "assets.extra");

  /**
   * Comments, and then a first word. Text often has another format's name: tf.io.write_graph writes
   * it to any.
   */
  private static final String GRAPH_TEXT =
      "(?s)(\\s|#[^\\n]*+)*+(node|versions|library)\\s*:?\\s*[{<].*";

  private static final String MLIR_TEXT =
      "(?s)(\\s|//[^\\n]*+)*+(module[ {]|func\\.func |\"builtin\\.module\"|#loc\\d* = ).*";

  /** Field 1, the format's version from 3 on, and then the producer's name or the graph. */
  private static final String ONNX_START = "(?s)\b[\3-\40][\22:].*";

  private static final int SNIFFED_BYTES = 4096;
  private static final int SEARCHED_LEVELS = 3;

  public static ModelFile find(Path path) {
    ModelFile found = Files.isDirectory(path) ? inFolder(path) : identify(path);
    if (found.format == Format.SAVED_MODEL) {
      for (String part : SAVED_MODEL_PARTS)
        Ledger.current().protect(found.path.resolveSibling(part), "is part of the SavedModel");
    }
    return found;
  }

  private static ModelFile identify(Path path) {
    MemorySegment bytes = Disk.map(path);
    if (bytes.byteSize() == 0)
      throw Code.DAMAGED_FILE.refuse("%s is empty", path).hint("copy or save the model again");
    String start = start(bytes);
    String name = path.getFileName().toString().toLowerCase(Locale.ROOT);
    if (start.startsWith(LiteParser.MAGIC, 4)) return new ModelFile(path, Format.TFLITE);
    Lookalikes.refuseContent(path, start);
    if (name.endsWith(".onnx") || start.matches(ONNX_START))
      return new ModelFile(path, Format.ONNX);
    if (start
        .lines()
        .anyMatch(line -> line.matches("\\W*" + Pattern.quote(IrParser.MAGIC) + " .*")))
      return new ModelFile(path, Format.TENON_IR);
    if (BytecodeReader.isBytecode(bytes) || name.endsWith(".mlir"))
      return new ModelFile(path, Format.STABLEHLO);
    if (name.endsWith(".pbtxt"))
      return new ModelFile(
          path, start.contains("meta_graphs") ? Format.SAVED_MODEL : Format.GRAPH_DEF_TEXT);
    if (start.matches(GRAPH_TEXT)) return new ModelFile(path, Format.GRAPH_DEF_TEXT);
    if (start.matches(MLIR_TEXT)) return new ModelFile(path, Format.STABLEHLO);
    Lookalikes.refuseName(path, name);
    // A SavedModel begins with its schema version, field 1, as the number 1. No GraphDef can.
    if (start.startsWith("\b\1") || name.equals(SAVED_MODEL_FILES.getFirst()))
      return new ModelFile(path, Format.SAVED_MODEL);
    if (name.endsWith(".pb")) return new ModelFile(path, Format.GRAPH_DEF);
    throw Code.WRONG_FORMAT
        .refuse(
            name.endsWith(".tflite")
                ? "%s does not begin as a .tflite does"
                : name.matches(".*\\.mlir\\.?bc")
                    ? "%s does not begin as MLIR bytecode does"
                    : "%s is not a kind of model that Tenon reads",
            path)
        .hint(
            "give a SavedModel folder, a GraphDef (.pb, .pbtxt), StableHLO (.mlir, "
                + ".mlirbc) or a .tflite; save a Keras model with model.export(folder)");
  }

  /** An unpacked archive often has its model a few folders down. */
  private static ModelFile inFolder(Path folder) {
    List<Path> found = savedModels(folder, SEARCHED_LEVELS);
    if (found.size() == 1) {
      Lookalikes.refuseContent(found.getFirst(), start(Disk.map(found.getFirst())));
      return new ModelFile(found.getFirst(), Format.SAVED_MODEL);
    }
    if (found.isEmpty())
      throw Code.WRONG_FORMAT
          .refuse("the folder %s has no saved_model.pb", folder)
          .hint("give the folder that holds that file, or the model's own file");
    throw Code.WRONG_FORMAT
        .refuse("the folder %s holds %d SavedModels", folder, found.size())
        .hint("give one of them, such as " + found.getLast().getParent());
  }

  private static List<Path> savedModels(Path folder, int levels) {
    Optional<Path> own =
        SAVED_MODEL_FILES.stream().map(folder::resolve).filter(Files::exists).findFirst();
    if (own.isPresent() || levels == 0) return own.stream().toList();
    try (Stream<Path> entries = Files.list(folder)) {
      return entries
          .filter(
              each -> Files.isDirectory(each, LinkOption.NOFOLLOW_LINKS) && Files.isReadable(each))
          .filter(each -> !each.getFileName().toString().startsWith("."))
          .sorted()
          .flatMap(each -> savedModels(each, levels - 1).stream())
          .toList();
    } catch (IOException e) {
      throw Disk.failure("read", folder, e);
    }
  }

  private static String start(MemorySegment bytes) {
    MemorySegment first = bytes.asSlice(0, Math.min(bytes.byteSize(), SNIFFED_BYTES));
    return new String(Disk.utf8(first).toArray(JAVA_BYTE), ISO_8859_1);
  }

  public Program read(ReadOptions options) {
    return aboutFile(
        () ->
            switch (format) {
              case SAVED_MODEL -> SavedModelReader.read(path, options);
              case GRAPH_DEF, GRAPH_DEF_TEXT ->
                  GraphDefReader.read(path, format == Format.GRAPH_DEF_TEXT, options);
              case ONNX -> OnnxReader.read(OnnxModel.read(path), options);
              case TFLITE -> LiteReader.read(lite(), options);
              case STABLEHLO -> stablehlo().read(options);
              case TENON_IR -> options.narrow(IrParser.parse(Disk.text(path), path.toString()));
            });
  }

  /** Reads the model for writing in a format. From .tflite to .tflite, more must be kept. */
  public Program read(ReadOptions options, OutputFormat destination) {
    return format == Format.TFLITE && destination == OutputFormat.TFLITE
        ? aboutFile(() -> LiteReader.readToRewrite(lite(), options))
        : read(options);
  }

  /** A .tflite as it is stored, with operators that Tenon may not know. */
  public LiteModel lite() {
    return aboutFile(() -> LiteParser.parse(Disk.map(path)));
  }

  /** A StableHLO module as it is stored. */
  public HloModule stablehlo() {
    return aboutFile(() -> HloModule.parse(Disk.map(path), path.toString()));
  }

  /** A TensorFlow graph as it is stored. Empty for the other formats. */
  public Optional<StoredGraph> tensorFlow(ReadOptions options) {
    return aboutFile(
        () ->
            switch (format) {
              case SAVED_MODEL -> Optional.of(SavedModelReader.stored(path, options));
              case GRAPH_DEF, GRAPH_DEF_TEXT ->
                  Optional.of(
                      GraphDefReader.stored(path, format == Format.GRAPH_DEF_TEXT, options));
              default -> Optional.empty();
            });
  }

  private <T> T aboutFile(Supplier<T> step) {
    try {
      return step.get();
    } catch (Refusal refusal) {
      // Those about the variables already name their own file.
      String folder = String.valueOf(path.getParent());
      boolean named =
          refusal.diagnostics().stream()
              .anyMatch(each -> each.message().contains(folder + File.separator));
      throw named ? refusal : refusal.about(path);
    }
  }
}
