package dev.tenon.api;

import dev.tenon.core.tensor.Shape;
import dev.tenon.driver.model.ModelSource;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/**
 * A model on disk, and the part of it to read. It may be a SavedModel folder, a GraphDef, ONNX,
 * StableHLO or a .tflite. Immutable: each method gives a changed copy.
 */
public final class Source {
  /** This is never changed. */
  private final ModelSource settings;

  private Source(ModelSource settings) {
    this.settings = settings;
  }

  /** The whole of a model. */
  public static Source of(Path path) {
    return new Source(new ModelSource(path));
  }

  /** Keeps only these entry points. */
  public Source signatures(String... names) {
    return with(copy -> copy.signatures = List.of(names));
  }

  /** Begins a GraphDef, an ONNX model or a .tflite at these tensors. */
  public Source inputs(String... tensors) {
    return with(copy -> copy.inputs = List.of(tensors));
  }

  /** Ends a GraphDef, an ONNX model or a .tflite at these tensors. */
  public Source outputs(String... tensors) {
    return with(copy -> copy.outputs = List.of(tensors));
  }

  /** Fixes the shape of an input. -1 leaves a size open. */
  public Source inputShape(String input, long... shape) {
    Map<String, Shape> more = new HashMap<>(settings.inputShapes);
    more.put(input, Shape.partial(shape));
    return with(copy -> copy.inputShapes = Map.copyOf(more));
  }

  /**
   * Names the folder of the files that a TensorFlow graph reads, such as vocabularies. Without it a
   * SavedModel reads only its own assets, and a GraphDef may read nothing.
   */
  public Source assets(Path folder) {
    return with(copy -> copy.assets = folder);
  }

  /**
   * Makes the inputs and outputs of four axes NHWC, in a model that has them as NCHW, as those from
   * PyTorch do. Input shapes and calibration data are then NHWC too.
   */
  public Source channelsLast(boolean on) {
    return with(copy -> copy.channelsLast = on);
  }

  private Source with(Consumer<ModelSource> change) {
    ModelSource copy = settings();
    change.accept(copy);
    return new Source(copy);
  }

  /** A copy, which the caller may change. */
  ModelSource settings() {
    return settings.copy();
  }
}
