package dev.tenon.formats.stablehlo.mlir;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.stablehlo.mlir.MlirType.Named;
import java.util.Optional;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * The floats of 8 bits or fewer. Tenon holds them in f32, and rounds every result to their grid.
 */
public enum NarrowFloat {
  F4E2M1FN(1),
  F6E2M3FN(1),
  F6E3M2FN(3),
  F8E3M4(3),
  F8E4M3(7),
  F8E4M3FN(7),
  F8E4M3FNUZ(8),
  F8E4M3B11FNUZ(11),
  F8E5M2(15),
  F8E5M2FNUZ(16);

  // The names give the widths. FN: no infinity. UZ: no negative zero, whose bits are the only NaN.
  private final int bits = name().charAt(1) - '0';
  private final int mantissaBits = name().charAt(5) - '0';
  private final boolean finite = name().contains("FN");
  private final boolean unsignedZero = name().endsWith("UZ");
  private final int bias;

  NarrowFloat(int bias) {
    this.bias = bias;
  }

  public static Optional<NarrowFloat> of(MlirType element) {
    return element instanceof Named(var name) && name.length() > 5 && name.charAt(0) == 'f'
        ? Stream.of(values()).filter(format -> format.toString().equals(name)).findFirst()
        : Optional.empty();
  }

  /** The number with these bits. */
  public double value(long code) {
    long signBit = 1L << (bits - 1);
    long magnitude = code & (signBit - 1);
    long exponent = magnitude >> mantissaBits;
    long fraction = magnitude - (exponent << mantissaBits);
    double sign = (code & signBit) == 0 ? 1 : -1;
    if (!finite && exponent == (signBit - 1) >> mantissaBits)
      return fraction == 0 ? sign * Double.POSITIVE_INFINITY : Double.NaN;
    if (bits == Byte.SIZE && (unsignedZero ? code == signBit : magnitude == signBit - 1))
      return Double.NaN;
    long significand = exponent == 0 ? fraction : fraction + (1L << mantissaBits);
    return sign
        * Math.scalb((double) significand, (int) Math.max(exponent, 1) - bias - mantissaBits);
  }

  /** The nearest number of this format, with ties to even. */
  public Value round(Builder b, Value x) {
    double largest =
        LongStream.range(0, 1L << (bits - 1))
            .mapToDouble(this::value)
            .filter(Double::isFinite)
            .max()
            .orElseThrow();
    Value exponent = b.and(b.emit(new Bitcast(x, DType.I32)), b.index(0x7f800000));
    Value power =
        b.clamp(
            b.emit(new Bitcast(exponent, DType.F32)),
            Math.scalb(1.0, 1 - bias),
            Math.scalb(1.0, Math.getExponent(largest)));
    Value step = b.mul(power, Math.scalb(1.0, -mantissaBits));
    Value rounded = b.mul(b.unary(Unary.Kind.ROUND, b.div(x, step)), step);
    if (bits < Byte.SIZE) return b.clamp(rounded, -largest, largest);
    if (unsignedZero) rounded = b.select(b.equal(rounded, b.like(x, 0)), b.like(x, 0), rounded);
    Value overflows = b.compare(Compare.Kind.GREATER, b.abs(rounded), b.like(x, largest));
    return b.select(overflows, b.mul(x, finite ? Double.NaN : Double.POSITIVE_INFINITY), rounded);
  }

  @Override
  public String toString() {
    return "f" + name().substring(1);
  }
}
