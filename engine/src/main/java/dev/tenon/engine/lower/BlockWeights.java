package dev.tenon.engine.lower;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;
import static java.util.Objects.requireNonNull;

import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.emit.Element;
import dev.tenon.engine.kernel.BlockPanels;
import dev.tenon.engine.memory.Buffer;
import dev.tenon.engine.plan.PlanBuilder;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.OptionalInt;
import org.jspecify.annotations.Nullable;

/**
 * A constant matrix of 4 or 8 bits with a scale for each block of a row. It is packed once as
 * {@link BlockPanels}, for all the layers and embeddings that use it.
 *
 * @param heedsZeros false for a hybrid op, whose weights are symmetric whatever their type says
 */
record BlockWeights(Tensor stored, boolean heedsZeros) {
  /** A tile addresses all of its rows with 32-bit offsets. */
  private static final long MOST_DEPTH = 1 << 24;

  /** The weights in memory. */
  record Packed(BlockPanels panels, Buffer buffer) {
    /** Writes one row as floats. */
    void unpack(long row, MemorySegment target, long offset) {
      MemorySegment memory = buffer.memory();
      long lane = row % panels.width();
      long block = row / panels.width() * panels.panelBytes();
      int mask = (1 << panels.bits()) - 1;
      for (int i = 0; i < panels.blocks(); i++, block += panels.blockBytes()) {
        float scale =
            panels.scales() == Element.F16
                ? half(memory, block + lane * Short.BYTES)
                : memory.get(JAVA_FLOAT_UNALIGNED, block + lane * Float.BYTES);
        float zero =
            panels.sharedZero().isPresent()
                ? (float) panels.sharedZero().getAsInt()
                : -half(memory, block + panels.zerosOffset() + lane * Short.BYTES);
        long words = block + panels.wordsOffset() + lane * Integer.BYTES;
        for (int at = 0; at < panels.blockSize(); at++, offset += Float.BYTES) {
          long word = words + (long) (at / panels.perWord()) * panels.wordStride();
          int weight = (memory.get(JAVA_INT_UNALIGNED, word) >> panels.shift(at)) & mask;
          target.set(JAVA_FLOAT_UNALIGNED, offset, scale * ((float) weight - zero));
        }
      }
    }

    private static float half(MemorySegment memory, long offset) {
      return Float.float16ToFloat(memory.get(JAVA_SHORT_UNALIGNED, offset));
    }
  }

  /** From the operand of a hybrid op, or its dequantization. Null for weights of any other form. */
  static @Nullable BlockWeights of(Value weights) {
    Value stored = weights.producer() instanceof Dequantize(Value input) ? input : weights;
    Quantization q = stored.type().quantization();
    boolean suits =
        stored.isConstant()
            && stored.rank() == 2
            && stored.shape().count() > 0
            && stored.shape().size(1) <= MOST_DEPTH
            && (stored.dtype() == DType.I4 || stored.dtype() == DType.I8)
            && q != null
            && q.axis() == 1
            && q.blockSize() > 0
            && q.blockSize() % (Integer.SIZE / stored.dtype().bits()) == 0;
    return suits ? new BlockWeights(stored.tensor(), stored != weights) : null;
  }

  private Quantization grid() {
    return requireNonNull(stored.type().quantization());
  }

  int bits() {
    return stored.dtype().bits();
  }

  int blockSize() {
    return grid().blockSize();
  }

  long channels() {
    return stored.shape().size(0);
  }

  long depth() {
    return stored.shape().size(1);
  }

  Packed pack(PlanBuilder builder) {
    BlockPanels panels =
        new BlockPanels(
            bits(),
            blockSize(),
            (int) (depth() / blockSize()),
            BlockPanels.widthOn(builder.machine()),
            hasHalfScales() ? Element.F16 : Element.F32,
            sharedZero());
    long bytes = Math.ceilDiv(channels(), panels.width()) * panels.panelBytes();
    return new Packed(
        panels, builder.constant(List.of(stored, panels), bytes, target -> fill(panels, target)));
  }

  private boolean hasHalfScales() {
    for (double scale : grid().scales()) {
      if (Float.float16ToFloat(Float.floatToFloat16((float) scale)) != (float) scale) return false;
    }
    return true;
  }

  private OptionalInt sharedZero() {
    int first = zero(0);
    for (int i = 1, count = grid().zeroPoints().size(); heedsZeros && i < count; i++) {
      if (zero(i) != first) return OptionalInt.empty();
    }
    return OptionalInt.of(first);
  }

  /** The unsigned weight that stands for 0 in a block. */
  private int zero(int block) {
    return (int) ((heedsZeros ? grid().zeroPoints().get(block) : 0) - stored.dtype().min());
  }

  private void fill(BlockPanels panels, MemorySegment target) {
    // The channels that only fill up the last panel must not hold slow numbers, such as subnormals.
    target.asSlice(target.byteSize() - panels.panelBytes()).fill((byte) 0);
    MemorySegment source = stored.bytes();
    int[] row = new int[(int) (depth() / Integer.BYTES)];
    for (long channel = 0; channel < channels(); channel++) {
      MemorySegment.copy(source, JAVA_INT_UNALIGNED, channel * depth(), row, 0, row.length);
      long panel = channel / panels.width() * panels.panelBytes();
      for (int block = 0; block < panels.blocks(); block++) {
        long start = panel + (long) block * panels.blockBytes();
        long lane = channel % panels.width();
        putParameters(panels, (int) (channel * panels.blocks() + block), target, start, lane);
        putWords(panels, row, block, target, start + panels.wordsOffset() + lane * Integer.BYTES);
      }
    }
  }

  private void putParameters(
      BlockPanels panels, int block, MemorySegment target, long start, long lane) {
    float scale = grid().scales().get(block).floatValue();
    if (panels.scales() == Element.F16) putHalf(target, start + lane * Short.BYTES, scale);
    else target.set(JAVA_FLOAT_UNALIGNED, start + lane * Float.BYTES, scale);
    if (panels.sharedZero().isEmpty())
      putHalf(target, start + panels.zerosOffset() + lane * Short.BYTES, (float) -zero(block));
  }

  private static void putHalf(MemorySegment target, long offset, float value) {
    target.set(JAVA_SHORT_UNALIGNED, offset, Float.floatToFloat16(value));
  }

  /** The row has a signed weight in each byte. Flipping the sign bit makes it unsigned. */
  private static void putWords(
      BlockPanels panels, int[] row, int block, MemorySegment target, long offset) {
    int length = panels.blockSize() / Integer.BYTES;
    for (int at = block * length; at < (block + 1) * length; offset += panels.wordStride()) {
      int word =
          panels.bits() == Byte.SIZE
              ? row[at++] ^ 0x8080_8080
              : ((row[at++] & 0x0f0f_0f0f) | ((row[at++] & 0x0f0f_0f0f) << 4)) ^ 0x8888_8888;
      target.set(JAVA_INT_UNALIGNED, offset, word);
    }
  }
}
