package dev.tenon.compiler.optimize.simplify;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.build.DimTracking;
import dev.tenon.core.build.Sizes;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Dim;
import java.util.List;

/**
 * Exporters compute each shape anew, from whichever tensor is at hand. Where the builder knows such
 * a shape as expressions of the inputs' sizes, this computes it from those. Equal shapes are then
 * computed once, and no tensor is kept apart from its neighbours only to be measured.
 */
public final class ShapeArithmetic extends Copier {
  private final Sizes sizes;

  private ShapeArithmetic(Sizes sizes) {
    this.sizes = sizes;
  }

  /** Gives the same block unless that leaves fewer operations. */
  public static Block simplify(Block block) {
    if (block.parameters().stream().allMatch(parameter -> parameter.shape().isStatic()))
      return block;
    Builder b = new Builder();
    List<Value> parameters = b.parameters(block.parameterTypes());
    Block rebuilt =
        b.finish(new ShapeArithmetic(new Sizes(parameters)).inline(block, b, parameters));
    return rebuilt.size() < block.size() ? rebuilt : block;
  }

  @Override
  protected List<Value> emit(Op op, Builder b) {
    return b.emitAll(op).stream().map(result -> recomputed(result, b)).toList();
  }

  private Value recomputed(Value x, Builder b) {
    if (x.isConstant() || !x.dtype().isInteger() || !DimTracking.isTracked(x.type())) return x;
    List<Dim> dims = x.contents();
    if (dims.isEmpty() || !dims.stream().allMatch(sizes::canCompute)) return x;
    Value narrow = x.rank() == 0 ? sizes.scalar(dims.getFirst(), b) : sizes.vector(dims, b);
    return b.cast(x.rank() > 1 ? b.reshape(narrow, x.shape().sizes()) : narrow, x.dtype());
  }
}
