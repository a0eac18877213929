package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Word;
import dev.tenon.engine.formula.Formula;
import java.util.ArrayList;
import java.util.List;

/**
 * How every kernel ends: a formula over its total and some tensors, stored into one more.
 *
 * @param tensors the formula's leaves and then the output, which are the kernel's last arguments
 *     but for their open strides, which follow in the same order
 */
public record Epilogue(Formula formula, List<Access> tensors) {
  /** Each takes a pointer. */
  public static final int MOST_TENSORS = Emitter.POINTERS - 2;

  List<Word> arguments(Emitter e) {
    List<Word> arguments = new ArrayList<>();
    for (int i = 0; i < tensors.size(); i++) arguments.add(e.argument());
    for (Access tensor : tensors) {
      for (long stride : tensor.strides()) {
        if (stride == Amount.OPEN) arguments.add(e.argument());
      }
    }
    return arguments;
  }

  boolean isOpenAlong(int axis) {
    return tensors.stream().anyMatch(tensor -> tensor.stride(axis) == Amount.OPEN);
  }
}
