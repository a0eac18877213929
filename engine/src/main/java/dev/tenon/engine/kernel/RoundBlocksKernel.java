package dev.tenon.engine.kernel;

import dev.tenon.core.nn.Integers.RoundBlocks;
import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Operand.Constant;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Word;
import java.util.List;

/**
 * Rounds blocks of floats to bytes for {@link BlockGemmKernel}. The output is a sequence of chunks,
 * each of which has its bytes and then two floats: what a step stands for, and the sum of the
 * bytes. The sum is NaN if a number is not finite. The arguments are the input, the output and the
 * number of blocks.
 *
 * @param blockSize a multiple of {@link #LEAST_CHUNK}
 */
public record RoundBlocksKernel(int blockSize) implements KernelSpec {
  /** The lanes of the widest vector. */
  public static final int LEAST_CHUNK = 16;

  private static final Register X = new Register(0);
  private static final Register RANGE = new Register(1);
  private static final Register INVERSE = new Register(2);
  private static final Register SUM = new Register(3);

  /** The products of 32 nibbles and bytes can be summed in the 16-bit halves of a lane. */
  int chunk() {
    return blockSize % (2 * LEAST_CHUNK) == 0 ? 2 * LEAST_CHUNK : LEAST_CHUNK;
  }

  int chunkBytes() {
    return chunk() + 2 * Float.BYTES;
  }

  public int blockBytes() {
    return blockSize / chunk() * chunkBytes();
  }

  @Override
  public void emit(Emitter e) {
    Word input = e.argument();
    Word output = e.argument();
    Word blocks = e.argument();
    Word from = e.pointer(input);
    Word to = e.pointer(output);
    e.repeat(
        blocks,
        () -> {
          e.scope(() -> measure(e, e.pointer(from)));
          e.move(INVERSE, Constant.of(RoundBlocks.STEPS));
          e.apply(Lanewise.DIV, INVERSE, INVERSE, RANGE);
          e.apply(Lanewise.DIV, RANGE, RANGE, Constant.of(RoundBlocks.STEPS));
          e.repeat(blockSize / chunk(), () -> round(e, from, to));
        });
  }

  private void measure(Emitter e, Word from) {
    e.move(RANGE, Constant.of(RoundBlocks.LEAST_RANGE));
    e.repeat(
        blockSize / chunk(),
        () -> {
          for (long at = 0; at < chunk(); at += e.lanes()) {
            e.load(X, from.at(at * Float.BYTES), Element.F32);
            e.apply(Lanewise.AND, X, X, new Constant(List.of(Integer.MAX_VALUE)));
            e.apply(Lanewise.MAX, RANGE, X, RANGE);
          }
          e.add(from, (long) chunk() * Float.BYTES);
        });
    acrossLanes(e, Lanewise.MAX, RANGE);
  }

  private void round(Emitter e, Word from, Word to) {
    e.move(SUM, Constant.of(0));
    for (long at = 0; at < chunk(); at += e.lanes()) {
      e.apply(Lanewise.MUL, X, INVERSE, from.at(at * Float.BYTES));
      e.apply(Lanewise.ROUND, X, X, X);
      e.apply(Lanewise.ADD, SUM, SUM, X);
      e.store(to.at(at), X, Element.I8, e.lanes());
    }
    acrossLanes(e, Lanewise.ADD, SUM);
    e.move(X, RANGE);
    e.store(to.at(chunk()), X, Element.F32, 1);
    e.store(to.at((long) chunk() + Float.BYTES), SUM, Element.F32, 1);
    e.add(from, (long) chunk() * Float.BYTES);
    e.add(to, chunkBytes());
  }

  private static void acrossLanes(Emitter e, Lanewise op, Register total) {
    for (int distance = e.lanes() / 2; distance > 0; distance /= 2) {
      e.swapLanes(X, total, distance);
      e.apply(op, total, total, X);
    }
  }
}
