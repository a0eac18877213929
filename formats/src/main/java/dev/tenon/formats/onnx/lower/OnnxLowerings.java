package dev.tenon.formats.onnx.lower;

import dev.tenon.core.table.AnnotatedMethod;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import java.lang.invoke.MethodHandles;
import java.util.HashMap;
import java.util.Map;

/** The lowering of each ONNX op, by its name. */
public final class OnnxLowerings {
  public static final Map<String, AnnotatedMethod<LowersOnnx>> TABLE =
      table(
          ActivationLowerings.class,
          AttentionLowerings.class,
          BlockwiseLowerings.class,
          ControlLowerings.class,
          ConvolutionLowerings.class,
          DetectionLowerings.class,
          FusedLowerings.class,
          GroupQueryLowerings.class,
          IndexingLowerings.class,
          LossLowerings.class,
          MathLowerings.class,
          MatrixLowerings.class,
          NormLowerings.class,
          PadLowerings.class,
          PoolLowerings.class,
          ProductLowerings.class,
          QLinearLowerings.class,
          QuantizeLowerings.class,
          RandomLowerings.class,
          RecurrentLowerings.class,
          ReductionLowerings.class,
          ResizeLowerings.class,
          RoiLowerings.class,
          Rotation.class,
          SamplingLowerings.class,
          SearchLowerings.class,
          SequenceLowerings.class,
          ShapeLowerings.class,
          SignalLowerings.class,
          SliceLowerings.class,
          StringLowerings.class,
          TextLowerings.class);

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
