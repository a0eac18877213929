package dev.tenon.formats.onnx.lower;

import java.util.List;

/** The families of one group of ops. */
final class QuantizedLowerings {
  static final List<Class<?>> FAMILIES =
      List.of(BlockwiseOps.class, QLinearOps.class, QuantizeOps.class);

  private QuantizedLowerings() {}
}
