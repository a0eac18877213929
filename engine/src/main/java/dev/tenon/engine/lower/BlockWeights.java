package dev.tenon.engine.lower;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;
import static java.util.Objects.requireNonNull;

import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Nibbles;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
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
    Tensor scales = grid().scaleTensor(stored.shape());
    Tensor zeros =
        heedsZeros
            ? grid().zeroPointTensor(stored.type())
            : Tensor.zeros(new TensorType(stored.dtype(), scales.shape()));
    double first = zeros.getDouble(0);
    BlockPanels panels =
        new BlockPanels(
            bits(),
            blockSize(),
            (int) (depth() / blockSize()),
            BlockPanels.widthOn(builder.machine()),
            areHalves(scales.bytes()) ? Element.F16 : Element.F32,
            zeros.allMatch(zero -> zero == first)
                ? OptionalInt.of(unsigned(zeros, 0))
                : OptionalInt.empty());
    long bytes = Math.ceilDiv(channels(), panels.width()) * panels.panelBytes();
    return new Packed(
        panels,
        builder.constant(
            List.of(stored, panels), bytes, target -> fill(panels, scales.bytes(), zeros, target)));
  }

  private static boolean areHalves(MemorySegment scales) {
    float[] piece = new float[1024];
    for (long at = 0; at < scales.byteSize(); at += (long) piece.length * Float.BYTES) {
      int length = (int) Math.min(piece.length, (scales.byteSize() - at) / Float.BYTES);
      MemorySegment.copy(scales, JAVA_FLOAT_UNALIGNED, at, piece, 0, length);
      for (int i = 0; i < length; i++) {
        if (Float.float16ToFloat(Float.floatToFloat16(piece[i])) != piece[i]) return false;
      }
    }
    return true;
  }

  /** The unsigned weight that stands for 0 in a block. */
  private static int unsigned(Tensor zeros, long block) {
    return (int) (zeros.getLong(block) - zeros.dtype().min());
  }

  private void fill(BlockPanels panels, MemorySegment scales, Tensor zeros, MemorySegment target) {
    // The channels that only fill up the last panel must not hold slow numbers, such as subnormals.
    target.asSlice(target.byteSize() - panels.panelBytes()).fill((byte) 0);
    Nibbles nibbles = bits() == Byte.SIZE ? null : Nibbles.of(stored);
    MemorySegment source = nibbles == null ? stored.bytes() : nibbles.packed().bytes();
    // Flipping the sign bit makes a weight unsigned, unless the file has done so.
    int signs = nibbles == null ? 0x8080_8080 : nibbles.flipped() ? 0 : 0x8888_8888;
    int[] row = new int[(int) (depth() / panels.perWord())];
    float[] rowScales = new float[panels.blocks()];
    int length = row.length / panels.blocks();
    for (long channel = 0; channel < channels(); channel++) {
      long first = channel * panels.blocks();
      MemorySegment.copy(
          source, JAVA_INT_UNALIGNED, channel * row.length * Integer.BYTES, row, 0, row.length);
      MemorySegment.copy(
          scales, JAVA_FLOAT_UNALIGNED, first * Float.BYTES, rowScales, 0, rowScales.length);
      for (int i = 0; i < row.length; i++)
        row[i] = (nibbles == null ? row[i] : interleaved(row[i])) ^ signs;
      long lane = channel % panels.width();
      long start = channel / panels.width() * panels.panelBytes();
      for (int block = 0; block < rowScales.length; block++, start += panels.blockBytes()) {
        if (panels.scales() == Element.F16)
          putHalf(target, start + lane * Short.BYTES, rowScales[block]);
        else target.set(JAVA_FLOAT_UNALIGNED, start + lane * Float.BYTES, rowScales[block]);
        if (panels.sharedZero().isEmpty())
          putHalf(
              target,
              start + panels.zerosOffset() + lane * Short.BYTES,
              (float) -unsigned(zeros, first + block));
        long word = start + panels.wordsOffset() + lane * Integer.BYTES;
        for (int i = 0; i < length; i++, word += panels.wordStride())
          target.set(JAVA_INT_UNALIGNED, word, row[block * length + i]);
      }
    }
  }

  private static void putHalf(MemorySegment target, long offset, float value) {
    target.set(JAVA_SHORT_UNALIGNED, offset, Float.floatToFloat16(value));
  }

  /**
   * Moves the first four of eight nibbles to the low halves of the bytes, and the rest to the high.
   */
  private static int interleaved(int word) {
    int bytes = (word & 0xff00_00ff) | (word & 0xff00) << 8 | (word >> 8 & 0xff00);
    return (bytes & 0xf00f_f00f) | (bytes & 0x00f0_00f0) << 4 | (bytes >> 4 & 0x00f0_00f0);
  }
}
