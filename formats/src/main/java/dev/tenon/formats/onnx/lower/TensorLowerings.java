package dev.tenon.formats.onnx.lower;

import java.util.List;

/** The families of one group of ops. */
final class TensorLowerings {
  static final List<Class<?>> FAMILIES =
      List.of(
          ReductionOps.class,
          IndexingOps.class,
          SearchOps.class,
          MatrixOps.class,
          RandomOps.class,
          DetectionOps.class,
          LossOps.class,
          SignalOps.class,
          TextOps.class,
          AttentionOps.class,
          GroupQueryOps.class,
          Rotation.class,
          FusedOps.class);

  private TensorLowerings() {}
}
