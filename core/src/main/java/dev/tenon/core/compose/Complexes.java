package dev.tenon.core.compose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Signals.ComplexPart;
import dev.tenon.core.nn.Signals.MakeComplex;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.function.UnaryOperator;

/** Takes complex tensors apart into real ones, and puts them together. */
public record Complexes(Value re, Value im) {
  /** The parts of a complex tensor. Those of a real one are itself and a scalar zero. */
  public static Complexes of(Builder b, Value z) {
    if (!z.dtype().isComplex()) return new Complexes(z, b.like(z, 0));
    List<Value> known =
        switch (z.producer()) {
          case MakeComplex(var re, var im) -> b.broadcastTogether(List.of(re, im));
          case Bitcast(var pairs, var _)
              when pairs.producer() instanceof Pack(var parts, int axis)
                  && axis == z.rank()
                  && pairs.dtype() == z.dtype().part() ->
              parts;
          case null, default ->
              List.of(
                  b.emit(new ComplexPart(ComplexPart.Kind.REAL, z)),
                  b.emit(new ComplexPart(ComplexPart.Kind.IMAG, z)));
        };
    return new Complexes(known.get(0), known.get(1));
  }

  public Value join(Builder b) {
    return b.emit(new MakeComplex(re, im));
  }

  /** Applies a linear function. */
  public Complexes map(UnaryOperator<Value> linear) {
    return new Complexes(linear.apply(re), linear.apply(im));
  }

  /**
   * The complex form of a product of real tensors, such as the elementwise or the matrix product.
   */
  public Complexes times(Builder b, Complexes other, BinaryOperator<Value> product) {
    return new Complexes(
        b.sub(product.apply(re, other.re), product.apply(im, other.im)),
        b.add(product.apply(re, other.im), product.apply(im, other.re)));
  }

  public Complexes conjugate(Builder b) {
    return new Complexes(re, b.neg(im));
  }

  public Value angle(Builder b) {
    return b.binary(Binary.Kind.ATAN2, im, re);
  }

  public static Complexes polar(Builder b, Value length, Value angle) {
    return new Complexes(
        b.mul(length, b.unary(Unary.Kind.COS, angle)),
        b.mul(length, b.unary(Unary.Kind.SIN, angle)));
  }
}
