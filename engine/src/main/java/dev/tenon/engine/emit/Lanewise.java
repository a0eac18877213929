package dev.tenon.engine.emit;

/** An operation on each 32-bit lane. Lanes are floats unless a constant says otherwise. */
public enum Lanewise {
  ADD,
  SUB,
  MUL,
  DIV,
  /** {@code a < b ? a : b}, so a NaN on either side gives b. */
  MIN,
  /** {@code a > b ? a : b}, so a NaN on either side gives b. */
  MAX,
  /**
   * The smaller of the two, which is one instruction on every machine. A NaN in b gives NaN. A NaN
   * in a may give either side, and so may two zeros.
   */
  CLAMP_ABOVE,
  /** The larger of the two, with the same freedom. */
  CLAMP_BELOW,
  /** All bits set where {@code a < b}, and none elsewhere. */
  LESS,
  /** All bits set where {@code a == b}, and none elsewhere. */
  EQUAL,
  AND,
  /** {@code ~a & b}. */
  AND_NOT,
  OR,
  XOR,
  INT_ADD,
  /** Adds each 16-bit half by itself, and wraps around. */
  ADD_HALVES,
  /** Shifts the bits right by 4, without sign. */
  DROP_NIBBLE,
  /** The sum of the products of the two signed 16-bit halves, as an integer. */
  DOT_HALVES,
  /**
   * In each 16-bit half, the sum of the two products of a's unsigned and b's signed bytes. It
   * saturates, unless b's bytes are between -64 and 64.
   */
  DOT_BYTE_PAIRS,
  SQRT,
  /** To the nearest whole number, and ties to the even one. */
  ROUND,
  FLOOR,
  CEIL,
  INT_TO_FLOAT,
  /** For a float that an integer can hold, which is rounded as by {@link #ROUND}. */
  FLOAT_TO_INT,
  /** Shifts the bits left by 23, from the bottom of the lane to a float's exponent. */
  TO_EXPONENT,
  /** Shifts the bits right by 23, without sign. */
  FROM_EXPONENT;

  public boolean isUnary() {
    return switch (this) {
      case SQRT, ROUND, FLOOR, CEIL, INT_TO_FLOAT, FLOAT_TO_INT -> true;
      case TO_EXPONENT, FROM_EXPONENT, DROP_NIBBLE -> true;
      default -> false;
    };
  }

  public boolean commutes() {
    return switch (this) {
      case ADD, MUL, EQUAL, AND, OR, XOR, INT_ADD, DOT_HALVES -> true;
      default -> false;
    };
  }

  /** The outcome in one lane, which holds an integer as the float with the same bits. */
  public float apply(float a, float b) {
    int x = Float.floatToRawIntBits(a);
    int y = Float.floatToRawIntBits(b);
    return switch (this) {
      case ADD -> a + b;
      case SUB -> a - b;
      case MUL -> a * b;
      case DIV -> a / b;
      case MIN, CLAMP_ABOVE -> a < b ? a : b;
      case MAX, CLAMP_BELOW -> a > b ? a : b;
      case LESS -> Float.intBitsToFloat(a < b ? -1 : 0);
      case EQUAL -> Float.intBitsToFloat(a == b ? -1 : 0);
      case AND -> Float.intBitsToFloat(x & y);
      case AND_NOT -> Float.intBitsToFloat(~x & y);
      case OR -> Float.intBitsToFloat(x | y);
      case XOR -> Float.intBitsToFloat(x ^ y);
      case ADD_HALVES -> Float.intBitsToFloat(((x + y) & 0xffff) | (((x >> 16) + (y >> 16)) << 16));
      case DROP_NIBBLE -> Float.intBitsToFloat(x >>> 4);
      case INT_ADD -> Float.intBitsToFloat(x + y);
      case DOT_HALVES -> Float.intBitsToFloat((short) x * (short) y + (x >> 16) * (y >> 16));
      case DOT_BYTE_PAIRS ->
          Float.intBitsToFloat(
              (dotBytePair(x, y) & 0xffff) | (dotBytePair(x >> 16, y >> 16) << 16));
      case SQRT -> (float) Math.sqrt(a);
      case ROUND -> (float) Math.rint(a);
      case FLOOR -> (float) Math.floor(a);
      case CEIL -> (float) Math.ceil(a);
      case INT_TO_FLOAT -> (float) x;
      case FLOAT_TO_INT -> Float.intBitsToFloat((int) Math.rint(a));
      case TO_EXPONENT -> Float.intBitsToFloat(x << 23);
      case FROM_EXPONENT -> Float.intBitsToFloat(x >>> 23);
    };
  }

  private static int dotBytePair(int a, int b) {
    long sum = (long) (a & 0xff) * (byte) b + (long) ((a >> 8) & 0xff) * (byte) (b >> 8);
    return Math.clamp(sum, Short.MIN_VALUE, Short.MAX_VALUE);
  }
}
