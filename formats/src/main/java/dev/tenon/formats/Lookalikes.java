package dev.tenon.formats;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;

/** What people give in place of a model, and what they should do next. */
final class Lookalikes {
  private static final String FROM_KERAS =
      "export it as a SavedModel: keras.saving.load_model(path).export(folder)";
  private static final String UNPACK = "unpack it, and give the model that it holds";
  private static final String FROM_TORCH =
      "export it to StableHLO or .tflite in PyTorch, for example with ai-edge-torch";
  private static final String FROM_SOURCE =
      "load the weights into their model, and export that as a SavedModel or as StableHLO";

  /** A pattern for the file's first bytes or for its name. */
  private record Kind(String pattern, String what, String remedy) {}

  /** These cannot begin any model, so they count whatever the name is. */
  private static final List<Kind> BY_CONTENT =
      List.of(
          new Kind("\u0089HDF", "a Keras HDF5 file", FROM_KERAS),
          new Kind("PK\3\4.{26}[^/]*/(data\\.pkl|data/0|version)", "a PyTorch file", FROM_TORCH),
          new Kind("PK\3\4.{26}(metadata|config)\\.json", "a Keras archive", FROM_KERAS),
          new Kind(
              "PK\3\4.{26}[^\\x00]{1,200}\\.npy|\u0093NUMPY",
              "NumPy data",
              "give the model first, and data with --input"),
          new Kind("PK\3\4", "a zip archive", UNPACK),
          new Kind("\u001f\u008b\b|\u00fd7zXZ|BZh\\d1AY|\\(\u00b5/\u00fd", "compressed", UNPACK),
          new Kind(".{257}ustar(\\x0000|  \\x00)", "a tar archive", UNPACK),
          new Kind("\u0080[\2-\5][\u008a\u0095c}]", "a Python pickle", FROM_SOURCE),
          new Kind(
              "HloModule ",
              "XLA's own text form",
              "save StableHLO: jax.export.export(f)(*args).mlir_module()"),
          new Kind("GGUF", "a GGUF file", FROM_SOURCE),
          new Kind(
              "(?i)(\u00ef\u00bb\u00bf)?\\s*<(!doctype html|html|head|\\?xml)",
              "a web page",
              "download the model again, from the link to the raw file"));

  private static final List<Kind> BY_NAME =
      List.of(
          new Kind("h5|hdf5|keras", "a Keras model", FROM_KERAS),
          new Kind(
              "ort", "in ONNX Runtime's own format", "give the .onnx file that it was made from"),
          new Kind("pt|pth|pt2|pte", "a PyTorch file", FROM_TORCH),
          new Kind("safetensors|ckpt|index|meta|data-\\d+-of-\\d+", "a checkpoint", FROM_SOURCE));

  private Lookalikes() {}

  /** Refuses a file whose first bytes, as Latin-1, show that it is something else. */
  static void refuseContent(Path file, String start) {
    for (Kind kind : BY_CONTENT) {
      if (Pattern.compile(kind.pattern, Pattern.DOTALL).matcher(start).lookingAt())
        throw refusal(file, kind);
    }
  }

  static void refuseName(Path file, String name) {
    for (Kind kind : BY_NAME) {
      if (name.matches(".*\\.(" + kind.pattern + ")")) throw refusal(file, kind);
    }
  }

  private static Refusal refusal(Path file, Kind kind) {
    return Code.WRONG_FORMAT
        .refuse("%s is %s, which Tenon does not read as a model", file, kind.what)
        .hint(kind.remedy);
  }
}
