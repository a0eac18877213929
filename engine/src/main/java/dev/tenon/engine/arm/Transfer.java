package dev.tenon.engine.arm;

/**
 * A load or a store, in its three ways of addressing. The last letter names the register's size.
 */
enum Transfer {
  LOAD_X(0xf840_0000, 8),
  STORE_X(0xf800_0000, 8),
  LOAD_SIGNED_W(0xb880_0000, 4),
  /** In place of a register, it takes the kind of prefetch. */
  PREFETCH(0xf880_0000, 8),
  LOAD_S(0xbc40_0000, 4),
  LOAD_D(0xfc40_0000, 8),
  LOAD_Q(0x3cc0_0000, 16),
  STORE_B(0x3c00_0000, 1),
  STORE_H(0x7c00_0000, 2),
  STORE_S(0xbc00_0000, 4),
  STORE_D(0xfc00_0000, 8),
  STORE_Q(0x3c80_0000, 16);

  private static final int SCALED = 0x0100_0000;
  private static final int INDEXED = 0x0020_6800;

  private final int bits;
  private final int bytes;

  Transfer(int bits, int bytes) {
    this.bits = bits;
    this.bytes = bytes;
  }

  /** The store of a vector's first bytes, whose number is a power of two. */
  static Transfer storing(int bytes) {
    return switch (bytes) {
      case 1 -> STORE_B;
      case 2 -> STORE_H;
      case 4 -> STORE_S;
      case 8 -> STORE_D;
      case 16 -> STORE_Q;
      default -> throw new IllegalArgumentException("no store takes " + bytes + " bytes");
    };
  }

  /** Whether the offset fits in the instruction. */
  boolean reaches(long offset) {
    return scales(offset) || Field.UNSCALED_OFFSET.holds(offset);
  }

  private boolean scales(long offset) {
    return offset % bytes == 0 && Field.IMM12.holds(offset / bytes);
  }

  int at(int register, int base, long offset) {
    return registers(register, base)
        | (scales(offset)
            ? SCALED | Field.IMM12.encode(offset / bytes)
            : Field.UNSCALED_OFFSET.encode(offset));
  }

  int indexed(int register, int base, int index) {
    return registers(register, base) | INDEXED | Field.M.encode(index);
  }

  private int registers(int register, int base) {
    return bits | Field.D.encode(register) | Field.N.encode(base);
  }
}
