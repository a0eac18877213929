package dev.tenon.formats.stablehlo.write;

import static dev.tenon.core.decompose.Decompositions.named;
import static java.util.Collections.nCopies;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.decompose.Decompositions;
import dev.tenon.core.hlo.HloDialect;
import dev.tenon.core.hlo.HloElementwise.Special;
import dev.tenon.core.hlo.HloLayout.BroadcastInDim;
import dev.tenon.core.hlo.HloReductions.FirstNan;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow.Case;
import dev.tenon.core.nn.ControlFlow.If;
import dev.tenon.core.nn.ControlFlow.While;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Randoms.RandomFill;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.nn.Signals.Fft;
import dev.tenon.core.rewrite.Rewriter;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.rewrite.Trace;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.List;

/** Rewrites a block until each of its ops is one that StableHLO has. */
final class Primitives {
  /** The rules that only this target needs. */
  static final List<Rule> RULES =
      Lists.concat(
          ElementwisePrimitives.RULES,
          LayoutPrimitives.RULES,
          IndexingPrimitives.RULES,
          LayerPrimitives.RULES,
          ReductionPrimitives.RULES);

  private static final List<Rule> PICKED =
      List.of(
          named("gelu"),
          named("hardSwish"),
          named("softmax"),
          named("oneHot"),
          named("pack"),
          named("unpack"),
          named("split"));

  private static final Rewriter REWRITER =
      new Rewriter(Lists.concat(RULES, PICKED, Decompositions.RULES), op -> !has(op));

  private Primitives() {}

  static Block apply(Block block) {
    return REWRITER.apply(block, Trace.NONE);
  }

  static boolean has(Op op) {
    return switch (op) {
      case Special _, FirstNan _ -> false;
      case Dequantize(var x) -> x.type().isQuantized();
      case Cast(var x, var to) -> !wraps(x, to) && (to.isComplex() || !x.dtype().isComplex());
      case Reshape reshape ->
          reshape.infer().shape().isStatic() && reshape.input().shape().isStatic();
      case Fft fft -> fft.lengths().size() <= 3 && fft.input().shape().equals(fft.fitted());
      case RandomFill fill -> fill.seed() == 0 && fill.seed2() == 0;
      case Transpose _,
          Concat _,
          Reverse _,
          Bitcast _,
          UpdateSlice _,
          ShapeOf _,
          If _,
          Case _,
          While _ ->
          true;
      default -> HloDialect.has(op);
    };
  }

  /** Whether nn.cast may wrap around where StableHLO's convert would saturate. */
  static boolean wraps(Value x, DType to) {
    return x.dtype().isFloat() && to.isInteger() && to.bits() < Integer.SIZE;
  }

  /** Repeats a value, whose axes are the last ones, to a shape. */
  static Value spread(Builder b, Value x, Value shape) {
    Shape target = new Shape(shape.contents());
    return x.shape().surelyEquals(target)
        ? x
        : b.emit(new BroadcastInDim(x, shape, Axes.range(target.rank() - x.rank(), target.rank())));
  }

  /** A region that applies a function to two scalars. */
  static Block combining(Builder b, Binary.Kind kind, DType type) {
    return Regions.block(
        b,
        nCopies(2, TensorType.of(type)),
        (inner, pair) -> List.of(inner.binary(kind, pair.get(0), pair.get(1))));
  }

  /** The type that sums of a type are taken in. XLA would round every partial sum to 16 bits. */
  static DType summed(DType type) {
    return type == DType.F16 || type == DType.BF16 ? DType.F32 : type;
  }
}
