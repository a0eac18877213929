package dev.tenon.engine.run;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.decompose.RecurrentDecompositions;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.Assertion;
import dev.tenon.core.nn.Detections;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.lower.ByteLayers;
import dev.tenon.engine.lower.HalfFloats;
import dev.tenon.engine.lower.Planner;
import dev.tenon.engine.lower.WindowForms;
import java.util.List;

/** Copies operations for the shapes of actual tensors, which folds away the shape arithmetic. */
class Specializer extends Copier {
  /** Stored weights of more elements than this stay compact. */
  private static final long SMALL = 4096;

  private final Builder builder = new Builder();
  private final Int16InFloats wide = new Int16InFloats();

  /** Makes a parameter for an input. If its elements may be relied on, they take its place. */
  void assume(Value input, Tensor tensor, boolean elementsToo) {
    Value parameter = builder.parameter(input.type().with(tensor.shape()));
    bind(List.of(input), List.of(elementsToo ? Value.of(tensor) : parameter));
  }

  /** Makes a parameter for an input, with a shape that may have open sizes. */
  void assume(Value input, Shape shape) {
    bind(List.of(input), List.of(builder.parameter(input.type().with(shape))));
  }

  List<Value> add(Operation operation) {
    copy(operation, builder);
    return operation.results().stream().map(this::copyOf).toList();
  }

  /** Whether ops go into the block itself, and not into one of its regions. */
  final boolean isOutermost(Builder b) {
    return b == builder;
  }

  Block finish(List<Value> results) {
    return builder.finish(results.stream().map(this::copyOf).toList());
  }

  /** A custom operator that is known runs as what it means. */
  @Override
  public void copy(Operation operation, Builder b) {
    if (operation.op() instanceof Detections.KnownCustom custom)
      bind(operation.results(), inline(custom.meaning(), b, List.of()));
    else super.copy(operation, b);
  }

  @Override
  protected List<Value> emit(Op op, Builder b) {
    // What follows a failed assertion on sizes may be invalid, and its error would hide this one.
    if (b == builder
        && op instanceof Assertion assertion
        && op.operands().stream().allMatch(Value::isConstant)
        && !assertion.isProven()) throw assertion.failure().at(b.location());
    List<Value> unfused = RecurrentDecompositions.expand(op, b);
    if (!unfused.isEmpty()) return unfused;
    Value widened = HalfFloats.widen(op, b);
    if (widened != null) return List.of(widened);
    Value onBytes = op instanceof Weighted layer ? ByteLayers.of(layer, b) : null;
    if (onBytes != null) return List.of(onBytes);
    Value respelled = op instanceof Windowed sliding ? WindowForms.of(sliding, b) : null;
    if (respelled != null) return List.of(respelled);
    Value inFloats = wide.emit(op, b);
    if (inFloats != null) return List.of(inFloats);
    if (op instanceof MatMul product
        && product.rhs().isConstant()
        && product.rhs().dtype() == DType.F32
        && product.rhs().rank() == 2
        && product.rhs().shape().count() > Planner.MOST_ELEMENTS)
      return List.of(asLayer(product, b));
    return op instanceof Dequantize(Value stored)
            && stored.isConstant()
            && stored.shape().count() <= SMALL
            && stored.rank() < 2
        ? List.of(Value.of(Evaluator.fold(op).getFirst()))
        : super.emit(op, b);
  }

  /**
   * Only a layer's weights are packed in panels, and so may be too many for a kernel to address.
   */
  static Value asLayer(MatMul op, Builder b) {
    int last = op.lhs().rank() - 1;
    Value x = op.transposeLhs() ? b.moveAxis(op.lhs(), last, last - 1) : op.lhs();
    Value filter = op.transposeRhs() ? op.rhs() : b.moveAxis(op.rhs(), 1, 0);
    return b.emit(new FullyConnected(x, filter, b.zeros(filter.dtype(), Shape.of(filter.dim(0)))));
  }
}
