package dev.tenon.driver.verify;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.OneHot;
import dev.tenon.core.nn.Shapes.Range;
import dev.tenon.core.nn.Variables.ReadVariable;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;

/**
 * Measures how much a model amplifies rounding, by running it with every inexact result moved at
 * random by a few units in the last place (Monte Carlo arithmetic). A deep network, a tie in an
 * arg-max and a value at a threshold all show up as outputs that move.
 */
final class Jitter {
  /** Runs come in pairs with opposite noise, so that a value on a threshold crosses it in one. */
  private static final int PAIRS = 3;

  /** Results of one shape share this many noise tensors, which bounds the memory. */
  private static final int POOL = 7;

  /** Noise on the inputs alone stands for that of all the ops, and so is larger than theirs. */
  private static final double NUDGE = 0x1p-17;

  private Jitter() {}

  /**
   * The outputs with noise on the f32 inputs alone, or none if there are none or it is rejected.
   */
  static List<Tensor> nudged(StatefulRunner session, Block body, List<Tensor> inputs) {
    if (inputs.stream().noneMatch(input -> input.dtype() == DType.F32)) return List.of();
    SplittableRandom random = new SplittableRandom(0);
    List<Tensor> moved = new ArrayList<>(inputs);
    moved.replaceAll(
        input -> {
          if (input.dtype() != DType.F32) return input;
          float[] values = input.toFloats();
          for (int i = 0; i < values.length; i++)
            values[i] *= (float) (1 + NUDGE * random.nextDouble(-1, 1));
          return Tensor.floats(input.shape(), values);
        });
    try {
      return session.call(body, moved);
    } catch (Refusal onAnEdge) {
      return List.of();
    }
  }

  /** For each run, the outputs of each call. A run that the source rejects midway is shorter. */
  static List<List<List<Tensor>>> runs(Program source, List<RecordedCall> calls) {
    Map<List<Object>, Noisy> bodies = new HashMap<>();
    List<List<List<Tensor>>> runs = new ArrayList<>();
    try (StatefulRunner session = new StatefulRunner(source, 2 * StatefulRunner.STEP_BUDGET)) {
      for (int run = 0; run < 2 * PAIRS; run++) {
        session.restart();
        NoiseSource drawn = new NoiseSource(run / 2, run % 2 == 0 ? 1 : -1);
        List<List<Tensor>> outputs = new ArrayList<>();
        runs.add(outputs);
        try {
          for (RecordedCall call : calls) {
            Block body = call.signature().body();
            List<TensorType> types = call.inputs().stream().map(Tensor::type).toList();
            Noisy noisy = bodies.computeIfAbsent(List.of(body, types), _ -> new Noisy(body, types));
            List<Tensor> inputs = new ArrayList<>(call.inputs());
            for (Value noise : noisy.noises) inputs.add(drawn.next(noise.type()));
            outputs.add(session.call(noisy.body, inputs));
          }
        } catch (Refusal onAnEdge) {
          // Noise pushed an index or a check over its limit. The calls before still count.
        }
      }
    }
    return runs;
  }

  /** Drawing each number would take far longer than the model does, so large tensors share them. */
  private static final class NoiseSource {
    private static final int MOST_FRESH = 1 << 12;

    private final SplittableRandom random;
    private final int sign;
    private float[] shared = {};

    NoiseSource(int seed, int sign) {
      this.random = new SplittableRandom(seed);
      this.sign = sign;
    }

    Tensor next(TensorType type) {
      int count = Limit.narrow(type.shape().count());
      if (count <= MOST_FRESH) return Tensor.floats(type.shape(), draw(count));
      if (shared.length < count + MOST_FRESH) shared = draw(count + MOST_FRESH);
      long start = (long) Float.BYTES * random.nextInt(shared.length - count);
      return Tensor.wrap(type, MemorySegment.ofArray(shared).asSlice(start, type.byteSize()));
    }

    private float[] draw(int count) {
      float[] numbers = new float[count];
      for (int i = 0; i < count; i++) numbers[i] = (float) (sign * random.nextDouble(-1, 1));
      return numbers;
    }
  }

  /** A body for fixed input shapes, which takes uniform noise on [-1, 1] as further inputs. */
  private static final class Noisy extends Copier {
    private final Map<List<Object>, Value> pool = new HashMap<>();
    private final List<Value> noises = new ArrayList<>();
    private final Builder top = new Builder();
    private final Block body;
    private int drawn;

    Noisy(Block original, List<TensorType> types) {
      List<Value> inputs =
          top.parameters(types).stream()
              .map(input -> input.type().isQuantized() ? input : shake(input, top))
              .toList();
      body = top.finish(inline(original, top, inputs));
    }

    @Override
    protected List<Value> emit(Op op, Builder b) {
      List<Value> results = b.emitAll(op);
      if (isApproximated(op)) return List.of(blur(shake(results.getFirst(), b), b));
      return isExact(op) ? results : results.stream().map(result -> shake(result, b)).toList();
    }

    private static boolean isApproximated(Op op) {
      return op instanceof Unary(var kind, var x)
          && x.dtype() == DType.F32
          && !x.isConstant()
          && switch (kind) {
            case TANH, SIGMOID, ERF, ERFC, GELU, GELU_TANH -> true;
            default -> false;
          };
    }

    private static boolean isExact(Op op) {
      return switch (op) {
        case Op.Moves _,
            Select _,
            Clamp _,
            OneHot _,
            ReadVariable _,
            Quantize _,
            Dequantize _,
            Range _ ->
            true;
        case Cast cast -> !cast.input().dtype().isFloat();
        case Unary(var kind, var _) ->
            switch (kind) {
              case NEG, ABS, SIGN, FLOOR, CEIL, ROUND -> true;
              default -> false;
            };
        default -> false;
      };
    }

    /**
     * Fast kernels for S-shaped curves have an absolute error, and flush their tails. So of a pair
     * of runs, one takes a tiny result to zero and the other to about 1e-7.
     */
    private Value blur(Value value, Builder b) {
      Value noise = noise(value);
      Value offset = b.mul(noise, 4);
      return b.add(b.sub(b.add(value, offset), offset), b.mul(b.relu(noise), 0x1p-22));
    }

    private Value shake(Value value, Builder b) {
      if (value.isConstant()) return value;
      Quantization grid = value.type().quantization();
      if (grid != null && grid.axis() < 0) {
        // Moves about one element in ten by a step, as another kernel's rounding would.
        Value moved =
            b.add(
                b.emit(new Dequantize(value)),
                b.mul(noise(value), 0.55 * grid.scales().getFirst()));
        return b.emit(new Quantize(moved, value.dtype(), grid));
      }
      if (!value.dtype().part().isFloat()) return value;
      double size =
          switch (value.dtype().part()) {
            case F16 -> 0x1p-9;
            case BF16 -> 0x1p-6;
            case F64 -> 0x1p-48;
            default -> 0x1p-19;
          };
      DType wide = value.dtype().part() == DType.F64 ? DType.F64 : DType.F32;
      return b.mul(value, b.cast(b.add(b.mul(b.cast(noise(value), wide), size), 1), value.dtype()));
    }

    /** A size that depends on the data gets the same noise all along its axis. */
    private Value noise(Value like) {
      Shape shape =
          Shape.generate(like.rank(), i -> like.dim(i).isStatic() ? like.dim(i) : Dim.ONE);
      return pool.computeIfAbsent(
          List.of(shape, drawn++ % POOL),
          _ -> {
            noises.add(top.parameter(new TensorType(DType.F32, shape)));
            return noises.getLast();
          });
    }
  }
}
