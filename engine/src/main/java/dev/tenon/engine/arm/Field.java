package dev.tenon.engine.arm;

/** A place for an operand in the 32 bits of an instruction. */
enum Field {
  /** The register that is written, or that a store reads. */
  D(0, 5, 0),
  N(5, 5, 0),
  M(16, 5, 0),
  /** The register that a scalar multiply-add adds. */
  A(10, 5, 0),
  IMM12(10, 12, 0),
  IMM16(5, 16, 0),
  /** Which 16 bits of a register a move sets. */
  QUARTER(21, 2, 0),
  UNSCALED_OFFSET(12, 9, -256),
  FIRST_BYTE(11, 4, 0),
  /** The two bits of a lane's number. */
  LANE_HIGH(11, 1, 0),
  LANE_LOW(21, 1, 0),
  /** Which halves of its operands a zip takes. */
  HALF(14, 1, 0),
  LEFT_SHIFT(16, 5, 0),
  /** A shift to the right, given as a negative number of bits. */
  RIGHT_SHIFT(16, 5, -32),
  CONDITION(0, 4, 0),
  /** A distance in instructions. */
  NEAR(5, 19, -(1 << 18)),
  /** A distance in instructions. */
  FAR(0, 26, -(1 << 25));

  private final int position;
  private final int width;
  private final long least;

  Field(int position, int width, long least) {
    this.position = position;
    this.width = width;
    this.least = least;
  }

  boolean holds(long value) {
    return value >= least && value < least + (1L << width);
  }

  int encode(long value) {
    if (!holds(value)) throw new IllegalArgumentException(value + " does not fit " + this);
    return ((int) value << position) & mask();
  }

  int decode(int word) {
    return (int) (least + Math.floorMod((word >>> position) - least, 1L << width));
  }

  int mask() {
    return ((1 << width) - 1) << position;
  }
}
