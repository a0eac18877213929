package dev.tenon.compiler.optimize.simplify;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.build.DimTracking;
import dev.tenon.core.build.Sizes;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.Assertion;
import dev.tenon.core.tensor.Dim;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * Exporters compute each shape anew, from whichever tensor is at hand. Where the builder knows such
 * a shape as expressions of the inputs' sizes, this computes it from those. Equal shapes are then
 * computed once, and no tensor is kept apart from its neighbours only to be measured.
 */
public final class ShapeArithmetic extends Copier {
  private final Sizes sizes;

  /** An assertion that two inputs have one size must go on reading the size of each. */
  private final Set<Value> asserted = new HashSet<>();

  private ShapeArithmetic(Block block, Sizes sizes) {
    this.sizes = sizes;
    for (Operation operation : block.operations().reversed()) {
      if (operation.op() instanceof Assertion
          || operation.results().stream().anyMatch(asserted::contains))
        operation.operands().stream()
            .filter(x -> DimTracking.isTracked(x.type()))
            .forEach(asserted::add);
    }
  }

  /** Gives the same block unless that leaves fewer operations. */
  public static Block simplify(Block block) {
    if (block.parameters().stream().allMatch(parameter -> parameter.shape().isStatic()))
      return block;
    Builder b = new Builder();
    List<Value> parameters = b.parameters(block.parameterTypes());
    Block rebuilt =
        b.finish(new ShapeArithmetic(block, new Sizes(parameters)).inline(block, b, parameters));
    return rebuilt.size() < block.size() ? rebuilt : block;
  }

  @Override
  public void copy(Operation operation, Builder b) {
    super.copy(operation, b);
    for (Value result : operation.results()) {
      if (!asserted.contains(result)) bind(List.of(result), List.of(recomputed(copyOf(result), b)));
    }
  }

  private Value recomputed(Value x, Builder b) {
    if (x.isConstant() || !x.dtype().isInteger() || !DimTracking.isTracked(x.type())) return x;
    List<Dim> dims = x.contents();
    if (dims.isEmpty() || !dims.stream().allMatch(sizes::canCompute)) return x;
    Value narrow = x.rank() == 0 ? sizes.scalar(dims.getFirst(), b) : sizes.vector(dims, b);
    return b.cast(x.rank() > 1 ? b.reshape(narrow, x.shape().sizes()) : narrow, x.dtype());
  }
}
