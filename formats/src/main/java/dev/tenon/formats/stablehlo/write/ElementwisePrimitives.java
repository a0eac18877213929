package dev.tenon.formats.stablehlo.write;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.hlo.HloElementwise.HloBinary;
import dev.tenon.core.hlo.HloElementwise.HloCompare;
import dev.tenon.core.hlo.HloElementwise.HloSelect;
import dev.tenon.core.hlo.HloElementwise.HloUnary;
import dev.tenon.core.hlo.HloLayout.HloPad;
import dev.tenon.core.hlo.NnEquivalents;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Detections.KnownCustom;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Signals.ComplexPart;
import dev.tenon.core.nn.Signals.Fft;
import dev.tenon.core.nn.Signals.MakeComplex;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Elementwise ops in StableHLO's, which do not broadcast. */
final class ElementwisePrimitives {
  static final List<Rule> RULES =
      List.of(
          Rule.of("unary", Unary.class, ElementwisePrimitives::unary),
          Rule.of("binary", Binary.class, ElementwisePrimitives::binary),
          Rule.of("compare", Compare.class, ElementwisePrimitives::compare),
          Rule.of("select", Select.class, ElementwisePrimitives::select),
          Rule.of("cast", Cast.class, ElementwisePrimitives::cast),
          Rule.of("complexPart", ComplexPart.class, ElementwisePrimitives::complexPart),
          Rule.of("complex", MakeComplex.class, ElementwisePrimitives::complex),
          Rule.of("inline", KnownCustom.class, ElementwisePrimitives::inline),
          Rule.of("widen", Dequantize.class, ElementwisePrimitives::widen),
          Rule.of("fitTransform", Fft.class, ElementwisePrimitives::fitTransform));

  private ElementwisePrimitives() {}

  private static @Nullable Value unary(Unary op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    if (x.dtype().isUnsigned() && (op.kind() == Unary.Kind.ABS || op.kind() == Unary.Kind.SIGN))
      return null;
    Optional<HloUnary.Kind> equivalent = NnEquivalents.of(NnEquivalents.UNARY, op.kind());
    if (equivalent.isPresent()) return b.emit(new HloUnary(equivalent.get(), x));
    return op.kind() == Unary.Kind.ELU
        ? b.select(b.less(x, 0), b.unary(Unary.Kind.EXPM1, x), x)
        : null;
  }

  private static @Nullable Value binary(Binary op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.lhs();
    Value y = op.rhs();
    Optional<HloBinary.Kind> equivalent = NnEquivalents.of(NnEquivalents.BINARY, op.kind());
    if (equivalent.isPresent()) return paired(b, equivalent.get(), x, y);
    return switch (op.kind()) {
      case SHIFT_LEFT ->
          paired(b, HloBinary.Kind.SHIFT_LEFT, x, b.clamp(y, 0, x.dtype().bits() - 1));
      case SHIFT_RIGHT ->
          paired(
              b,
              x.dtype().isSigned()
                  ? HloBinary.Kind.SHIFT_RIGHT_ARITHMETIC
                  : HloBinary.Kind.SHIFT_RIGHT_LOGICAL,
              x,
              b.clamp(y, 0, x.dtype().bits() - 1));
      case FLOOR_DIV ->
          x.dtype().isFloat() ? null : b.sub(b.div(x, y), b.cast(overshoots(b, x, y), x.dtype()));
      case FLOOR_MOD -> {
        Value remainder = b.binary(Binary.Kind.REMAINDER, x, y);
        yield b.select(overshoots(b, x, y), b.add(remainder, y), remainder);
      }
      default -> null;
    };
  }

  /** Whether the truncated quotient is above the true one. */
  private static Value overshoots(Builder b, Value x, Value y) {
    Value remainder = b.binary(Binary.Kind.REMAINDER, x, y);
    return b.and(
        b.compare(Compare.Kind.NOT_EQUAL, remainder, b.like(x, 0)),
        b.binary(Binary.Kind.XOR, b.less(remainder, 0), b.less(y, 0)));
  }

  private static Value paired(Builder b, HloBinary.Kind kind, Value x, Value y) {
    List<Value> both = b.broadcastTogether(List.of(x, y));
    return b.emit(new HloBinary(kind, both.get(0), both.get(1)));
  }

  private static @Nullable Value compare(Compare op, RewriteSite site) {
    if (op.lhs().dtype() == DType.STRING) return null;
    List<Value> both = site.builder().broadcastTogether(op.operands());
    return site.builder().emit(new HloCompare(both.get(0), both.get(1), op.kind(), false));
  }

  private static @Nullable Value select(Select op, RewriteSite site) {
    if (op.ifTrue().dtype() == DType.STRING) return null;
    List<Value> all = site.builder().broadcastTogether(op.operands());
    return site.builder().emit(new HloSelect(all.get(0), all.get(1), all.get(2)));
  }

  private static Value cast(Cast op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    return b.cast(
        Primitives.wraps(x, op.to())
            ? b.cast(x, DType.I32)
            : b.emit(new HloUnary(HloUnary.Kind.REAL, x)),
        op.to());
  }

  private static Value complexPart(ComplexPart op, RewriteSite site) {
    return site.builder().emit(new HloUnary(HloUnary.Kind.valueOf(op.kind().name()), op.input()));
  }

  private static Value complex(MakeComplex op, RewriteSite site) {
    return paired(site.builder(), HloBinary.Kind.COMPLEX, op.real(), op.imaginary());
  }

  /** A custom operator of .tflite that Tenon knows comes with a region that computes it. */
  private static List<Value> inline(KnownCustom op, RewriteSite site) {
    return new Copier().inline(op.regions().getFirst(), site.builder(), op.inputs());
  }

  /** Only half-precision floats are left to be widened. */
  private static Value widen(Dequantize op, RewriteSite site) {
    return site.builder().cast(op.input(), DType.F32);
  }

  private static @Nullable Value fitTransform(Fft op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    if (x.shape().equals(op.fitted())) return null;
    Value none = b.indices(new long[x.rank()]);
    int first = x.rank() - op.lengths().size();
    Value missing =
        b.sub(
            b.vector(b.extents(x, 0, first), b.indices(op.fitted().from(first).sizes())),
            b.shapeOf(x));
    Value fitted = b.emit(new HloPad(x, b.like(x, 0), none, missing, none));
    return fitted.shape().from(first).isStatic()
        ? b.emit(new Fft(op.kind(), fitted, op.lengths()))
        : null;
  }
}
