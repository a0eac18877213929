package dev.tenon.formats.onnx.lower;

import dev.tenon.core.table.AnnotatedMethod;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import java.lang.invoke.MethodHandles;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** The lowering of each ONNX op, by its name. */
public final class OnnxLowerings {
  public static final Map<String, AnnotatedMethod<LowersOnnx>> TABLE =
      table(
          Stream.of(
                  List.<Class<?>>of(
                      ControlOps.class,
                      MathOps.class,
                      SequenceOps.class,
                      ShapeOps.class,
                      SliceOps.class),
                  LayerLowerings.FAMILIES,
                  TensorLowerings.FAMILIES,
                  QuantizedLowerings.FAMILIES)
              .flatMap(List::stream)
              .toArray(Class<?>[]::new));

  private OnnxLowerings() {}

  private static Map<String, AnnotatedMethod<LowersOnnx>> table(Class<?>... families) {
    Map<String, AnnotatedMethod<LowersOnnx>> table = new HashMap<>();
    for (AnnotatedMethod<LowersOnnx> row :
        AnnotatedMethod.scan(MethodHandles.lookup(), LowersOnnx.class, families)) {
      for (String name : row.annotation().value()) {
        if (table.put(name, row) != null)
          throw new IllegalStateException(name + " is lowered twice");
      }
    }
    return Map.copyOf(table);
  }
}
