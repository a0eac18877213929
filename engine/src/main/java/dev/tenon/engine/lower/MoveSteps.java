package dev.tenon.engine.lower;

import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Images.DepthToSpace;
import dev.tenon.core.nn.Images.SpaceToDepth;
import dev.tenon.core.nn.Integers;
import dev.tenon.core.nn.Layout;
import dev.tenon.core.nn.Layout.BroadcastTo;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Layout.Split;
import dev.tenon.core.nn.Layout.Tile;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Layout.Unpack;
import dev.tenon.core.nn.Rearrangements.Dilate;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Shapes.ExpandDims;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.nn.Shapes.Squeeze;
import dev.tenon.core.tensor.DType;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.formula.Term;
import dev.tenon.engine.formula.Terms;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** The ops that only move elements. Most become another view, and cost nothing. */
final class MoveSteps {
  private MoveSteps() {}

  @Plans(openSizes = true)
  static boolean reshape(Reshape op, PlanSite site) {
    return ValueStorage.followsFromSizes(op.shape()) && reshaped(site.view(op.input()), site);
  }

  @Plans(openSizes = true)
  static boolean expandDims(ExpandDims op, PlanSite site) {
    return reshaped(site.view(op.input()), site);
  }

  @Plans(openSizes = true)
  static boolean squeeze(Squeeze op, PlanSite site) {
    return reshaped(site.view(op.input()), site);
  }

  @Plans(openSizes = true)
  static boolean reinterpret(Integers.Reinterpret op, PlanSite site) {
    return ValueStorage.followsFromSizes(op.shape())
        && ValueStorage.fits(op.input())
        && reshaped(
            site.storage
                .view(op.input(), Encoding.of(op.input().type()))
                .with(Encoding.of(site.result().type())),
            site);
  }

  static boolean reshaped(View view, PlanSite site) {
    View same = view.reshape(site.extents());
    return site.is(same != null ? same : site.copies.dense(view).as(site.extents()));
  }

  @Plans(openSizes = true)
  static boolean transpose(Transpose op, PlanSite site) {
    return site.is(site.view(op.input()).permute(op.permutation()));
  }

  @Plans(openSizes = true)
  static boolean broadcastTo(BroadcastTo op, PlanSite site) {
    return ValueStorage.followsFromSizes(op.shape())
        && site.is(site.view(op.input()).broadcastTo(site.extents()));
  }

  @Plans(openSizes = true)
  static boolean tile(Tile op, PlanSite site) {
    if (!ValueStorage.followsFromSizes(op.multiples())) return false;
    View view = site.view(op.input());
    for (int axis = view.rank() - 1; axis >= 0; axis--)
      view = view.insert(axis, site.contents(op.multiples()).get(axis), 0);
    return reshaped(view, site);
  }

  @Plans(openSizes = true)
  static boolean reverse(Reverse op, PlanSite site) {
    View view = site.view(op.input());
    for (int axis : op.axes())
      view = view.slice(axis, view.extent(axis).plus(-1), view.extent(axis), -1);
    return site.is(view);
  }

  @Plans
  static boolean dilate(Dilate op, PlanSite site) {
    if (!Objects.equals(op.fill().type().quantization(), op.input().type().quantization()))
      return false;
    View input = site.view(op.input());
    View result = site.outputs.of(site.result());
    View spread = result;
    for (int axis = 0; axis < input.rank(); axis++)
      spread = spread.slice(axis, 0, input.size(axis), op.steps().get(axis));
    View fill = site.view(op.fill()).broadcastTo(site.sizes());
    site.copies.add("pad", result.bytes(), site.copies.tasks(fill, result));
    site.copies.add("pad", 2 * input.bytes(), site.copies.tasks(input, spread));
    return site.is(result);
  }

  @Plans
  static boolean depthToSpace(DepthToSpace op, PlanSite site) {
    long[] x = op.input().shape().sizes();
    return reshaped(
        site.view(op.input()).as(x[0], x[1], x[2], op.block(), x[3] / op.block()).swap(2, 3), site);
  }

  @Plans
  static boolean spaceToDepth(SpaceToDepth op, PlanSite site) {
    long[] y = site.sizes();
    return reshaped(
        site.view(op.input())
            .as(y[0], y[1], op.block(), y[2], op.block(), op.input().shape().size(3))
            .swap(2, 3),
        site);
  }

  @Plans(openSizes = true)
  static boolean split(Split op, PlanSite site) {
    if (!ValueStorage.followsFromSizes(op.sizes())) return false;
    View input = site.view(op.input());
    Size first = Size.ZERO;
    for (Value piece : site.operation().results()) {
      Size length = site.extents(piece).get(op.axis());
      site.storage.bind(piece, input.slice(op.axis(), first, length, 1));
      first = first.plus(length);
    }
    first.requireEqual(input.extent(op.axis()));
    return true;
  }

  @Plans(openSizes = true)
  static boolean unpack(Unpack op, PlanSite site) {
    site.view(op.input()).extent(op.axis()).requireEqual(Size.of(op.count()));
    for (int i = 0; i < op.count(); i++)
      site.storage.bind(
          site.operation().results().get(i), site.view(op.input()).pick(op.axis(), i));
    return true;
  }

  @Plans(openSizes = true)
  static boolean concat(Concat op, PlanSite site) {
    return join(op.data().stream().map(site::view).toList(), op.axis(), site);
  }

  @Plans(openSizes = true)
  static boolean pack(Pack op, PlanSite site) {
    return join(
        op.data().stream().map(part -> site.view(part).insert(op.axis(), 1, 0)).toList(),
        op.axis(),
        site);
  }

  /** Most parts are there already, since {@link Outputs} told their producers where to write. */
  private static boolean join(List<View> parts, int axis, PlanSite site) {
    View whole = site.outputs.of(site.result());
    List<List<KernelCall>> tasks = new ArrayList<>();
    Size first = Size.ZERO;
    Size bytes = Size.ZERO;
    for (View part : parts) {
      View place = whole.slice(axis, first, part.extent(axis), 1).assuming(part.extents());
      first = first.plus(part.extent(axis));
      if (part.sameAs(place)) continue;
      tasks.addAll(site.copies.tasks(part, place));
      bytes = bytes.plus(part.footprint().times(2));
    }
    first.requireEqual(whole.extent(axis));
    site.copies.add("concat", bytes, tasks);
    return site.is(whole);
  }

  /** An axis at a time, so that the corners mirror the edges. */
  @Plans
  static boolean mirrorPad(Layout.MirrorPad op, PlanSite site) {
    if (!op.amounts().isConstant() || !op.amounts().tensor().allMatch(amount -> amount >= 0))
      return false;
    long[] amounts = op.amounts().tensor().toLongs();
    View input = site.view(op.input());
    View result = site.outputs.of(site.result());
    IntFunction<View> paddedBefore =
        limit -> {
          View part = result;
          for (int axis = limit; axis < input.rank(); axis++)
            part = part.slice(axis, amounts[2 * axis], input.size(axis));
          return part;
        };
    site.copies.add("pad", 2 * input.bytes(), site.copies.tasks(input, paddedBefore.apply(0)));
    int skip = op.symmetric() ? 0 : 1;
    for (int axis = 0; axis < input.rank(); axis++) {
      View part = paddedBefore.apply(axis + 1);
      long before = amounts[2 * axis];
      long after = amounts[2 * axis + 1];
      long end = before + input.size(axis);
      List<List<KernelCall>> tasks = new ArrayList<>();
      if (before > 0)
        tasks.addAll(
            site.copies.tasks(
                part.slice(axis, 2 * before - 1 + skip, before, -1), part.slice(axis, 0, before)));
      if (after > 0)
        tasks.addAll(
            site.copies.tasks(
                part.slice(axis, end - 1 - skip, after, -1), part.slice(axis, end, after)));
      site.copies.add("pad", 2 * part.bytes() / part.size(axis) * (before + after), tasks);
    }
    return site.is(result);
  }

  /**
   * Of the quantized ops that move elements, only LiteRT's join of u8 tensors heeds their scales.
   */
  @Plans
  static boolean rescalingConcat(Integers.Quantized q, PlanSite site) {
    if (!(q.op() instanceof Concat(List<Value> parts, int axis))
        || q.storage() != DType.U8
        || !parts.stream().allMatch(ElementwiseFormulas::isQuantizedByte)) return false;
    View whole = site.outputs.of(site.result());
    int zero = q.output().zero();
    List<List<KernelCall>> tasks = new ArrayList<>();
    long first = 0;
    for (Value part : parts) {
      View view = site.view(part);
      Terms terms = new Terms();
      Term steps =
          terms
              .leaf(0)
              .plus(-view.encoding().zero())
              .times(PlanSite.unit(part) / site.unit())
              .saturate(q.min() - zero, q.max() - zero);
      tasks.addAll(
          site.copies.tasks(
              new BoundEpilogue(
                  terms.finish(steps.apply(Lanewise.ROUND).plus(whole.encoding().zero())),
                  List.of(view, whole.slice(axis, first, view.size(axis))))));
      first += view.size(axis);
    }
    site.copies.add("concat", 2 * whole.bytes(), tasks);
    return site.is(whole);
  }

  @Plans(openSizes = true)
  static boolean pad(Pad op, PlanSite site) {
    if (!ValueStorage.followsFromSizes(op.amounts())
        || !Objects.equals(op.fill().type().quantization(), op.input().type().quantization()))
      return false;
    List<Size> amounts = site.contents(op.amounts());
    if (amounts.stream().anyMatch(amount -> !amount.isOpen() && amount.get() < 0)) return false;
    amounts.forEach(Size.ZERO::requireAtMost);
    View result = site.outputs.of(site.result());
    site.copies.pad(
        site.view(op.input()),
        site.view(op.fill()),
        IntStream.range(0, result.rank()).mapToObj(axis -> amounts.get(2 * axis)).toList(),
        result);
    return site.is(result);
  }
}
