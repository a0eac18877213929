package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Reductions.Reduce;
import java.util.List;

/**
 * Spells out how a layer with weights in blocks rounds its input, for a format that has no such
 * layer. Each row gets 255 steps over a range that includes zero.
 */
public final class InputRounding extends Copier {
  private InputRounding() {}

  /** The same block if it has no such layer. */
  public static Block spelled(Block block) {
    boolean[] found = {false};
    block.walk(each -> found[0] |= each.op() instanceof Hybrid hybrid && hybrid.hasBlocks());
    return found[0] ? new InputRounding().copy(block, block.parameterTypes()) : block;
  }

  @Override
  protected List<Value> emit(Op op, Builder b) {
    if (!(op instanceof Hybrid hybrid
        && hybrid.hasBlocks()
        && hybrid.asymmetric()
        && hybrid.op() instanceof FullyConnected(var x, var filter, var bias)))
      return b.emitAll(op);
    return b.emitAll(new FullyConnected(rounded(b, x), b.emit(new Dequantize(filter)), bias));
  }

  private static Value rounded(Builder b, Value x) {
    List<Integer> row = List.of(x.rank() - 1);
    Value low = b.min(b.reduce(Reduce.Kind.MIN, x, row, true), b.like(x, 0));
    Value high = b.max(b.reduce(Reduce.Kind.MAX, x, row, true), b.like(x, 0));
    Value range = b.sub(high, low);
    Value step = b.select(b.equal(range, 0), b.like(x, 1), b.div(range, b.like(x, 255)));
    Value zero = toByte(b, b.sub(b.like(x, -128), b.div(low, step)));
    Value stored = toByte(b, b.add(zero, b.mul(x, b.div(b.like(x, 1), step))));
    return b.mul(b.sub(stored, zero), step);
  }

  /** Halves round away from zero. */
  private static Value toByte(Builder b, Value x) {
    return b.clamp(b.mul(b.unary(Unary.Kind.SIGN, x), b.floor(b.add(b.abs(x), 0.5))), -128, 127);
  }
}
