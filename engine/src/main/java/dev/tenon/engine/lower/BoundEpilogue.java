package dev.tenon.engine.lower;

import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.formula.Formula;
import dev.tenon.engine.formula.Terms;
import dev.tenon.engine.kernel.Access;
import dev.tenon.engine.kernel.Epilogue;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/**
 * An epilogue with the tensors that it will run on.
 *
 * @param views the formula's leaves and then the output, all of the same sizes
 */
record BoundEpilogue(Formula formula, List<View> views) {
  /** Stores the kernel's total as it is. */
  static BoundEpilogue plain(View output) {
    Terms terms = new Terms();
    return new BoundEpilogue(terms.finish(terms.total()), List.of(output));
  }

  View output() {
    return views.getLast();
  }

  long size(int axis) {
    return output().size(axis);
  }

  BoundEpilogue map(UnaryOperator<View> change) {
    List<View> changed = new ArrayList<>(views.size());
    for (View view : views) changed.add(change.apply(view));
    return new BoundEpilogue(formula, changed);
  }

  BoundEpilogue slice(int axis, long first, long length) {
    return map(view -> view.slice(axis, first, length));
  }

  BoundEpilogue pick(int axis, long at) {
    return map(view -> view.pick(axis, at));
  }

  BoundEpilogue into(View output) {
    List<View> changed = new ArrayList<>(views);
    changed.set(views.size() - 1, output);
    return new BoundEpilogue(formula, changed);
  }

  /** A call to a kernel whose last arguments are these tensors. */
  KernelCall call(Function<Epilogue, KernelSpec> kernel, KernelCall.Argument... own) {
    List<KernelCall.Argument> arguments = new ArrayList<>(Arrays.asList(own));
    List<Access> accesses = new ArrayList<>(views.size());
    for (View view : views) {
      arguments.add(KernelCall.Argument.of(view));
      accesses.add(access(view));
    }
    return new KernelCall(kernel.apply(new Epilogue(formula, accesses)), arguments);
  }

  /** The strides of axes of size 1 are dropped, so that more kernels turn out equal. */
  static Access access(View view) {
    if (!view.hasAdjacentLanes() && view.stride(-1) != 0)
      throw new IllegalArgumentException("the lanes are not adjacent");
    Long[] strides = new Long[view.rank()];
    for (int axis = 0; axis < strides.length; axis++)
      strides[axis] = view.size(axis) == 1 ? 0 : view.stride(axis);
    return new Access(view.encoding().element(), List.of(strides));
  }
}
