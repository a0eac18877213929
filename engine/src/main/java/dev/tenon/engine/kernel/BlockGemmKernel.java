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
  private static final int LINE = 64;

  /** The processor's own prefetcher stops at the end of each page. */
  private static final int PREFETCH_DISTANCE = 4096;

  /** Only nibbles are sure not to saturate sums of 16 bits. */
  public static boolean multipliesBytes(Machine machine, int bits, int blockSize) {
    return blockSize % RoundBlocksKernel.LEAST_CHUNK == 0
        && (machine.dot().compareTo(Machine.Dot.BYTES) >= 0
            || (machine.dot() != Machine.Dot.NONE && bits < Byte.SIZE));
  }

  private static boolean isSigned(Machine machine, boolean onBytes) {
    return onBytes && machine.dot() == Machine.Dot.SIGNED_BYTES;
  }

  /** The height of the largest tile. */
  public static int tileRows(Machine machine, boolean onBytes) {
    if (isSigned(machine, onBytes)) return SignedBlockMicrokernel.MOST_ROWS;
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
  record Place(Word left, Word right, Word row, Word panel, List<Word> epilogue) {
    Word firstRow(Emitter e, BlockGemmKernel kernel) {
      Word pointer = e.pointer(left);
      e.add(pointer, row, kernel.rowBytes());
      return pointer;
    }

    Word firstBlock(Emitter e, BlockGemmKernel kernel) {
      Word pointer = e.pointer(right);
      e.add(pointer, panel, kernel.right.panelBytes());
      return pointer;
    }

    Cursor cursor(Emitter e, BlockGemmKernel kernel) {
      return new Cursor(e, kernel.epilogue, epilogue)
          .move(0, row, 1)
          .move(1, panel, kernel.right.width());
    }
  }

  /** A tile of few rows would otherwise wait for its weights. */
  void prefetch(Emitter e, Word block, int rows) {
    if (rows == tileRows(e.machine(), onBytes)) return;
    for (long at = 0; at < right.blockBytes(); at += LINE)
      e.prefetch(block.at(PREFETCH_DISTANCE + at));
  }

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
                  if (isSigned(e.machine(), onBytes))
                    new SignedBlockMicrokernel(e, this, place, height).emit();
                  else new BlockMicrokernel(e, this, place, height).emit();
                  e.add(row, height);
                  e.add(rest, -height);
                });
          }
        });
  }
}
