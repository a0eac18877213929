package dev.tenon.formats.tflite.write;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.compose.WindowSlices;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Images.Resize;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layout.Unpack;
import dev.tenon.core.nn.Reductions.ArgReduce;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.ScatterNd;
import dev.tenon.core.nn.Scatters.Segment;
import dev.tenon.core.nn.Searches.NonZero;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The integer operators that the runtime lacks for i32 or i64, to which smaller types are widened.
 */
final class IntegerExpansions {
  static final List<Rule> RULES =
      List.of(
          Rule.of("binary", Binary.class, IntegerExpansions::binary),
          Rule.of("argReduce", ArgReduce.class, IntegerExpansions::argReduce),
          Rule.of("products", Op.Single.class, IntegerExpansions::products),
          Rule.of("unpack", Unpack.class, IntegerExpansions::unpack),
          Rule.of("segmentSum", Segment.class, IntegerExpansions::segmentSum),
          Rule.of("resizeNearest", Resize.class, IntegerExpansions::resizeNearest));

  private IntegerExpansions() {}

  private static @Nullable Value binary(Binary op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.lhs();
    Value y = op.rhs();
    DType type = x.dtype();
    if (type == DType.U64 && op.kind() == Binary.Kind.SHIFT_RIGHT) {
      Value divisor = twoTo(b, b.emit(new Bitcast(y, DType.I64)));
      return b.emit(new Bitcast(longDivision(b, b.emit(new Bitcast(x, DType.I64)), divisor), type));
    }
    if (type != DType.I32 && type != DType.I64) return null;
    boolean wide = type == DType.I64;
    return switch (op.kind()) {
      case SHIFT_LEFT -> b.mul(x, twoTo(b, y));
      case AND, OR, XOR ->
          wide
              ? b.emit(new Bitcast(b.binary(op.kind(), halves(b, x), halves(b, y)), type))
              : bits(b, op.kind(), x, y);
      case DIV, FLOOR_DIV, SHIFT_RIGHT -> wide ? divide(b, op.kind(), x, y) : null;
      case POW -> wide ? power(b, x, y) : null;
      default -> null;
    };
  }

  private static Value twoTo(Builder b, Value count) {
    DType type = count.dtype();
    return b.gather(
        Value.of(Tensor.ofLongs(TensorType.of(type, type.bits()), i -> 1L << i)),
        b.clamp(count, 0, type.bits() - 1),
        0);
  }

  private static Value divide(Builder b, Binary.Kind kind, Value x, Value y) {
    if (isSmall(x) && isSmall(y))
      return b.cast(b.binary(kind, b.cast(x, DType.I32), b.cast(y, DType.I32)), DType.I64);
    Value negative = b.less(x, 0);
    if (kind == Binary.Kind.SHIFT_RIGHT) {
      UnaryOperator<Value> flipped =
          value -> b.select(negative, b.sub(b.like(x, -1), value), value);
      return flipped.apply(longDivision(b, flipped.apply(x), twoTo(b, y)));
    }
    Value size =
        longDivision(b, b.select(negative, b.neg(x), x), b.select(b.less(y, 0), b.neg(y), y));
    Value opposite = b.binary(Binary.Kind.XOR, negative, b.less(y, 0));
    Value quotient = b.select(opposite, b.neg(size), size);
    if (kind == Binary.Kind.DIV) return quotient;
    Value inexact = b.compare(Compare.Kind.NOT_EQUAL, b.mul(quotient, y), x);
    return b.sub(quotient, b.cast(b.and(opposite, inexact), DType.I64));
  }

  /**
   * Divides 64 bits as unsigned numbers, by at most 2^63, a bit at a time. On x86 the runtime's ADD
   * and SUB clamp some results within 2^32 of the least i64, so the dividend is only ever
   * multiplied, and a quotient that large, which takes a divisor of 1, is not summed.
   */
  private static Value longDivision(Builder outer, Value dividend, Value divisor) {
    // It is zero, but makes the runtime report a divisor of zero.
    Value zero = outer.floorMod(outer.like(divisor, 0), divisor);
    List<Value> start = outer.broadcastTogether(List.of(dividend, zero, zero));
    Value quotient =
        Regions.repeat(
                outer,
                outer.index(Long.SIZE),
                start,
                (b, _, state) -> {
                  Value rest = appended(b, state.get(1), b.less(state.get(0), 0));
                  Value reduced = b.sub(rest, divisor);
                  Value fits = b.compare(Compare.Kind.GREATER_EQUAL, reduced, b.like(rest, 0));
                  return List.of(
                      b.mul(state.get(0), 2),
                      b.select(fits, reduced, rest),
                      appended(b, state.get(2), fits));
                })
            .getLast();
    return outer.select(outer.equal(divisor, 1), dividend, quotient);
  }

  private static Value appended(Builder b, Value bits, Value bit) {
    return b.add(b.mul(bits, 2), b.cast(bit, DType.I64));
  }

  private static Value halves(Builder b, Value x) {
    return b.emit(new Bitcast(x, DType.I32));
  }

  /**
   * x + y = (x xor y) + 2 (x and y). That would lose the top bit, so the lowest is split off first.
   */
  private static @Nullable Value bits(Builder b, Binary.Kind kind, Value x, Value y) {
    if (kind == Binary.Kind.XOR) return null;
    UnaryOperator<Value> half = value -> b.binary(Binary.Kind.SHIFT_RIGHT, value, b.index(1));
    Value differing = b.binary(Binary.Kind.XOR, x, y);
    Value lowest = b.mul(b.floorMod(x, b.index(2)), b.floorMod(y, b.index(2)));
    Value both = b.add(b.sub(b.add(half.apply(x), half.apply(y)), half.apply(differing)), lowest);
    return kind == Binary.Kind.AND ? both : b.add(both, differing);
  }

  /** By squaring, for a constant exponent. */
  private static @Nullable Value power(Builder b, Value x, Value exponent) {
    if (!exponent.isConstant() || !exponent.tensor().allMatch(each -> each >= 0)) return null;
    Tensor powers = exponent.tensor().resolved();
    long most = Arrays.stream(powers.toLongs()).max().orElse(0);
    Value result = b.like(x, 1);
    for (int bit : Axes.range(0, Long.SIZE - Long.numberOfLeadingZeros(most | 1))) {
      Value wanted =
          Value.of(
              Tensor.ofLongs(powers.type().with(DType.BOOL), i -> powers.getLong(i) >> bit & 1));
      result = b.select(wanted, b.mul(result, x), result);
      x = b.mul(x, x);
    }
    return result;
  }

  /** Whether an i64 is sure to lie well within i32, as a size does. */
  private static boolean isSmall(Value x) {
    if (x.isConstant()) return x.tensor().allMatch(each -> Math.abs(each) <= Integer.MAX_VALUE);
    return switch (x.producer()) {
      case ShapeOf _, NonZero _, ArgReduce _ -> true;
      case Cast cast ->
          cast.input().dtype().isInteger()
              && cast.input().dtype().max() <= Integer.MAX_VALUE
              && cast.input().dtype() != DType.U64;
      case Op.Moves moves -> moves.data().stream().allMatch(IntegerExpansions::isSmall);
      case null, default -> false;
    };
  }

  private static @Nullable Value argReduce(ArgReduce op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    if (op.indexType() != DType.I32 && op.indexType() != DType.I64) {
      return b.cast(b.emit(new ArgReduce(op.kind(), x, op.axis(), DType.I32)), op.indexType());
    }
    if (x.dtype() != DType.I64) return null;
    Value extreme = b.reduce(Reduce.Kind.valueOf(op.kind().name()), x, List.of(op.axis()), true);
    return b.emit(
        new ArgReduce(
            ArgReduce.Kind.MAX, b.cast(b.equal(x, extreme), DType.I32), op.axis(), op.indexType()));
  }

  private static @Nullable List<Value> unpack(Unpack op, RewriteSite site) {
    Builder b = site.builder();
    return op.input().dtype() != DType.I64
        ? null
        : IntStream.range(0, op.count())
            .mapToObj(i -> b.gather(op.input(), b.index(i), op.axis()))
            .toList();
  }

  /** Negative ids go to a spare row. */
  private static @Nullable Value segmentSum(Segment op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    if (op.kind() != Segment.Kind.SUM || x.dtype() != DType.I64) return null;
    Value rows = b.expandDims(b.flatten(b.relu(b.add(op.ids(), 1))), 1);
    Value slices = b.flatten(x, op.ids().rank());
    Value sums =
        b.emit(new ScatterNd(rows, slices, b.vector(b.add(op.count(), 1), b.extent(slices, 1))));
    return b.reshapeTo(
        b.slice(sums, 0, 1, -1), op.count(), b.extents(x, op.ids().rank(), x.rank()));
  }

  /**
   * The runtime resizes only floats and small integers, so it resizes the positions. They are exact
   * in f32 up to 2^24.
   */
  private static @Nullable Value resizeNearest(Resize op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    if (!x.dtype().isInteger()) return null;
    for (int axis = 1; axis <= 2; axis++) {
      Value line = b.reshape(b.cast(b.iota(b.extent(x, axis)), DType.F32), 1, -1, 1, 1);
      Value size = b.vector(b.gather(op.size(), b.index(axis - 1), 0), b.index(1));
      x =
          b.gather(
              x,
              b.cast(
                  b.flatten(
                      b.emit(
                          new Resize(
                              op.kind(), line, size, op.alignCorners(), op.halfPixelCenters()))),
                  DType.I32),
              axis);
    }
    return x;
  }

  private static @Nullable Value products(Op.Single op, RewriteSite site) {
    Builder b = site.builder();
    if (!op.infer().dtype().isInteger()) return null;
    return switch (op) {
      case MatMul(var lhs, var rhs, boolean transposeLhs, boolean transposeRhs) -> {
        Value rows =
            b.expandDims(
                transposeLhs ? b.moveAxis(lhs, lhs.rank() - 2, lhs.rank() - 1) : lhs,
                lhs.rank() - 1);
        Value columns =
            b.expandDims(
                transposeRhs ? rhs : b.moveAxis(rhs, rhs.rank() - 2, rhs.rank() - 1),
                rhs.rank() - 2);
        yield dotLast(b, rows, columns);
      }
      case FullyConnected(var x, var filter, var bias) ->
          b.add(dotLast(b, b.expandDims(x, x.rank() - 1), filter), bias);
      case Conv conv when conv.groups() == 1 -> {
        Value patches =
            b.concat(
                new WindowSlices(conv.window(), conv.extents()).all(b, conv.input(), 0),
                conv.input().rank() - 1);
        yield b.emit(new FullyConnected(patches, b.flatten(conv.filter(), 1), conv.bias()));
      }
      default -> null;
    };
  }

  private static Value dotLast(Builder b, Value x, Value y) {
    Value products = b.mul(x, y);
    return b.reduce(Reduce.Kind.SUM, products, List.of(products.rank() - 1), false);
  }
}
