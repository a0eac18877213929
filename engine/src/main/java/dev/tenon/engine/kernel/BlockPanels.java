package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Machine;
import java.util.OptionalInt;

/**
 * The layout in which a product streams weights that have a scale for each block of a row. A panel
 * has two vectors of output channels, and is a sequence of blocks. A block has each channel's
 * scale, then its negated zero point as f16 unless all share one, and then words of unsigned
 * weights, again one for each channel at a time.
 *
 * <p>A word has four neighbours in its four bytes. With 4 bits they are in the low nibbles, and the
 * next four are in the high ones.
 *
 * @param blocks how many there are in a row
 * @param width the channels in a panel
 * @param scales F16 if that holds every scale exactly, and otherwise F32
 */
public record BlockPanels(
    int bits, int blockSize, int blocks, int width, Element scales, OptionalInt sharedZero) {
  static final int VECTORS = 2;

  public static int widthOn(Machine machine) {
    return VECTORS * machine.lanes();
  }

  public int perWord() {
    return Integer.SIZE / bits;
  }

  /** Where in its word the weight at this position of a row is. */
  public int shift(int position) {
    return position % 4 * Byte.SIZE + position % perWord() / 4 * bits;
  }

  public int zerosOffset() {
    return width * scales.bytes();
  }

  public int wordsOffset() {
    return zerosOffset() + (sharedZero.isPresent() ? 0 : width * Element.F16.bytes());
  }

  /** From one word of a channel to its next. */
  public int wordStride() {
    return width * Integer.BYTES;
  }

  public int blockBytes() {
    return wordsOffset() + blockSize / perWord() * wordStride();
  }

  public long panelBytes() {
    return (long) blocks * blockBytes();
  }
}
