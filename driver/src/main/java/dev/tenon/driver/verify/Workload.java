package dev.tenon.driver.verify;

import dev.tenon.compiler.raise.Raising;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Attention;
import dev.tenon.core.nn.ControlFlow.While;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import java.util.List;

/**
 * A rough cost of one call of every signature, which decides how a program is checked. It depends
 * on the program alone, so the same model always gets the same check.
 *
 * @param arithmetic elements read and products summed
 */
record Workload(long operations, double arithmetic) {
  private static final int OPEN_SIZE = 8;
  private static final int ITERATIONS = 16;
  private static final double MOST_UNRAISED = 100_000;

  static Workload of(Program program) {
    return new Workload(
        program.bodies().stream().mapToLong(Block::size).sum(),
        program.bodies().stream().mapToDouble(Workload::arithmetic).sum());
  }

  /**
   * StableHLO has only reference kernels, so all but a small program is run as it is raised, and
   * needs a {@link RaisingCheck} too.
   */
  static Program affordable(Program program) {
    if (!Raising.isNeeded(program)) return program;
    Program raised = Raising.apply(program);
    return of(raised).arithmetic > MOST_UNRAISED ? raised : program;
  }

  private static double arithmetic(Block block) {
    double total = 0;
    for (Operation operation : block.operations()) {
      for (Value operand : operation.operands()) total += count(operand.shape());
      for (Block region : operation.regions())
        total += arithmetic(region) * (operation.op() instanceof While ? ITERATIONS : 1);
      Op op = operation.op().unwrapped();
      double terms =
          switch (op) {
            case Weighted layer ->
                count(layer.filter().shape().without(List.of(layer.filterOutputAxis())));
            case MatMul product -> count(Shape.of(product.depth()));
            case Attention attention -> 2 * count(Shape.of(attention.key().dim(-2)));
            default -> 1;
          };
      for (Value result : operation.results()) total += terms * count(result.shape());
    }
    return total;
  }

  private static double count(Shape shape) {
    double count = 1;
    for (Dim dim : shape.dims()) count *= dim.isStatic() ? (double) dim.size() : OPEN_SIZE;
    return count;
  }

  /** Whether calls cost next to nothing. */
  boolean isTiny() {
    return arithmetic + 200 * (double) operations < 50_000;
  }

  /** Whether generating kernels, which has a cost for each op too, is quicker than evaluating. */
  boolean needsEngine() {
    return arithmetic > 500_000 + 500 * (double) operations;
  }

  /** Rounding errors add up with the root of the number of ops. */
  double accumulation() {
    return Math.clamp(Math.sqrt((double) operations) / 6, 1, 4);
  }
}
