package dev.tenon.core.eval.hlo;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.eval.math.ComplexFunctions;
import dev.tenon.core.eval.math.Scalars.Complex;
import dev.tenon.core.hlo.HloLinear.Cholesky;
import dev.tenon.core.hlo.HloLinear.Convolution;
import dev.tenon.core.hlo.HloLinear.DotGeneral;
import dev.tenon.core.hlo.HloLinear.TriangularSolve;
import dev.tenon.core.hlo.Sliding;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.Arrays;
import java.util.function.IntFunction;

/**
 * Reference kernels of StableHLO's linear algebra. Floats are computed as doubles, and rounded
 * once.
 */
public final class HloLinearKernels {
  private HloLinearKernels() {}

  @Evaluates
  static Tensor dot(DotGeneral op, TensorType type) {
    Tensor a =
        op.lhs()
            .tensor()
            .transpose(
                Lists.concat(op.lhsBatching(), Lists.concat(op.lhsFree(), op.lhsContracting())));
    Tensor b =
        op.rhs()
            .tensor()
            .transpose(
                Lists.concat(op.rhsBatching(), Lists.concat(op.rhsFree(), op.rhsContracting())));
    long rows = op.lhs().shape().select(op.lhsFree()).count();
    long columns = op.rhs().shape().select(op.rhsFree()).count();
    long depth = op.lhs().shape().select(op.lhsContracting()).count();
    TensorBuffer out = new TensorBuffer(type);
    RoundedSum sum = new RoundedSum(a, b);
    for (long i = 0; i < out.count(); i++) {
      long row = i / columns;
      long column = row / rows * columns + i % columns;
      sum.add(row * depth, column * depth, depth);
      sum.moveTo(out, i);
    }
    return out.freeze();
  }

  @Evaluates
  static Tensor convolution(Convolution op, TensorType type) {
    Tensor x = op.input().tensor().transpose(op.inputAxes());
    Tensor w = op.kernel().tensor().transpose(op.kernelAxes());
    Shape y = type.shape().select(op.outputAxes());
    Shape image = x.shape().slice(1, y.rank() - 1);
    Shape window = w.shape().slice(1, y.rank() - 1);
    long pixels = y.slice(1, y.rank() - 1).count();
    long features = y.size(-1);
    long depth = w.shape().size(-1);
    TensorBuffer out = new TensorBuffer(type.with(y));
    RoundedSum sum = new RoundedSum(x, w);
    for (long pixel = 0; pixel * features < out.count(); pixel++) {
      long[] cells = cells(op.sliding(), image, window, pixel % pixels);
      for (long feature = 0; feature < features; feature++) {
        // The result's features are those of each group in turn.
        long batch = feature * op.batchGroups() / features * y.size(0) + pixel / pixels;
        long channel = feature * op.featureGroups() / features * depth;
        long first = batch * image.count();
        for (int cell = 0; cell < cells.length; cell++) {
          if (cells[cell] < 0) continue;
          sum.add(
              (first + cells[cell]) * x.shape().size(-1) + channel,
              (feature * cells.length + cell) * depth,
              depth);
        }
        sum.moveTo(out, pixel * features + feature);
      }
    }
    return out.freeze().transpose(Axes.inverse(op.outputAxes()));
  }

  @Evaluates
  static Tensor cholesky(Cholesky op, TensorType type) {
    int n = Limit.narrow(type.shape().size(-1));
    Complex[] factors = new Complex[Limit.narrow(type.shape().count())];
    Arrays.fill(factors, new Complex(0, 0));
    for (int first = 0; first < factors.length; first += n * n) {
      // Transposing a Hermitian matrix transposes its factor, so both triangles go one way.
      Matrix at = new Matrix(first, n, !op.lower());
      boolean definite = true;
      for (int i = 0; i < n; i++) {
        for (int j = 0; j <= i; j++) {
          Complex rest = Complex.at(op.a().tensor(), at.of(i, j));
          for (int k = 0; k < j; k++)
            rest =
                less(rest, factors[at.of(i, k)], ComplexFunctions.conjugate(factors[at.of(j, k)]));
          definite &= i != j || rest.re() > 0;
          factors[at.of(i, j)] =
              i == j
                  ? new Complex(Math.sqrt(rest.re()), 0)
                  : ComplexFunctions.over(rest, factors[at.of(j, j)]);
        }
      }
      if (!definite)
        Arrays.fill(factors, first, first + n * n, new Complex(Double.NaN, Double.NaN));
    }
    return HloElementwiseKernels.ofComplex(type, i -> factors[(int) i]);
  }

  @Evaluates
  static Tensor triangularSolve(TriangularSolve op, TensorType type) {
    int n = Limit.narrow(op.a().shape().size(-1));
    int width = Limit.narrow(type.shape().size(-1));
    int systems = Limit.narrow(type.shape().size(op.leftSide() ? -1 : -2));
    // On the right, x a = b is solved as a' x' = b'.
    boolean transposed = (op.transposeA() != TriangularSolve.Kind.NO_TRANSPOSE) == op.leftSide();
    boolean forward = op.lower() != transposed;
    IntFunction<Complex> a =
        i -> {
          Complex z = Complex.at(op.a().tensor(), i);
          return op.transposeA() == TriangularSolve.Kind.ADJOINT
              ? ComplexFunctions.conjugate(z)
              : z;
        };
    Complex[] x = new Complex[Limit.narrow(type.shape().count())];
    for (int system = 0; system * n < x.length; system++) {
      Matrix inA = new Matrix(system / systems * n * n, n, transposed);
      Matrix inX = new Matrix(system / systems * n * systems, width, !op.leftSide());
      int column = system % systems;
      for (int step = 0; step < n; step++) {
        int i = forward ? step : n - 1 - step;
        Complex rest = Complex.at(op.b().tensor(), inX.of(i, column));
        for (int k = forward ? 0 : i + 1; k < (forward ? i : n); k++)
          rest = less(rest, a.apply(inA.of(i, k)), x[inX.of(k, column)]);
        x[inX.of(i, column)] =
            op.unitDiagonal() ? rest : ComplexFunctions.over(rest, a.apply(inA.of(i, i)));
      }
    }
    return HloElementwiseKernels.ofComplex(type, i -> x[(int) i]);
  }

  /** Where the elements of one matrix of a batch lie. */
  private record Matrix(int first, int width, boolean transposed) {
    int of(int row, int column) {
      return first + (transposed ? column * width + row : row * width + column);
    }
  }

  private static Complex less(Complex total, Complex a, Complex b) {
    return total.apply(Binary.Kind.SUB, ComplexFunctions.times(a, b));
  }

  /** The input's row-major position under each cell of a window, or -1 where there is none. */
  public static long[] cells(Sliding sliding, Shape input, Shape window, long index) {
    long[] at = Strides.coordinates(index, sliding.output(input, window).sizes());
    long[] cells = {0};
    for (int axis = 0; axis < at.length; axis++) {
      int width = Limit.narrow(window.size(axis));
      long extent = input.size(axis);
      long count = (long) cells.length * width;
      Limit.TENSOR_BYTES.check(count * Long.BYTES, "a window");
      long[] longer = new long[Limit.narrow(count)];
      for (int i = 0; i < longer.length; i++) {
        long source = sliding.source(axis, at[axis], i % width, extent);
        longer[i] = source < 0 || cells[i / width] < 0 ? -1 : cells[i / width] * extent + source;
      }
      cells = longer;
    }
    return cells;
  }
}
