package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Complexes;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Signals.ComplexPart;
import dev.tenon.core.nn.Signals.MakeComplex;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;

/** Complex numbers. */
final class ComplexOps {
  private ComplexOps() {}

  @Lowers("Complex")
  static Value complex(TfNode node, Builder b) {
    return b.emit(new MakeComplex(node.input(0), node.input(1)));
  }

  @Lowers("Real")
  static Value real(TfNode node, Builder b) {
    return Complexes.of(b, node.input(0)).re();
  }

  @Lowers("Imag")
  static Value imaginary(TfNode node, Builder b) {
    return Complexes.of(b, node.input(0)).im();
  }

  @Lowers("Angle")
  static Value angle(TfNode node, Builder b) {
    return Complexes.of(b, node.input(0)).angle(b);
  }

  @Lowers("ComplexAbs")
  static Value abs(TfNode node, Builder b) {
    return length(b, node.input(0));
  }

  @Lowers("Conj")
  static Value conj(TfNode node, Builder b) {
    return conjugate(b, node.input(0));
  }

  static Value conjugate(Builder b, Value z) {
    return z.dtype().isComplex() ? Complexes.of(b, z).conjugate(b).join(b) : z;
  }

  /**
   * An elementwise function of a complex tensor, in terms of real ones where the IR has no other.
   */
  static Value function(Builder b, Unary.Kind kind, Value z) {
    Complexes parts = Complexes.of(b, z);
    Value length = length(b, z);
    return switch (kind) {
      case EXP -> Complexes.polar(b, b.exp(parts.re()), parts.im()).join(b);
      case LOG -> new Complexes(b.log(length), parts.angle(b)).join(b);
      case SQRT, RSQRT ->
          Complexes.polar(
                  b,
                  b.unary(kind, length),
                  b.mul(parts.angle(b), kind == Unary.Kind.SQRT ? 0.5 : -0.5))
              .join(b);
      case SIGN ->
          parts.map(part -> b.select(b.equal(length, 0), length, b.div(part, length))).join(b);
      default -> b.unary(kind, z);
    };
  }

  private static Value length(Builder b, Value z) {
    return b.emit(new ComplexPart(ComplexPart.Kind.ABS, z));
  }
}
