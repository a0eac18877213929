package dev.tenon.formats;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.FileHead;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;

/** What people give in place of a model, and what they should do next. */
final class Lookalikes {
  private static final String FROM_KERAS =
      """
      use the tenon command of Tenon's Python package, installed beside Keras and TensorFlow,
          or export it as a SavedModel: keras.saving.load_model(path).export(folder)\
      """;
  private static final String UNPACK = "unpack it, and give the model that it holds";
  private static final String FROM_TORCH =
      """
      load it in PyTorch, and convert the module with Tenon's Python package:
          model = torch.load(path, weights_only=False)  # This runs code, so you must trust the file.
          tenon.from_torch(model, (example_input,), "model.tflite")
          for weights alone, call load_state_dict on your model; for TorchScript, use torch.jit.load and torch.onnx.export with dynamo=False\
      """;
  private static final String FROM_EXPORTED_PROGRAM =
      """
      use the tenon command of Tenon's Python package, installed beside PyTorch, or export it to ONNX:
          program = torch.export.load(path)  # This can run code, so you must trust the file.
          torch.onnx.export(program, (), "model.onnx", dynamo=True)\
      """;
  private static final String FROM_WEIGHTS =
      """
      load the weights into their model in PyTorch, and convert that with Tenon's Python package:
          model.load_state_dict(safetensors.torch.load_file(path))
          tenon.from_torch(model, (example_input,), "model.tflite")
          or, for a Hugging Face model: optimum-cli export onnx --model FOLDER_OR_NAME exported\
      """;
  private static final String FROM_HUGGING_FACE =
      """
      load it with Transformers and call tenon.from_torch in Python, or export it to ONNX and give the result:
          pip install "optimum[onnx]"
          optimum-cli export onnx --model FOLDER_OR_NAME exported\
      """;
  private static final String FROM_SOURCE =
      "load the weights into their model, and export that as ONNX, a SavedModel or StableHLO";

  private static final String EXPORTED_PROGRAM = "a program saved by PyTorch's torch.export";
  private static final String LITERT_LM =
      "a LiteRT-LM bundle of a language model and its tokenizer";
  private static final String SAFETENSORS = "a safetensors file of weights with no graph";

  /** A pattern for the file's first bytes or for its name. */
  private record Kind(String pattern, String what, String remedy) {}

  /** These cannot begin any model, so they count whatever the name is. */
  private static final List<Kind> BY_CONTENT =
      List.of(
          new Kind("\u0089HDF", "a Keras HDF5 file", FROM_KERAS),
          new Kind(
              "PK\3\4.{26}([^/]*/)?(archive_format|data/(weights|sample_inputs)/|serialized_exported_program)",
              EXPORTED_PROGRAM,
              FROM_EXPORTED_PROGRAM),
          new Kind("PK\3\4.{26}[^/]*/(data\\.pkl|data/0|version)", "a PyTorch file", FROM_TORCH),
          new Kind("LITERTLM", LITERT_LM, FROM_HUGGING_FACE),
          new Kind(".{4}\\x00{4}\\{\"", SAFETENSORS, FROM_WEIGHTS),
          new Kind("PK\3\4.{26}(metadata|config)\\.json", "a Keras archive", FROM_KERAS),
          new Kind(
              "PK\3\4.{26}[^\\x00]{1,200}\\.npy|\u0093NUMPY",
              "NumPy data",
              "give the model first, and data with " + Setting.INPUT),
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
          new Kind("pt|pth|pte", "a PyTorch file", FROM_TORCH),
          new Kind("pt2", EXPORTED_PROGRAM, FROM_EXPORTED_PROGRAM),
          new Kind("litertlm", LITERT_LM, FROM_HUGGING_FACE),
          new Kind("safetensors", SAFETENSORS, FROM_WEIGHTS),
          new Kind("ckpt|index|meta|data-\\d+-of-\\d+", "a checkpoint", FROM_SOURCE));

  private Lookalikes() {}

  /** Refuses a file whose first bytes, as Latin-1, show that it is something else. */
  static void refuseContent(Path file, FileHead head) {
    for (Kind kind : BY_CONTENT) {
      if (!Pattern.compile(kind.pattern, Pattern.DOTALL).matcher(head.start()).lookingAt())
        continue;
      // PyTorch's files are archives and pickles of several layouts, which the name tells apart.
      if (head.start().matches("(?s)(PK|\u0080).*")
          && head.name().matches(".*\\.(pt2|pth?)")
          && !kind.what.equals(EXPORTED_PROGRAM)) refuseName(file, head);
      throw refusal(file, kind);
    }
  }

  static void refuseName(Path file, FileHead head) {
    for (Kind kind : BY_NAME) {
      if (head.name().matches(".*\\.(" + kind.pattern + ")")) throw refusal(file, kind);
    }
  }

  static Refusal unknownFile(Path file, FileHead head) {
    return Code.WRONG_FORMAT
        .refuse(
            head.name().endsWith(".tflite")
                ? "%s does not begin as a .tflite does"
                : head.name().matches(".*\\.mlir\\.?bc")
                    ? "%s does not begin as MLIR bytecode does"
                    : "%s is not a kind of model that Tenon reads",
            file)
        .hint(
            "give a SavedModel folder, a GraphDef (.pb, .pbtxt), ONNX (.onnx), StableHLO (.mlir, "
                + ".mlirbc) or a .tflite; save a Keras model with model.export(folder)");
  }

  static Refusal unknownFolder(Path folder) {
    boolean hasWeights =
        Disk.visibleEntries(folder).stream()
            .anyMatch(
                each -> each.toString().matches("(?s).*(\\.safetensors|pytorch_model[^/]*\\.bin)"));
    if (hasWeights && Files.exists(folder.resolve("config.json")))
      return Code.WRONG_FORMAT
          .refuse("%s is a Hugging Face model, which has weights but no graph", folder)
          .hint(FROM_HUGGING_FACE.replace("FOLDER_OR_NAME", folder.toString()));
    return Code.WRONG_FORMAT
        .refuse("the folder %s has no saved_model.pb and no .onnx file", folder)
        .hint("give the folder that holds that file, or the model's own file");
  }

  private static Refusal refusal(Path file, Kind kind) {
    return Code.WRONG_FORMAT
        .refuse("%s is %s, which Tenon does not read as a model", file, kind.what)
        .hint(kind.remedy);
  }
}
