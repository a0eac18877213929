package dev.tenon.api;

import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.io.Extensions;
import dev.tenon.formats.io.ReadOptions;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A model on disk, and the part of it to read. It may be a SavedModel folder, a GraphDef, StableHLO
 * or a .tflite. Immutable: each method gives a changed copy.
 */
public final class Source {
  final Path path;
  private final List<String> signatures;
  private final List<String> inputs;
  private final List<String> outputs;
  private final Map<String, Shape> shapes;
  private final @Nullable Path assets;

  private Source(
      Path path,
      List<String> signatures,
      List<String> inputs,
      List<String> outputs,
      Map<String, Shape> shapes,
      @Nullable Path assets) {
    this.path = path;
    this.signatures = List.copyOf(signatures);
    this.inputs = List.copyOf(inputs);
    this.outputs = List.copyOf(outputs);
    this.shapes = Map.copyOf(shapes);
    this.assets = assets;
  }

  /** The whole of a model. */
  public static Source of(Path path) {
    return new Source(path, List.of(), List.of(), List.of(), Map.of(), null);
  }

  /** Keeps only these entry points. */
  public Source signatures(String... names) {
    return new Source(path, List.of(names), inputs, outputs, shapes, assets);
  }

  /** Begins a GraphDef or a .tflite at these tensors. */
  public Source inputs(String... tensors) {
    return new Source(path, signatures, List.of(tensors), outputs, shapes, assets);
  }

  /** Ends a GraphDef or a .tflite at these tensors. */
  public Source outputs(String... tensors) {
    return new Source(path, signatures, inputs, List.of(tensors), shapes, assets);
  }

  /** Fixes the shape of an input. -1 leaves a size open. */
  public Source inputShape(String input, long... shape) {
    Map<String, Shape> more = new HashMap<>(shapes);
    more.put(input, Shape.partial(shape));
    return new Source(path, signatures, inputs, outputs, more, assets);
  }

  /**
   * Names the folder of the files that a TensorFlow graph reads, such as vocabularies. Without it a
   * SavedModel reads only its own assets, and a GraphDef may read nothing.
   */
  public Source assets(Path folder) {
    return new Source(path, signatures, inputs, outputs, shapes, folder);
  }

  ReadOptions options(Extensions extensions) {
    return new ReadOptions(
        signatures,
        false,
        inputs,
        outputs,
        shapes,
        Map.of(),
        false,
        extensions,
        List.of(),
        assets,
        false);
  }
}
