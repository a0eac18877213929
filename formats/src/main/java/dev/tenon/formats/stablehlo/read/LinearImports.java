package dev.tenon.formats.stablehlo.read;

import static java.util.Collections.nCopies;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Einsum;
import dev.tenon.core.hlo.HloLayout.HloPad;
import dev.tenon.core.hlo.HloLinear.Cholesky;
import dev.tenon.core.hlo.HloLinear.Convolution;
import dev.tenon.core.hlo.HloLinear.DotGeneral;
import dev.tenon.core.hlo.HloLinear.TriangularSolve;
import dev.tenon.core.hlo.Sliding;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Layout.Unpack;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Signals.Fft;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.stablehlo.mlir.Attribute.Real;
import dev.tenon.formats.stablehlo.mlir.MlirOp;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/** Products, convolutions, transforms and batch normalization. */
final class LinearImports {
  private LinearImports() {}

  @Imports("dot_general")
  static Value dotGeneral(HloNode node, Builder b) {
    MlirOp op = node.op();
    return product(
        node,
        b,
        (lhs, rhs) ->
            b.emit(
                new DotGeneral(
                    lhs,
                    rhs,
                    op.integers("lhs_batching_dimensions"),
                    op.integers("rhs_batching_dimensions"),
                    op.integers("lhs_contracting_dimensions"),
                    op.integers("rhs_contracting_dimensions"))));
  }

  @Imports("dot")
  static Value dot(HloNode node, Builder b) {
    return product(
        node,
        b,
        (lhs, rhs) ->
            b.emit(
                new DotGeneral(
                    lhs, rhs, List.of(), List.of(), List.of(lhs.rank() - 1), List.of(0))));
  }

  @Imports({"einsum", "unary_einsum"})
  static Value einsum(HloNode node, Builder b) {
    return Einsum.build(b, node.op().text("einsum_config"), node.inputs());
  }

  /**
   * The operands' and the result's types may all differ. The sums are taken in one that holds them.
   */
  private static Value product(HloNode node, Builder b, BinaryOperator<Value> op) {
    DType result = node.dtype(0);
    DType summed = result == DType.BOOL ? DType.I32 : result;
    for (Value operand : node.inputs(0, 2)) {
      if (operand.dtype().isFloat()
          && (summed.isInteger() || operand.dtype().bits() > summed.bits()))
        summed = operand.dtype();
    }
    return b.cast(op.apply(b.cast(node.input(0), summed), b.cast(node.input(1), summed)), result);
  }

  @Imports({"convolution", "dynamic_conv"})
  static Value convolution(HloNode node, Builder b) {
    MlirOp op = node.op();
    List<Integer> inputAxes = axes(op, "input", "batch", "feature");
    List<Integer> kernelAxes = axes(op, "kernel", "output_feature", "input_feature");
    int rank = inputAxes.size() - 2;
    List<Integer> reversal = op.integers("window_reversal", rank, 0);
    Check.rank(node.input(1), kernelAxes.size());
    Check.that(kernelAxes.size() == inputAxes.size(), "the input and the kernel differ in rank");
    List<Integer> reversed =
        IntStream.range(0, rank)
            .filter(i -> reversal.get(i) != 0)
            .mapToObj(i -> kernelAxes.get(i + 1))
            .sorted()
            .toList();
    return product(
        node,
        b,
        (input, kernel) -> {
          Sliding sliding = RegionImports.sliding(op, rank, "lhs_dilation", "rhs_dilation");
          Value x = input;
          if (node.name().equals("dynamic_conv")) {
            Check.axes(inputAxes, Check.rank(x, rank + 2).rank());
            // The padding is only known at run time, so it is made real, and the gaps with it.
            UnaryOperator<Value> placed =
                spatial ->
                    b.emit(
                        new Gather(
                            b.vector(b.index(0), spatial, b.index(0)),
                            b.indices(Axes.inverse(inputAxes)),
                            0,
                            0));
            List<Value> sides = b.emitAll(new Unpack(b.cast(node.input(2), DType.I32), 1, 2));
            x =
                b.emit(
                    new HloPad(
                        x,
                        b.like(x, 0),
                        placed.apply(sides.get(0)),
                        placed.apply(sides.get(1)),
                        placed.apply(b.add(b.indices(sliding.baseDilations()), -1))));
            sliding =
                new Sliding(
                    sliding.strides(),
                    nCopies(rank, 0),
                    nCopies(rank, 0),
                    nCopies(rank, 1),
                    sliding.windowDilations());
          }
          return b.emit(
              new Convolution(
                  x,
                  reversed.isEmpty() ? kernel : b.emit(new Reverse(kernel, reversed)),
                  inputAxes,
                  kernelAxes,
                  axes(op, "output", "batch", "feature"),
                  sliding,
                  op.integer("feature_group_count", 1),
                  op.integer("batch_group_count", 1)));
        });
  }

  private static List<Integer> axes(MlirOp op, String tensor, String first, String last) {
    List<Integer> axes = new ArrayList<>(op.integers(tensor + "_spatial_dimensions"));
    axes.addFirst(op.integer(tensor + "_" + first + "_dimension", 0));
    axes.addLast(op.integer(tensor + "_" + last + "_dimension", 0));
    return List.copyOf(axes);
  }

  @Imports("fft")
  static Value fft(HloNode node, Builder b) {
    Fft op =
        new Fft(
            node.op().choice("fft_type", Fft.Kind.class),
            node.input(0),
            node.op().integers("fft_length"));
    Value result = b.emit(op);
    Check.shape(node.input(0), op.fitted());
    return result;
  }

  @Imports("cholesky")
  static Value cholesky(HloNode node, Builder b) {
    return b.emit(new Cholesky(node.input(0), node.op().flag("lower")));
  }

  @Imports("triangular_solve")
  static Value solve(HloNode node, Builder b) {
    MlirOp op = node.op();
    return b.emit(
        new TriangularSolve(
            node.input(0),
            node.input(1),
            op.flag("left_side"),
            op.flag("lower"),
            op.flag("unit_diagonal"),
            op.choice("transpose_a", TriangularSolve.Kind.class)));
  }

  /** The specification defines batch normalization by these steps. */
  private record Features(HloNode node, Builder b) {
    int axis() {
      return Check.axis(node.op().integer("feature_index"), node.input(0).rank());
    }

    Value spread(Value vector) {
      return b.along(axis(), node.input(0).rank(), vector);
    }

    Value over(Reduce.Kind kind, Value x) {
      return b.reduce(kind, x, Axes.others(List.of(axis()), x.rank()), false);
    }

    Value centered(Value mean) {
      return b.sub(node.input(0), spread(mean));
    }

    Value inverseDeviation(Value variance) {
      return b.unary(
          Unary.Kind.RSQRT, b.add(variance, node.op().get("epsilon", Real.class).value()));
    }

    Value normalized(Value mean, Value variance) {
      return b.add(
          b.mul(centered(mean), spread(b.mul(node.input(1), inverseDeviation(variance)))),
          spread(node.input(2)));
    }
  }

  @Imports("batch_norm_inference")
  static Value batchNorm(HloNode node, Builder b) {
    return new Features(node, b).normalized(node.input(3), node.input(4));
  }

  @Imports("batch_norm_training")
  static List<Value> batchNormTraining(HloNode node, Builder b) {
    Features features = new Features(node, b);
    Value mean = features.over(Reduce.Kind.MEAN, node.input(0));
    Value variance =
        features.over(Reduce.Kind.MEAN, b.unary(Unary.Kind.SQUARE, features.centered(mean)));
    return List.of(features.normalized(mean, variance), mean, variance);
  }

  @Imports("batch_norm_grad")
  static List<Value> batchNormGradient(HloNode node, Builder b) {
    Features features = new Features(node, b);
    Value gradient = node.input(4);
    Value inverse = features.inverseDeviation(node.input(3));
    Value normalized = b.mul(features.centered(node.input(2)), features.spread(inverse));
    Value weighted = b.mul(gradient, normalized);
    Value explained =
        b.add(
            features.spread(features.over(Reduce.Kind.MEAN, gradient)),
            b.mul(normalized, features.spread(features.over(Reduce.Kind.MEAN, weighted))));
    return List.of(
        b.mul(b.sub(gradient, explained), features.spread(b.mul(node.input(1), inverse))),
        features.over(Reduce.Kind.SUM, weighted),
        features.over(Reduce.Kind.SUM, gradient));
  }
}
