package dev.tenon.core.eval.strings;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.nn.Strings.ParseNumber;
import dev.tenon.core.nn.Strings.Print;
import dev.tenon.core.nn.Strings.Print.Notation;
import dev.tenon.core.nn.Strings.Summarize;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.MathContext;
import java.math.RoundingMode;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * Reference kernels that write and read numbers as C does. Java's own formatter would round twice,
 * since it starts from the shortest decimal form of a double.
 */
final class NumeralKernels {
  private static final int USUAL_PRECISION = 6;

  /** The digits of a 64-bit integer are few, and a longer one would be slow to convert. */
  private static final Pattern INTEGER = Pattern.compile("[-+]?(?=\\d)0*+\\d{0,20}");

  private static final Pattern REAL =
      Pattern.compile(
          "(?i)[-+]?(?:(?<infinite>inf|infinity)|(?<nan>nan(?:\\(\\w*+\\))?)|(?:\\d++\\.?+\\d*+|\\.\\d++)(?:e[-+]?\\d++)?"
              + "|(?<hex>0x(?:\\p{XDigit}++\\.?+\\p{XDigit}*+|\\.\\p{XDigit}++))(?<power>p[-+]?\\d++)?)");

  private NumeralKernels() {}

  @Evaluates
  static Tensor print(Print op, TensorType type) {
    Limit.REPEATED_PARTS.check(Math.max(op.width(), op.precision()), "a printed number");
    Tensor input = op.input().tensor();
    return ByteStrings.generate(
        type.shape(),
        i ->
            switch (input.dtype()) {
              case BOOL -> input.format(i);
              case STRING -> widened(op, input.getString(i), false);
              case C64, C128 ->
                  "(" + real(op, input.getDouble(i)) + "," + real(op, input.getImaginary(i)) + ")";
              case F16, BF16, F32, F64 -> real(op, input.getDouble(i));
              default ->
                  widened(
                      op,
                      input.dtype().isSigned() ? signed(op, input.format(i)) : input.format(i),
                      true);
            });
  }

  private static String real(Print op, double x) {
    String text =
        real(
            x,
            op.notation(),
            op.precision() < 0 ? USUAL_PRECISION : op.precision(),
            op.flag().equals("#"));
    return widened(op, signed(op, text), Double.isFinite(x));
  }

  private static String signed(Print op, String text) {
    return !text.startsWith("-") && (op.flag().equals("+") || op.flag().equals(" "))
        ? op.flag() + text
        : text;
  }

  private static String widened(Print op, String text, boolean isDigits) {
    int missing = Math.max(op.width(), text.length()) - text.length();
    if (op.flag().equals("-")) return text + " ".repeat(missing);
    if (!op.flag().equals("0") || !isDigits) return " ".repeat(missing) + text;
    int sign = text.startsWith("-") ? 1 : 0;
    return text.substring(0, sign) + "0".repeat(missing) + text.substring(sign);
  }

  /** The alternate form, printf's flag #, keeps the point and the zeros after it. */
  private static String real(double x, Notation notation, int precision, boolean alternate) {
    String sign = Double.doubleToRawLongBits(x) < 0 ? "-" : "";
    if (!Double.isFinite(x)) return sign + (Double.isNaN(x) ? "nan" : "inf");
    BigDecimal exact = new BigDecimal(Math.abs(x));
    int digits = notation == Notation.GENERAL ? Math.max(1, precision) : precision + 1;
    BigDecimal rounded = exact.round(new MathContext(digits, RoundingMode.HALF_EVEN));
    int exponent = x == 0 ? 0 : rounded.precision() - rounded.scale() - 1;
    boolean scientific =
        notation == Notation.SCIENTIFIC
            || (notation == Notation.GENERAL && (exponent < -4 || exponent >= digits));
    BigDecimal shown =
        scientific
            ? rounded.scaleByPowerOfTen(-exponent).setScale(digits - 1, RoundingMode.HALF_EVEN)
            : exact.setScale(
                notation == Notation.FIXED ? precision : digits - 1 - exponent,
                RoundingMode.HALF_EVEN);
    if (notation == Notation.GENERAL && !alternate) shown = shown.stripTrailingZeros();
    return sign
        + shown.toPlainString()
        + (alternate && shown.scale() <= 0 ? "." : "")
        + (scientific ? String.format(Locale.ROOT, "e%+03d", exponent) : "");
  }

  @Evaluates
  static Tensor summarize(Summarize op, TensorType type) {
    StringBuilder text = new StringBuilder();
    summarize(
        op.input().tensor(), 0, 0, op.items() < 0 ? op.input().tensor().count() : op.items(), text);
    return Tensor.strings(type.shape(), List.of(text.toString()));
  }

  private static void summarize(Tensor x, int axis, long first, long items, StringBuilder text) {
    int rank = x.shape().rank();
    if (axis == rank) {
      text.append(element(x, first));
      return;
    }
    long size = x.shape().size(axis);
    long shown = x.count() == 0 ? 0 : items;
    long stride = x.shape().from(axis + 1).count();
    String gap = axis == rank - 1 ? " " : "\n".repeat(rank - axis - 1) + " ".repeat(axis + 1);
    text.append('[');
    for (long i = 0; i < size; i++) {
      if (i == shown && size > 2 * shown) {
        text.append(gap).append("...");
        i = size - shown;
        if (i == size) break;
      }
      if (i > 0) text.append(gap);
      summarize(x, axis + 1, first + i * stride, items, text);
    }
    text.append(']');
  }

  /** A float has few digits if those give it back, and otherwise as many as any float needs. */
  private static String element(Tensor x, long i) {
    if (x.dtype() == DType.STRING)
      return '"'
          + x.getString(i).chars().mapToObj(NumeralKernels::escaped).collect(Collectors.joining())
          + '"';
    if (x.dtype() == DType.BOOL) return x.getBoolean(i) ? "1" : "0";
    if (!x.dtype().isFloat()) return x.format(i);
    double value = x.getDouble(i);
    if (Double.isNaN(value)) return "nan";
    boolean wide = x.dtype() == DType.F64;
    String brief = real(value, Notation.GENERAL, wide ? 15 : 6, false);
    return parseReal(brief, wide) == value
        ? brief
        : real(value, Notation.GENERAL, wide ? 17 : 9, false);
  }

  private static String escaped(int c) {
    int special = "\n\r\t\"'\\".indexOf(c);
    if (special >= 0) return "\\" + "nrt\"'\\".charAt(special);
    return c < ' ' || c == 0x7F ? String.format(Locale.ROOT, "\\%03o", c) : Character.toString(c);
  }

  @Evaluates
  static Tensor parse(ParseNumber op, TensorType type) {
    Tensor input = op.input().tensor();
    return op.to().isFloat()
        ? Tensor.ofDoubles(type, i -> parseReal(input.getString(i), op.to() != DType.F32))
        : Tensor.ofLongs(type, i -> parseInteger(input.getString(i), op.to()));
  }

  private static double parseReal(String stored, boolean wide) {
    String text = ByteStrings.strip(stored);
    Matcher form = REAL.matcher(text);
    if (!form.matches())
      throw Code.BAD_INPUT.refuse("the string %s is not a number", ByteStrings.quote(stored));
    if (form.group("nan") != null) return Double.NaN;
    if (form.group("infinite") != null)
      return text.startsWith("-") ? Double.NEGATIVE_INFINITY : Double.POSITIVE_INFINITY;
    if (form.group("hex") != null && form.group("power") == null) text += "p0";
    return wide ? Double.parseDouble(text) : Float.parseFloat(text);
  }

  private static long parseInteger(String stored, DType to) {
    String text = ByteStrings.strip(stored);
    if (INTEGER.matcher(text).matches() && (to.isSigned() || !text.startsWith("-"))) {
      BigInteger number = new BigInteger(text);
      if (number.bitLength() <= to.bits() - (to.isSigned() ? 1 : 0)) return number.longValue();
    }
    throw Code.BAD_INPUT.refuse(
        "the string %s is not a number of the type %s", ByteStrings.quote(stored), to);
  }
}
