package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.calibrate.Distribution;
import dev.tenon.compiler.quantize.calibrate.Histogram.Bin;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.tensor.DType;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * Finds the norms whose variance does not fit 8 bits. It is a square, so rows that differ tenfold
 * would leave the quiet ones two levels; their few ops are then computed in 16 bits.
 */
final class Variances {
  /** The share of rows that may have a variance below the least level that is exact enough. */
  private static final double QUIET_SHARE = 0.01;

  private static final double LEAST_LEVEL = 16;

  private Variances() {}

  /** The operations from each such square to its reciprocal root. */
  static Set<Operation> needingWidth(Evidence evidence, Target target) {
    Set<Operation> wide = new HashSet<>();
    for (Operation root : evidence.flow().operations()) {
      if (!(root.op() instanceof Unary(var kind, var variance) && kind == Unary.Kind.RSQRT)
          || target.kernel(root.op(), DType.I16).isEmpty()
          || evidence.seen(variance).filter(Variances::isSpread).isEmpty()) continue;
      wide.add(root);
      for (Operation step = variance.operation();
          step != null
              && isPart(step, evidence.flow())
              && target.kernel(step.op(), DType.I16).isPresent();
          step = step.operands().getFirst().operation()) {
        wide.add(step);
        if (step.op() instanceof Binary binary && binary.lhs() == binary.rhs()) break;
      }
    }
    return wide;
  }

  private static boolean isSpread(Distribution variances) {
    double quiet = variances.max() * LEAST_LEVEL / 255;
    List<Bin> bins = variances.bins();
    return bins.stream().filter(bin -> bin.value() < quiet).mapToDouble(Bin::count).sum()
        > QUIET_SHARE * bins.stream().mapToDouble(Bin::count).sum();
  }

  private static boolean isPart(Operation step, Dataflow flow) {
    boolean fits =
        switch (step.op()) {
          case Reduce _, Reshapes _ -> true;
          case Binary binary ->
              binary.lhs() == binary.rhs()
                  || (binary.rhs().isConstant() && binary.rhs().rank() == 0);
          default -> false;
        };
    return fits && flow.soleUser(step.result()).isPresent();
  }
}
