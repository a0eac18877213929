package dev.tenon.engine.emit;

/** How the lanes of a vector are laid out in memory. */
public enum Element {
  /** Moved bit for bit, so it also serves for any other four bytes. */
  F32(4),
  F16(2),
  /** The upper half of an f32. */
  BF16(2),
  I16(2),
  I8(1),
  U8(1),
  /** Two signed bytes, loaded as the two 16-bit halves of a lane. */
  BYTE_PAIR(2);

  private final int bytes;

  Element(int bytes) {
    this.bytes = bytes;
  }

  public int bytes() {
    return bytes;
  }

  /** Whether this is an integer in memory and a float in a register. */
  public boolean isInteger() {
    return this == I16 || this == I8 || this == U8;
  }
}
