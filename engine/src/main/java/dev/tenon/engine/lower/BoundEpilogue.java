package dev.tenon.engine.lower;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.formula.Formula;
import dev.tenon.engine.formula.Terms;
import dev.tenon.engine.kernel.Access;
import dev.tenon.engine.kernel.Amount;
import dev.tenon.engine.kernel.Epilogue;
import dev.tenon.engine.memory.Size;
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

  /** With the same extents and strides, but starting at a later row and column. */
  BoundEpilogue from(long row, long column) {
    if (row == 0 && column == 0) return this;
    return map(
        view ->
            view.slice(0, Size.of(row), view.extent(0), 1)
                .slice(1, Size.of(column), view.extent(1), 1));
  }

  boolean isOpen() {
    for (View view : views) {
      if (view.isOpen()) return true;
    }
    return false;
  }

  BoundEpilogue into(View output) {
    List<View> changed = new ArrayList<>(views);
    changed.set(views.size() - 1, output);
    return new BoundEpilogue(formula, changed);
  }

  /** A call to a kernel whose last arguments are these tensors. */
  KernelCall call(Function<Epilogue, KernelSpec> kernel, KernelCall.Argument... own) {
    return call(kernel, Arrays.asList(own));
  }

  KernelCall call(Function<Epilogue, KernelSpec> kernel, List<KernelCall.Argument> own) {
    List<KernelCall.Argument> arguments = new ArrayList<>(own);
    addArguments(new long[0], 0, arguments);
    return KernelCall.of(kernel.apply(epilogue()), arguments);
  }

  /** As a kernel's spec has it. */
  Epilogue epilogue() {
    List<Access> accesses = new ArrayList<>(views.size());
    for (View view : views) accesses.add(openAccess(view));
    return new Epilogue(formula, accesses);
  }

  /**
   * Adds the arguments that the epilogue takes, for a call that starts at a position.
   *
   * @param firstAxis the first axis that the kernel has. The position picks along those before it
   */
  void addArguments(long[] position, int firstAxis, List<KernelCall.Argument> arguments) {
    for (View view : views) arguments.add(KernelCall.Argument.of(view, position));
    for (View view : views) {
      for (int axis = firstAxis; axis < view.rank(); axis++) {
        if (view.pitch(axis).isOpen() && !view.extent(axis).is(1))
          arguments.add(KernelCall.Argument.of(view.stride(axis)));
      }
    }
  }

  /** For a kernel's own input, whose strides are all in its code. */
  static Access access(View view) {
    Access access = openAccess(view);
    if (access.strides().contains(Amount.OPEN))
      throw Code.UNSUPPORTED_OP.refuse("this kernel needs fixed strides");
    return access;
  }

  /** The strides of axes of size 1 are dropped, so that more kernels turn out equal. */
  private static Access openAccess(View view) {
    if (!view.hasAdjacentLanes() && !view.repeatsAlongLanes())
      throw new IllegalArgumentException("the lanes are not adjacent");
    Long[] strides = new Long[view.rank()];
    for (int axis = 0; axis < strides.length; axis++)
      strides[axis] = view.extent(axis).is(1) ? 0 : specified(view.pitch(axis));
    return new Access(view.encoding().element(), List.of(strides));
  }

  /** A size as a kernel's spec has it. */
  static long specified(Size size) {
    return size.isOpen() ? Amount.OPEN : size.get();
  }
}
