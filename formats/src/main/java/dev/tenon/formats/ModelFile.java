package dev.tenon.formats;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Program;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.FileHead;
import dev.tenon.formats.io.Format;
import dev.tenon.formats.io.Format.Evidence;
import dev.tenon.formats.io.Ledger;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.onnx.OnnxFormat;
import dev.tenon.formats.stablehlo.HloFormat;
import dev.tenon.formats.tensorflow.GraphDefFormat;
import dev.tenon.formats.tensorflow.SavedModelFormat;
import dev.tenon.formats.tensorflow.StoredGraph;
import dev.tenon.formats.tensorflow.TensorFlowFormat;
import dev.tenon.formats.tflite.LiteFormat;
import dev.tenon.formats.tflite.schema.LiteModel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/** A model on disk, whose format is known from its content where it has a mark, else its name. */
public record ModelFile(Path path, Format format) {
  /** Every format. Where two have the same evidence, the earlier one wins. */
  private static final List<Format> FORMATS =
      List.of(
          LiteFormat.INSTANCE,
          SavedModelFormat.INSTANCE,
          OnnxFormat.INSTANCE,
          IrFormat.INSTANCE,
          HloFormat.TEXT,
          HloFormat.ARTIFACT,
          GraphDefFormat.TEXT,
          GraphDefFormat.BINARY);

  private static final int MOST_NAMED = 10;

  /** Finds the model that a file or a folder stands for. */
  public static ModelFile find(Path path) {
    ModelFile found = Files.isDirectory(path) ? inFolder(path) : identify(path);
    for (Path part : found.format.companions(found.path))
      Ledger.current().protect(part, "is part of the " + found.format.title());
    return found;
  }

  private static ModelFile identify(Path path) {
    FileHead head = FileHead.of(path);
    Format best = Collections.max(FORMATS, Comparator.comparing(each -> each.recognize(head)));
    Evidence evidence = best.recognize(head);
    if (evidence != Evidence.CERTAIN) Lookalikes.refuseContent(path, head);
    if (evidence.compareTo(Evidence.STRONG) < 0) Lookalikes.refuseName(path, head);
    if (evidence == Evidence.NONE) throw Lookalikes.unknownFile(path, head);
    return new ModelFile(path, best);
  }

  private static ModelFile inFolder(Path folder) {
    for (Format format : FORMATS) {
      List<Path> found = format.findIn(folder);
      if (found.size() == 1) {
        Lookalikes.refuseContent(found.getFirst(), FileHead.of(found.getFirst()));
        return new ModelFile(found.getFirst(), format);
      }
      if (!found.isEmpty())
        throw Code.WRONG_FORMAT
            .refuse("the folder %s holds %d models", folder, found.size())
            .hint(
                found.stream()
                    .limit(MOST_NAMED)
                    .map(Path::toString)
                    .collect(
                        Collectors.joining(
                            "\n    ",
                            "give one of them:\n    ",
                            found.size() > MOST_NAMED ? "\n    ..." : "")));
    }
    throw Lookalikes.unknownFolder(folder);
  }

  /** The format that an output's name asks for. */
  public static Format outputFormat(Path output) {
    String name = output.toString().toLowerCase(Locale.ROOT);
    for (Format format : FORMATS) {
      if (format.outputExtensions().stream().anyMatch(name::endsWith)) return format;
    }
    List<String> usual =
        FORMATS.stream().flatMap(each -> each.outputExtensions().stream().limit(1)).toList();
    throw Code.WRONG_FORMAT
        .refuse("cannot tell which format to write to %s", output)
        .hint(
            "end the output's name with "
                + String.join(", ", usual.subList(0, usual.size() - 1))
                + " or "
                + usual.getLast());
  }

  public Program read(ReadOptions options) {
    return aboutFile(() -> options.inChosenLayout(stored -> format.read(path, stored)));
  }

  /** Reads the model for writing in a format. */
  public Program read(ReadOptions options, Format destination) {
    return format.equals(destination)
        ? aboutFile(() -> options.inChosenLayout(stored -> format.readToRewrite(path, stored)))
        : read(options);
  }

  /**
   * Lowers a program that was made from this model, or refuses it. The result streams the bytes.
   */
  public Disk.Content encode(Program program, Format destination, WriteOptions options) {
    return destination.write(program, options, format.equals(destination) ? path : null);
  }

  /** See {@link Format#storedOperators}. */
  public Optional<Map<String, Integer>> storedOperators() {
    return aboutFile(() -> format.storedOperators(path));
  }

  /** Whether this is a .tflite, whose tensors and metadata {@link #lite} gives. */
  public boolean isLite() {
    return format instanceof LiteFormat;
  }

  /** A .tflite as it is stored, with operators that Tenon may not know. */
  public LiteModel lite() {
    return aboutFile(() -> LiteFormat.stored(path));
  }

  /** A TensorFlow graph as it is stored. Empty for the other formats. */
  public Optional<StoredGraph> tensorFlow(ReadOptions options) {
    return format instanceof TensorFlowFormat graph
        ? Optional.of(aboutFile(() -> graph.stored(path, options)))
        : Optional.empty();
  }

  private <T> T aboutFile(Supplier<T> step) {
    try {
      return step.get();
    } catch (Refusal refusal) {
      throw refusal.inFile(path);
    }
  }
}
