package dev.tenon.core.build;

import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Signals.ComplexPart;
import dev.tenon.core.nn.Signals.MakeComplex;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.Tolerance;
import java.util.List;
import java.util.Optional;

/** Questions about the regions that StableHLO applies to single elements, once they are in nn. */
public final class ScalarRegions {
  private ScalarRegions() {}

  /** Whether the region does the same to every element when it is inlined on whole tensors. */
  public static boolean isElementwise(Block region) {
    return region.captures().stream().allMatch(value -> value.rank() == 0)
        && region.operations().stream()
            .allMatch(
                each ->
                    each.results().stream().allMatch(result -> result.rank() == 0)
                        && each.operands().stream().allMatch(operand -> operand.rank() == 0)
                        && switch (each.op()) {
                          case Op.Elementwise _, Bitcast _, ComplexPart _, MakeComplex _ -> true;
                          default -> false;
                        });
  }

  /** Applies such a region to tensors of one shape. */
  public static List<Value> apply(Builder b, Block region, List<Value> tensors) {
    Location outside = b.location();
    List<Value> results = new Copier().inline(region, b, tensors);
    b.at(outside);
    Value model = tensors.getFirst();
    return results.stream()
        .map(
            result ->
                result.rank() == model.rank() ? result : b.broadcastTo(result, b.shapeOf(model)))
        .toList();
  }

  /** The function, if the region does no more than apply one to its two parameters. */
  public static Optional<Binary.Kind> function(Block region) {
    List<Value> parameters = region.parameters();
    return region.results().size() == 1
            && region.results().getFirst().producer() instanceof Binary op
            && (op.operands().equals(parameters)
                || (op.kind().commutes() && op.operands().equals(parameters.reversed())))
        ? Optional.of(op.kind())
        : Optional.empty();
  }

  /**
   * Whether a reduction that starts from this value is the same as one that starts from nothing.
   */
  public static boolean isIdentity(Value initial, Reduce.Kind kind) {
    return initial.isConstant()
        && Tolerance.EXACT
            .mismatch(initial.tensor(), Tensor.scalar(initial.dtype(), kind.identity()))
            .isEmpty();
  }
}
