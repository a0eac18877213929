package dev.tenon.formats.tflite.write;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Complexes;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Signals.ComplexPart;
import dev.tenon.core.nn.Signals.Fft;
import dev.tenon.core.nn.Signals.MakeComplex;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Complex arithmetic on real and imaginary parts. */
final class ComplexExpansions {
  static final List<Rule> RULES =
      List.of(
          Rule.of("arithmetic", Op.Single.class, ComplexExpansions::arithmetic),
          Rule.of("makeComplex", MakeComplex.class, ComplexExpansions::makeComplex));

  private ComplexExpansions() {}

  /** No builtin makes a complex number, but its bytes are those of a pair. */
  private static Value makeComplex(MakeComplex op, RewriteSite site) {
    Builder b = site.builder();
    return b.emit(
        new Bitcast(
            b.emit(new Pack(b.broadcastTogether(op.operands()), site.shape().rank())), DType.C64));
  }

  private static @Nullable Value arithmetic(Op.Single op, RewriteSite site) {
    List<Value> operands = op.operands();
    if (operands.isEmpty() || operands.getFirst().dtype() != DType.C64 || op instanceof Fft)
      return null;
    Builder b = site.builder();
    Complexes x = Complexes.of(b, operands.getFirst());
    Complexes y = Complexes.of(b, operands.getLast());
    return switch (op) {
      case Unary unary ->
          (unary.kind() == Unary.Kind.NEG ? x.map(b::neg) : x.times(b, x, b::mul)).join(b);
      case Binary(var kind, var _, var _) when kind == Binary.Kind.MUL ->
          x.times(b, y, b::mul).join(b);
      case Binary(var kind, var _, var divisor) when kind == Binary.Kind.DIV -> {
        Value length = b.emit(new ComplexPart(ComplexPart.Kind.ABS, divisor));
        UnaryOperator<Value> shrink =
            part -> b.div(part, length); // Twice, since the square may overflow.
        yield x.times(b, y.conjugate(b).map(shrink), b::mul).map(shrink).join(b);
      }
      case Binary(var kind, var _, var _) ->
          new Complexes(b.binary(kind, x.re(), y.re()), b.binary(kind, x.im(), y.im())).join(b);
      case Compare(var kind, var _, var _) ->
          b.binary(
              kind == Compare.Kind.EQUAL ? Binary.Kind.AND : Binary.Kind.OR,
              b.compare(kind, x.re(), y.re()),
              b.compare(kind, x.im(), y.im()));
      case Reduce(var kind, var _, var axes, boolean keepDims) when kind != Reduce.Kind.PROD ->
          x.map(part -> b.reduce(kind, part, axes, keepDims)).join(b);
      case MatMul product ->
          x.times(
                  b,
                  y,
                  (lhs, rhs) ->
                      b.emit(new MatMul(lhs, rhs, product.transposeLhs(), product.transposeRhs())))
              .join(b);
      default -> null;
    };
  }
}
