package dev.tenon.formats.stablehlo.text;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.stablehlo.mlir.ElementTypes;
import dev.tenon.formats.stablehlo.mlir.MlirType.Shaped;
import dev.tenon.formats.stablehlo.mlir.NarrowFloat;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.HexFormat;
import java.util.Optional;
import java.util.stream.DoubleStream;

/** Reads numbers, and the elements of tensors. */
final class Literals {
  /** The powers of ten that a double holds exactly. */
  private static final double[] POWERS =
      DoubleStream.iterate(1, power -> power * 10).limit(23).toArray();

  private static final int EXACT_DIGITS = 15;

  private final MlirLexer in;
  private final TensorType type;
  private final Optional<NarrowFloat> narrow;
  private final TensorBuffer out;
  private long filled;

  private Literals(MlirLexer in, TensorType type, Optional<NarrowFloat> narrow) {
    this.in = in;
    this.type = type;
    this.narrow = narrow;
    out = new TensorBuffer(type);
  }

  /**
   * Reads what is inside {@code dense<...>}: bytes in hex, one element for all, or nested lists.
   */
  static Tensor tensor(MlirLexer in, Shaped declared) {
    TensorType type = declared.tensorType();
    if (in.peek() == '"') return ElementTypes.decode(declared, hex(in));
    if (in.peek() == '>' && type.shape().count() == 0) return Tensor.zeros(type);
    boolean splat = in.peek() != '[';
    if (!splat && type.shape().count() > in.length - in.at)
      throw in.error(in.at, "there are too few elements for " + declared);
    Literals literals =
        new Literals(
            in, splat ? TensorType.of(type.dtype()) : type, NarrowFloat.of(declared.element()));
    literals.nested(0);
    Tensor elements = literals.out.freeze();
    if (literals.narrow.isPresent())
      elements = literals.narrow.get().round(new Builder(), Value.of(elements)).tensor().resolved();
    return splat && type.shape().rank() > 0
        ? elements.splat(type.shape()).as(type)
        : elements.as(type).parked();
  }

  /** Reads {@code "0x..."}. */
  static MemorySegment hex(MlirLexer in) {
    in.expect('"');
    if (in.get(in.at) != '0' || in.get(in.at + 1) != 'x') throw in.expected("bytes in hex");

    long start = in.at + 2;
    long end = start;
    while (HexFormat.isHexDigit(in.get(end))) end++;
    if (in.get(end) != '"' || (end - start) % 2 != 0) throw in.error(end, "expected a hex digit");
    TensorBuffer bytes = new TensorBuffer(TensorType.of(DType.U8, (end - start) / 2));
    byte[] piece = new byte[(int) Math.min(bytes.count(), 1 << 14)];
    for (long done = 0; done < bytes.count(); done += piece.length) {
      int length = (int) Math.min(piece.length, bytes.count() - done);
      long at = start + 2 * done;
      for (int i = 0; i < length; i++)
        piece[i] =
            (byte)
                (HexFormat.fromHexDigit(in.get(at++)) << 4 | HexFormat.fromHexDigit(in.get(at++)));
      MemorySegment.copy(piece, 0, bytes.bytes(), ValueLayout.JAVA_BYTE, done, length);
    }
    in.at = end + 1;
    return bytes.freeze().parked().bytes();
  }

  private void nested(int axis) {
    if (axis == type.shape().rank()) {
      element();
      return;
    }
    in.expect('[');
    long extent = type.shape().size(axis);
    for (long i = 0; i < extent; i++) {
      if (i > 0 && !in.accept(',')) throw in.expected("',' and " + (extent - i) + " more elements");
      nested(axis + 1);
    }
    if (!in.accept(']')) throw in.expected("']' after " + extent + " elements");
  }

  private void element() {
    DType dtype = type.dtype();
    if (dtype.isFloat()) {
      part(dtype, filled);
    } else if (dtype.isComplex()) {
      in.expect('(');
      part(dtype.part(), 2 * filled);
      in.expect(',');
      part(dtype.part(), 2 * filled + 1);
      in.expect(')');
    } else if (dtype == DType.BOOL && !MlirLexer.isDigit(in.peek())) {
      boolean holds = in.accept("true");
      if (!holds && !in.accept("false")) throw in.expected("true or false");
      out.setLong(filled, holds ? 1 : 0);
    } else {
      in.peek();
      long start = in.at;
      long value = integer(in);
      // A signless integer may be written as signed or as unsigned.
      if (dtype.bits() < Long.SIZE && (value < dtype.min() || value >= 1L << dtype.bits()))
        throw in.error(start, value + " does not fit in " + dtype);
      out.setLong(filled, value);
    }
    filled++;
  }

  /** A float in hex gives its bits, which are copied as they are: NaN has many. */
  private void part(DType dtype, long index) {
    if (!isHex(in)) {
      double value = real(in);
      if (dtype == type.dtype()) out.setDouble(index, value);
      else store(Tensor.scalar(dtype, value).bytes(), dtype, index);
    } else if (narrow.isPresent()) {
      out.setDouble(index, narrow.get().value(integer(in)));
    } else {
      store(Tensor.vector(DType.U64, integer(in)).bytes(), dtype, index);
    }
  }

  private void store(MemorySegment bytes, DType dtype, long index) {
    MemorySegment.copy(bytes, 0, out.bytes(), index * dtype.bytes(), dtype.bytes());
  }

  static boolean isHex(MlirLexer in) {
    return in.peek() == '0' && in.get(in.at + 1) == 'x';
  }

  /** Any 64 bits, signed or not. */
  static long integer(MlirLexer in) {
    if (!MlirLexer.isDigit(in.peek())) return in.integer();
    long start = in.at;
    boolean hex = isHex(in);
    String digits = in.word();
    try {
      return hex ? Long.parseUnsignedLong(digits.substring(2), 16) : Long.parseUnsignedLong(digits);
    } catch (NumberFormatException e) {
      throw in.error(start, "expected an integer of at most 64 bits");
    }
  }

  /** Weights mostly have nine digits, and then one exact division or product rounds correctly. */
  static double real(MlirLexer in) {
    boolean negative = in.accept('-');
    if (!MlirLexer.isDigit(in.peek())) throw in.expected("a number");
    long start = in.at;
    long at = start;
    long point = -1;
    long digits = 0;
    for (int c = in.get(at); MlirLexer.isDigit(c) || (c == '.' && point < 0); c = in.get(++at)) {
      if (c == '.') point = at;
      else digits = digits * 10 + (c - '0');
    }
    in.at = at;
    long exponent = point < 0 ? 0 : point + 1 - at;
    if (in.get(at) == 'e' || in.get(at) == 'E') {
      in.at += in.get(at + 1) == '+' ? 2 : 1;
      boolean minus = in.get(at + 1) == '-';
      if (!MlirLexer.isDigit(in.get(minus ? in.at + 1 : in.at)))
        throw in.error(in.at, "expected an exponent");
      exponent += Math.clamp(in.integer(), Integer.MIN_VALUE, Integer.MAX_VALUE);
    }
    double value;
    if (at - start > EXACT_DIGITS || Math.abs(exponent) >= POWERS.length)
      value = Double.parseDouble(in.since(start));
    else
      value =
          exponent < 0
              ? (double) digits / POWERS[(int) -exponent]
              : (double) digits * POWERS[(int) exponent];
    return negative ? -value : value;
  }
}
