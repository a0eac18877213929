package dev.tenon.cli;

import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.model.ModelSource;
import dev.tenon.driver.model.UserFiles;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** What every command that takes a model has. */
@SuppressWarnings("NullAway.Init") // Picocli sets the fields.
@Heading("Reading the model")
abstract class ModelCommand extends TenonCommand {

  @Parameters(
      index = "0",
      paramLabel = "MODEL",
      description = "A SavedModel folder, a GraphDef, ONNX, StableHLO, a .tflite or Tenon's IR.")
  Path model;

  @Option(
      names = "--signature",
      paramLabel = "NAME",
      description = "The entry point to use. Repeatable where several can be kept.")
  List<String> signatures = new ArrayList<>();

  @Option(
      names = "--tags",
      split = ",",
      paramLabel = "TAG",
      description = "Chooses among a SavedModel's graphs. Default: serve.")
  List<String> tags = new ArrayList<>();

  @Option(
      names = "--inputs",
      split = ",",
      paramLabel = "TENSOR",
      description =
          "Where a TensorFlow graph, ONNX model or .tflite begins. Default: its own inputs.")
  List<String> inputs = new ArrayList<>();

  @Option(
      names = "--outputs",
      split = ",",
      paramLabel = "TENSOR",
      description =
          "Where a TensorFlow graph, ONNX model or .tflite ends. Default: its own outputs.")
  List<String> outputs = new ArrayList<>();

  @Option(
      names = "--input-shape",
      paramLabel = "NAME=SIZES",
      converter = {Name.class, Sizes.class},
      description =
          "Fixes an input's shape, as in x=1,8,8,3. -1 leaves a size open. `bench` takes ranges"
              + " too, as in ids=1,8..256.")
  Map<String, SizeRanges> inputShapes = new LinkedHashMap<>();

  @Option(
      names = "--channels-last",
      description =
          "Makes the inputs and outputs of four axes NHWC, in a model that has them as NCHW. Shapes"
              + " and data are then NHWC too.")
  boolean channelsLast;

  /** How variables that a signature writes appear. */
  enum StateMode {
    VARIABLES,
    EXPLICIT
  }

  @Option(
      names = "--state",
      paramLabel = "MODE",
      description = "variables (the default), or explicit: as further inputs and outputs.")
  StateMode state = StateMode.VARIABLES;

  @Option(
      names = "--composites",
      paramLabel = "FILE",
      description = "Defines your own TensorFlow ops in terms of others. Repeatable.")
  List<Path> composites = new ArrayList<>();

  @Option(
      names = "--assets",
      paramLabel = "DIR",
      description = "The folder of a graph's vocabulary files. Default: a SavedModel's assets.")
  @Nullable Path assets;

  @Option(
      names = "--declared-order",
      description = "Orders a SavedModel's inputs and outputs as its function does, not by name.")
  boolean declaredOrder;

  /**
   * The Python package exports a framework's own file, and names here that file and its export. The
   * command keeps the user's file as its model, so no output can replace it.
   */
  @Option(names = "--exported", arity = "2", hidden = true)
  List<Path> exported = new ArrayList<>();

  private boolean isExported() {
    return !exported.isEmpty() && exported.getFirst().equals(model);
  }

  /** The files that were read so far, with the user's own file in place of its export. */
  final List<Path> filesRead() {
    return UserFiles.readSoFar().stream()
        .map(each -> isExported() && each.startsWith(exported.getLast()) ? model : each)
        .distinct()
        .toList();
  }

  boolean takesRanges() {
    return false;
  }

  final boolean hasRanges() {
    return inputShapes.values().stream().anyMatch(sizes -> sizes.count() > 1);
  }

  /** Reads the signatures that were named, or else all. */
  ModelSource whole() {
    ModelSource source = new ModelSource(isExported() ? exported.getLast() : model);
    source.signatures = signatures;
    source.tags = tags;
    source.inputs = inputs;
    source.outputs = outputs;
    if (hasRanges() && !takesRanges())
      throw wrongUsage("only `tenon bench` takes a range in --input-shape; -1 leaves a size open");
    source.inputShapes = new LinkedHashMap<>();
    inputShapes.forEach((name, sizes) -> source.inputShapes.put(name, sizes.shape()));
    source.channelsLast = channelsLast;
    source.explicitState = state == StateMode.EXPLICIT;
    source.composites = composites;
    source.assets = assets;
    source.declaredOrder = declaredOrder;
    return source;
  }

  /** Reads one signature, to be called with the data. */
  ModelSource single(Map<String, Tensor> data) {
    ModelSource source = whole();
    source.single = true;
    source.sampleShapes =
        data.entrySet().stream()
            .collect(Collectors.toMap(Map.Entry::getKey, each -> each.getValue().shape()));
    return source;
  }

  /** Picocli takes a converter for a map's values only after one for its keys. */
  static final class Name implements CommandLine.ITypeConverter<String> {
    @Override
    public String convert(String text) {
      return text;
    }
  }

  static final class Sizes implements CommandLine.ITypeConverter<SizeRanges> {
    @Override
    public SizeRanges convert(String text) {
      return SizeRanges.parse(text);
    }
  }
}
