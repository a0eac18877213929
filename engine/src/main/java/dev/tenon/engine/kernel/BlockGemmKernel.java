package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Word;
import java.util.List;

/**
 * Multiplies any number of rows by panels of packed weights, which are unpacked in registers. The
 * arguments are the left matrix, the first panel, the numbers of rows and of panels, and those of
 * the epilogue, whose axes are row and column.
 *
 * @param onBytes whether the left matrix is what {@link RoundBlocksKernel} writes, or dense floats
 * @param columns how many channels of each panel are stored
 */
public record BlockGemmKernel(BlockPanels right, boolean onBytes, int columns, Epilogue epilogue)
    implements KernelSpec {
  private static final int MOST_ROWS = 8;

  /** Only nibbles are sure not to saturate sums of 16 bits, and can be read as signed bytes. */
  public static boolean multipliesBytes(Machine machine, int bits, int blockSize) {
    return blockSize % RoundBlocksKernel.LEAST_CHUNK == 0
        && (machine.dot() == Machine.Dot.BYTES
            || (machine.dot() != Machine.Dot.NONE && bits < Byte.SIZE));
  }

  /** The height of the largest tile. */
  public static int tileRows(Machine machine, boolean onBytes) {
    int spare = onBytes ? BlockPanels.VECTORS + 2 : 2 * BlockPanels.VECTORS + 1;
    return Math.min(MOST_ROWS, (machine.registers() - spare) / BlockPanels.VECTORS);
  }

  RoundBlocksKernel rounding() {
    return new RoundBlocksKernel(right.blockSize());
  }

  public long rowBytes() {
    return (long) right.blocks()
        * (onBytes ? rounding().blockBytes() : (long) right.blockSize() * Float.BYTES);
  }

  /** Where a tile is, and where its operands start. */
  record Place(Word left, Word right, Word row, Word panel, List<Word> epilogue) {}

  @Override
  public void emit(Emitter e) {
    Word left = e.argument();
    Word firstPanel = e.argument();
    Word rows = e.argument();
    Word panels = e.argument();
    List<Word> tensors = epilogue.arguments(e);
    List<Integer> heights = OpenTiling.halving(tileRows(e.machine(), onBytes));
    e.loop(
        panels,
        panel -> {
          Word row = OpenTiling.constant(e, 0);
          Word rest = OpenTiling.copy(e, rows);
          Place place = new Place(left, firstPanel, row, panel, tensors);
          for (int height : heights) {
            e.whileAtLeast(
                rest,
                height,
                () -> {
                  new BlockMicrokernel(e, this, place, height).emit();
                  e.add(row, height);
                  e.add(rest, -height);
                });
          }
        });
  }
}
