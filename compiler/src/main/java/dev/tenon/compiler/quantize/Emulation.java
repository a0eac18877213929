package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.Target.Kernel;
import dev.tenon.compiler.quantize.Target.Scales;
import dev.tenon.core.build.Builder;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.OneHot;
import dev.tenon.core.nn.Integers.OnStored;
import dev.tenon.core.nn.Integers.Reinterpret;
import dev.tenon.core.nn.Integers.Requantize;
import dev.tenon.core.nn.Reductions.ArgReduce;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Ops that a target has no quantized kernel for, computed on the stored integers with its plain
 * integer ops. They are slower than a kernel, but keep floats out of the model.
 */
enum Emulation {
  /**
   * Any function of one number is a table. With 16 bits it has fewer entries, and lines between.
   */
  FUNCTION(Scales.FREE) {
    @Override
    boolean serves(Op op) {
      return argument(op).isPresent();
    }

    @Override
    boolean runs(Op op, DType storage, Target target) {
      // A line across a jump would give values that the function never has.
      boolean jumps =
          op instanceof Unary unary
              ? JUMPING.contains(unary.kind())
              : JUMPING.contains(((Binary) op).kind());
      return !(jumps && storage == DType.I16) && super.runs(op, storage, target);
    }

    @Override
    List<Value> emit(Op op, UnaryOperator<Value> quantized, Affine result, Builder b) {
      Value x = quantized.apply(argument(op).orElseThrow());
      Affine grid = Affine.of(x.type());
      Value position = b.add(stored(x, b), (double) -grid.storage().min());
      if (grid.storage() == DType.I8)
        return List.of(b.gather(Value.of(table(op, grid, 1, result)), position, 0));
      Tensor nodes = table(op, grid, SEGMENT, result);
      Value table = Value.of(Tensor.ofLongs(nodes.type().with(DType.I32), nodes::getLong));
      Value segment = b.floorDiv(position, b.index(SEGMENT));
      Value start = b.gather(table, segment, 0);
      Value rise = b.sub(b.gather(table, b.add(segment, 1), 0), start);
      Value part = b.add(b.mul(rise, b.floorMod(position, b.index(SEGMENT))), SEGMENT / 2.0);
      return List.of(onGrid(b.add(start, b.floorDiv(part, b.index(SEGMENT))), result, b));
    }
  },

  /** Whole numbers are quantized already, with the scale 1. */
  WHOLE_NUMBERS(Scales.FREE) {
    @Override
    boolean serves(Op op) {
      return op instanceof Cast(var x, var to) && to == DType.F32 && x.dtype().isSigned();
    }

    @Override
    List<Value> emit(Op op, UnaryOperator<Value> quantized, Affine result, Builder b) {
      Value x = op.operands().getFirst();
      if (x.dtype() != DType.I64) x = b.cast(x, DType.I32);
      // The kernel would overflow on a number far beyond the range.
      x = b.max(x, b.like(x, Math.max(Integer.MIN_VALUE, Math.floor(Range.low(result)))));
      x = b.min(x, b.like(x, Math.min(Integer.MAX_VALUE, Math.ceil(Range.high(result)))));
      return List.of(
          b.emit(
              new Requantize(
                  onGrid(x, new Affine(DType.I32, 1, 0), b),
                  result.storage(),
                  IntegerOps.parameters(result))));
    }
  },

  /** A clamp is a maximum and a minimum. */
  BOUNDS(Scales.SAME) {
    @Override
    boolean serves(Op op) {
      return op instanceof Clamp;
    }

    @Override
    List<Value> emit(Op op, UnaryOperator<Value> quantized, Affine result, Builder b) {
      Clamp clamp = (Clamp) op;
      Value x = stored(quantized.apply(clamp.input()), b);
      x = b.max(x, b.index(result.quantize((float) clamp.low())));
      return List.of(onGrid(b.min(x, b.index(result.quantize((float) clamp.high()))), result, b));
    }
  },

  /** Nearly every op that moves elements takes i32. */
  MOVE(Scales.SAME) {
    @Override
    boolean serves(Op op) {
      return op instanceof Op.Moves || op instanceof OneHot;
    }
  },

  /** On one grid, the integers are in the order of the numbers. */
  ORDER(Scales.ORDINAL) {
    @Override
    boolean serves(Op op) {
      return op instanceof Compare || op instanceof ArgReduce;
    }
  };

  /** The 16-bit integers between two entries of a table. */
  private static final int SEGMENT = 64;

  private static final Set<Enum<?>> JUMPING =
      Set.of(
          Unary.Kind.SIGN,
          Unary.Kind.FLOOR,
          Unary.Kind.CEIL,
          Unary.Kind.ROUND,
          Binary.Kind.FLOOR_DIV,
          Binary.Kind.FLOOR_MOD,
          Binary.Kind.REMAINDER,
          Binary.Kind.ATAN2);

  private final Kernel kernel;

  Emulation(Scales scales) {
    kernel = new Kernel(scales, null, false, Double.POSITIVE_INFINITY);
  }

  static Optional<Emulation> of(Op op) {
    return Stream.of(values()).filter(each -> each.serves(op)).findFirst();
  }

  Kernel kernel() {
    return kernel;
  }

  abstract boolean serves(Op op);

  /**
   * Emits what stands for a float op. Unless overridden, that is the op itself on i32.
   *
   * @param quantized gives a real operand on its grid
   */
  List<Value> emit(Op op, UnaryOperator<Value> quantized, Affine result, Builder b) {
    List<TensorType> types = op.inferAll();
    List<Value> results =
        b.emitAll(
            OpSchema.map(
                op, x -> Dataflow.isReal(x) ? stored(quantized.apply(x), b) : x, region -> region));
    return IntStream.range(0, results.size())
        .mapToObj(
            i ->
                types.get(i).dtype() == DType.F32
                    ? onGrid(results.get(i), result, b)
                    : results.get(i))
        .toList();
  }

  /** Whether the target has all the ops that this takes. */
  boolean runs(Op op, DType storage, Target target) {
    Builder b = new Builder();
    Affine grid = new Affine(storage, 1, 0);
    Map<Value, Value> stand = new HashMap<>();
    Op own =
        OpSchema.map(
            op,
            x -> x.isConstant() ? x : stand.computeIfAbsent(x, _ -> b.parameter(x.type())),
            region -> region);
    Block trial = b.finish(emit(own, x -> b.parameter(IntegerOps.type(grid, x.shape())), grid, b));
    return trial.operations().stream().allMatch(each -> target.runs().test(each.op()));
  }

  /** The one operand of a function that varies. */
  private static Optional<Value> argument(Op op) {
    if (!(op instanceof Unary || op instanceof Binary)) return Optional.empty();
    List<Value> varying =
        op.operands().stream().filter(x -> !x.isConstant() || x.rank() > 0).toList();
    return varying.size() == 1
        ? Optional.of(varying.getFirst()).filter(x -> Dataflow.isReal(x) && !x.isConstant())
        : Optional.empty();
  }

  /** The function at every {@code step}th integer of a grid, and at the one after the last. */
  private static Tensor table(Op op, Affine grid, int step, Affine result) {
    int count = (1 << grid.storage().bits()) / step + (step > 1 ? 1 : 0);
    Value points =
        Value.of(
            Tensor.ofDoubles(
                TensorType.of(DType.F32, count),
                i -> grid.dequantize((int) (grid.storage().min() + i * step))));
    float[] y =
        Evaluator.fold(OpSchema.map(op, x -> x.isConstant() ? x : points, region -> region))
            .getFirst()
            .toFloats();
    // Rounding can put a number just outside the function's domain; it gets the edge's value.
    for (int i = 1; i < count; i++) y[i] = Float.isNaN(y[i]) ? y[i - 1] : y[i];
    for (int i = count - 2; i >= 0; i--) y[i] = Float.isNaN(y[i]) ? y[i + 1] : y[i];
    return IntegerOps.quantize(Tensor.floats(Shape.of(count), y), result);
  }

  private static Value stored(Value x, Builder b) {
    return x.isConstant()
        ? Value.of(Tensor.ofLongs(x.type().with(DType.I32), x.tensor().resolved()::getLong))
        : b.emitAll(new OnStored(new Cast(x, DType.I32))).getFirst();
  }

  private static Value onGrid(Value integers, Affine grid, Builder b) {
    Value narrow = b.cast(integers, grid.storage());
    return b.emit(new Reinterpret(narrow, b.shapeOf(narrow), IntegerOps.type(grid, Shape.SCALAR)));
  }
}
