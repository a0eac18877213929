package dev.tenon.core.compose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Unary;

/** The formulas of activations, for the targets that have no operator for them. */
public final class Activations {
  private Activations() {}

  /** With erfc, since 1 + erf cancels for negative inputs. */
  public static Value gelu(Builder b, Value x) {
    return b.mul(b.mul(x, 0.5), b.unary(Unary.Kind.ERFC, b.mul(x, -Math.sqrt(0.5))));
  }

  public static Value geluTanh(Builder b, Value x) {
    Value inner =
        b.mul(b.mul(x, Math.sqrt(2 / Math.PI)), b.add(b.mul(b.mul(x, x), Unary.GELU_CUBIC), 1));
    return b.mul(b.mul(x, 0.5), b.add(b.unary(Unary.Kind.TANH, inner), 1));
  }

  public static Value hardSwish(Builder b, Value x) {
    return b.mul(b.mul(x, 1 / 6.0), b.clamp(b.add(x, 3), 0, 6));
  }
}
