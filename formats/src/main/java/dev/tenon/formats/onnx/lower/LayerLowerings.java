package dev.tenon.formats.onnx.lower;

import java.util.List;

/** The families of one group of ops. */
final class LayerLowerings {
  static final List<Class<?>> FAMILIES =
      List.of(
          ActivationOps.class,
          ConvolutionOps.class,
          NormOps.class,
          PadOps.class,
          PoolOps.class,
          ProductOps.class,
          RecurrentOps.class,
          ResizeOps.class,
          RoiOps.class,
          SamplingOps.class);

  private LayerLowerings() {}
}
