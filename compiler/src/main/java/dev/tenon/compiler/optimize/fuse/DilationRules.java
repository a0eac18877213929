package dev.tenon.compiler.optimize.fuse;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Rearrangements.BatchToSpace;
import dev.tenon.core.nn.Rearrangements.SpaceToBatch;
import dev.tenon.core.nn.Shapes.ExpandDims;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.nn.Shapes.Squeeze;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.nn.Window;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Dim;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * TensorFlow writes a dilated convolution as space-to-batch, a plain convolution and
 * batch-to-space. The last is moved up to the convolution, and the three are fused.
 */
final class DilationRules {
  static final List<Rule> RULES =
      List.of(
          Rule.exact("dropCroppedPad", BatchToSpace.class, DilationRules::dropCroppedPad)
              .summary("Batch-to-space drops a pad that it would crop away"),
          Rule.of("fuseDilation", BatchToSpace.class, DilationRules::fuseDilation)
              .summary(
                  "A convolution between space-to-batch and batch-to-space becomes a dilated one"),
          Rule.exact(
                  "raiseOverElementwise", BatchToSpace.class, DilationRules::raiseOverElementwise)
              .summary(
                  "Batch-to-space moves ahead of a clamp, or of arithmetic with a constant for each channel"));

  private DilationRules() {}

  private static @Nullable Value raiseOverElementwise(BatchToSpace op, RewriteSite site) {
    Op.Single producer =
        switch (op.input().producer()) {
          case Clamp clamp -> clamp;
          case Binary binary
              when binary.rhs().isConstant()
                  && binary.rhs().rank() < op.input().rank() - op.block().size()
                  && binary.rhs().shape().fitsInto(binary.lhs().shape()) ->
              binary;
          case null, default -> null;
        };
    if (producer == null || !site.absorbs(op.input())) return null;
    Builder b = site.builder();
    Value x = producer.operands().getFirst();
    Value spatial = b.emit(new BatchToSpace(x, op.amounts(), op.block()));
    return b.emitAll(
            OpSchema.map(producer, operand -> operand == x ? spatial : operand, region -> region))
        .getFirst();
  }

  private static @Nullable Value dropCroppedPad(BatchToSpace op, RewriteSite site) {
    if (!(op.input().producer() instanceof Pad(var x, var amounts, var _))
        || !amounts.isConstant()
        || !op.amounts().isConstant()) return null;
    long[] pads = amounts.tensor().toLongs();
    long[] crops = op.amounts().tensor().toLongs();
    for (int i = 0; i < pads.length; i++) {
      if (i >= 2 && i - 2 < crops.length) {
        crops[i - 2] -= pads[i] * op.block().get(i / 2 - 1);
      } else if (pads[i] != 0) {
        return null;
      }
    }
    if (Arrays.stream(crops).anyMatch(crop -> crop < 0))
      return site.skip("some of the padding stays");
    Builder b = site.builder();
    return b.emit(
        new BatchToSpace(x, b.reshape(b.indices(crops), op.block().size(), 2), op.block()));
  }

  /**
   * On each side the net padding is what space-to-batch and the layer add, less what batch-to-space
   * crops.
   */
  private static @Nullable Value fuseDilation(BatchToSpace op, RewriteSite site) {
    Value result =
        op.input().producer() instanceof Reshapes reshapes ? reshapes.input() : op.input();
    if (!(result.producer() instanceof Windowed layer && layer instanceof Weighted)) return null;
    Value batched =
        layer.input().producer() instanceof Reshapes reshapes ? reshapes.input() : layer.input();
    if (!(batched.producer() instanceof SpaceToBatch(var x, var amounts, var block))) return null;
    if (!block.equals(op.block()) || block.size() > x.rank() - 2)
      return site.skip("the blocks differ, or cover the channels");
    if (Collections.max(layer.window().strides()) > 1)
      return site.skip("the convolution has a stride");
    int unit = unitAxis(batched, layer.input(), op.input(), result);
    if (unit == 0) return site.skip("the reshapes do more than add and remove one axis");
    Window window = layer.explicitWindow();
    List<Integer> dilations = new ArrayList<>(window.dilations());
    List<List<Integer>> sides =
        List.of(new ArrayList<>(window.before()), new ArrayList<>(window.after()));
    long[] excess = new long[2 * block.size()];
    for (int i = 0; i < excess.length; i++) {
      int axis = unit > 0 && i / 2 + 1 >= unit ? i / 2 + 1 : i / 2;
      OptionalLong difference = LinearForm.difference(amounts, op.amounts(), i);
      if (difference.isEmpty())
        return site.skip("the padding less the crop is only known at run time");
      long net = difference.getAsLong() + (long) sides.get(i % 2).get(axis) * block.get(i / 2);
      sides.get(i % 2).set(axis, Limit.narrow(Math.max(net, 0)));
      excess[i] = Math.max(-net, 0);
      dilations.set(axis, Math.multiplyExact(window.dilations().get(axis), block.get(i / 2)));
    }
    if (!Stream.of(batched, layer.input(), result, op.input()).allMatch(site::absorbs))
      return site.skip("a step on the way is used elsewhere");
    Builder b = site.builder();
    Value y =
        b.emit(
            layer.with(
                unit > 0 ? b.expandDims(x, unit) : x,
                new Window(
                    window.strides(),
                    List.copyOf(dilations),
                    List.copyOf(sides.get(0)),
                    List.copyOf(sides.get(1)),
                    false)));
    if (unit > 0) y = b.squeeze(y, unit);
    for (int i = 0; i < excess.length; i += 2) {
      long total = excess[i] + excess[i + 1];
      if (total > 0)
        y =
            b.slice(
                y, i / 2 + 1, b.index(excess[i]), b.sub(b.extent(y, i / 2 + 1), b.index(total)));
    }
    return y;
  }

  /**
   * The spatial axis that a 1-D convolution adds to its input and takes from its result; -1 if
   * there is none, and 0 for any other reshape.
   */
  private static int unitAxis(Value input, Value wideInput, Value result, Value wideResult) {
    if (input == wideInput && result == wideResult) return -1;
    return IntStream.range(1, input.rank())
        .filter(axis -> isUnit(input, wideInput, axis) && isUnit(result, wideResult, axis))
        .findFirst()
        .orElse(0);
  }

  private static boolean isUnit(Value narrow, Value wide, int axis) {
    if (wide.producer() instanceof ExpandDims(var source, int added) && source == narrow)
      return added == axis;
    if (narrow.producer() instanceof Squeeze(var source, var axes) && source == wide)
      return axes.equals(List.of(axis));
    return axis <= narrow.rank()
        && narrow.shape().dynamicAxes() <= 1
        && Arrays.equals(
            narrow.shape().insert(axis, Dim.ONE).partialSizes(), wide.shape().partialSizes());
  }
}
