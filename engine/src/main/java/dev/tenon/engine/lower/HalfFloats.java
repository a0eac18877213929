package dev.tenon.engine.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Attention;
import dev.tenon.core.nn.Composites.Norm;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Images.Resize;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Reductions.ArgReduce;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.nn.Reductions.L2Normalize;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.formula.Term;
import dev.tenon.engine.formula.Terms;
import org.jspecify.annotations.Nullable;

/**
 * Computing with f16 and bf16. An op on them runs on f32 between two casts, so each result is
 * rounded as the model says. The casts are formulas, and so fuse with their neighbours. To a
 * formula, a 16-bit float is the i16 with the same bits.
 */
public final class HalfFloats {
  /** What moves an f16's exponent to the place that the same number has in an f32. */
  private static final double REBIAS = 0x1p112;

  private static final int F16_NAN = 0x7e00;
  private static final int BF16_NAN = 0x7fc0;
  private static final int F32_EXPONENT = 0x7f80_0000;

  private HalfFloats() {}

  static boolean isHalf(DType type) {
    return type == DType.F16 || type == DType.BF16;
  }

  /** Emits an op on 16-bit floats as one on f32, or gives null if it is no such op. */
  public static @Nullable Value widen(Op op, Builder b) {
    if (!computes(op)
        || op.operands().stream().allMatch(Value::isConstant)
        || op.operands().stream().anyMatch(x -> x.type().isQuantized())) return null;
    DType result = op.inferAll().getFirst().dtype();
    if (!isHalf(result) && op.operands().stream().noneMatch(x -> isHalf(x.dtype()))) return null;
    if (op instanceof Cast(Value x, _)) {
      // Formulas convert a 16-bit float only to and from f32.
      return x.dtype() == DType.F32
              || result == DType.F32
              || x.dtype().isComplex()
              || result.isComplex()
          ? null
          : b.cast(b.cast(x, DType.F32), result);
    }
    Op wide = OpSchema.map(op, x -> isHalf(x.dtype()) ? wide(x, b) : x, region -> region);
    return b.cast(b.emitAll(wide).getFirst(), result);
  }

  private static boolean computes(Op op) {
    return switch (op) {
      case Unary _, Binary _, Clamp _, Compare _, Select _, Cast _ -> true;
      case Weighted _, MatMul _, Pool _, Resize _, Attention _ -> true;
      case Softmax _, Norm _, L2Normalize _, Reduce _, ArgReduce _, Cumulative _ -> true;
      default -> false;
    };
  }

  /** A layer packs dequantized weights as they are stored, in half the memory. */
  private static Value wide(Value x, Builder b) {
    return x.isConstant() && x.rank() > 1 ? b.emit(new Dequantize(x)) : b.cast(x, DType.F32);
  }

  /** The number that a 16-bit float stands for. */
  static Term decode(DType type, Term stored) {
    if (type == DType.BF16) return stored.times(0x1p16).apply(Lanewise.FLOAT_TO_INT);
    Terms terms = stored.terms();
    // The sign stays on top, and the product is right for subnormal numbers too.
    Term number =
        stored
            .times(0x1p13)
            .apply(Lanewise.FLOAT_TO_INT)
            .and(terms.bits(0x8fff_e000))
            .times(REBIAS);
    return number.or(number.like(65535).lessThan(number.abs()).and(terms.bits(F32_EXPONENT)));
  }

  /** The nearest 16-bit float, with ties to the even one. */
  static Term encode(DType type, Term x) {
    boolean brain = type == DType.BF16;
    return x.equalTo(x).select(brain ? toBf16(x) : toF16(x), x.like(brain ? BF16_NAN : F16_NAN));
  }

  private static Term toBf16(Term x) {
    Terms terms = x.terms();
    Term odd = x.like(0).lessThan(x.and(terms.bits(0x1_0000)).apply(Lanewise.INT_TO_FLOAT));
    return x.apply(Lanewise.INT_ADD, terms.bits(0x7fff))
        .apply(Lanewise.INT_ADD, odd.and(terms.bits(1)))
        .and(terms.bits(0xffff_0000))
        .apply(Lanewise.INT_TO_FLOAT)
        .times(0x1p-16);
  }

  private static Term toF16(Term x) {
    Terms terms = x.terms();
    // This much is infinite as an f16, and has the bits of that when it is encoded as a number.
    Term size = x.abs().apply(Lanewise.MIN, x.like(0x1p16));
    // In a sum with this power of two, the last place is that of the f16.
    Term magic =
        size.and(terms.bits(F32_EXPONENT)).apply(Lanewise.MAX, x.like(0x1p-14)).times(0x1p13);
    Term rounded = size.plus(magic).minus(magic);
    Term bits = rounded.times(1 / REBIAS).apply(Lanewise.INT_TO_FLOAT).times(0x1p-13);
    return x.signBit().apply(Lanewise.INT_TO_FLOAT).timesPlus(x.like(0x1p-16), bits);
  }
}
