package dev.tenon.core.eval.hlo;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.hlo.HloEffects.Expect;
import dev.tenon.core.hlo.HloEffects.ShapeAssertion;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.Arrays;
import java.util.List;
import java.util.function.LongPredicate;

/** The checks of StableHLO's test vectors. */
final class HloCheckKernels {
  private static final int MOST_ULPS = 3;

  private HloCheckKernels() {}

  @Evaluates
  static Tensor expect(Expect op, TensorType type) {
    Tensor actual = op.actual().tensor();
    Tensor expected = op.expected().tensor();
    LongPredicate agrees =
        actual.dtype().part().isFloat()
            ? floatsAgree(op.kind(), parts(actual), parts(expected))
            : i -> actual.getLong(i) == expected.getLong(i);
    int parts = actual.dtype().isComplex() ? 2 : 1;
    for (long i = 0; i < actual.count() * parts; i++) {
      if (agrees.test(i)) continue;
      throw Code.BAD_INPUT.refuse(
          "%s fails: the element at %s is %s, not %s",
          op.mnemonic(),
          Arrays.toString(Strides.coordinates(i / parts, actual.shape().sizes())),
          actual.format(i / parts),
          expected.format(i / parts));
    }
    return Tensor.ofLongs(type, _ -> 1);
  }

  private static LongPredicate floatsAgree(Expect.Kind kind, Tensor a, Tensor b) {
    Tensor aBits = ElementBits.of(a);
    Tensor bBits = ElementBits.of(b);
    return i -> {
      double x = a.getDouble(i);
      double y = b.getDouble(i);
      if (x == y || !Double.isFinite(x) || !Double.isFinite(y))
        return x == y || (Double.isNaN(x) && Double.isNaN(y));
      return switch (kind) {
        case EXPECT_EQ -> false;
        case EXPECT_ALMOST_EQ -> Math.abs(x - y) <= 1e-3;
        case EQ -> Math.abs(x - y) <= 1e-4;
        case EXPECT_CLOSE -> {
          long low = ElementBits.rank((x < y ? aBits : bBits).getLong(i), a.dtype());
          long high = ElementBits.rank((x < y ? bBits : aBits).getLong(i), a.dtype());
          yield high
              <= low + MOST_ULPS + (low < 0 && high >= 0 ? 1 : 0); // The two zeros count once.
        }
      };
    };
  }

  /** The real numbers in a tensor, two for each complex one. */
  private static Tensor parts(Tensor x) {
    return Tensor.wrap(
        TensorType.of(x.dtype().part(), x.count() * (x.dtype().isComplex() ? 2 : 1)), x.bytes());
  }

  @Evaluates
  static void assertShape(ShapeAssertion op, List<TensorType> types) {
    if (!op.condition().tensor().getBoolean(0)) throw op.failure();
  }
}
