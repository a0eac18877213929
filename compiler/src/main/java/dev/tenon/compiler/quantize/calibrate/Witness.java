package dev.tenon.compiler.quantize.calibrate;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.DoubleSummaryStatistics;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.function.ToDoubleFunction;

/**
 * A few numbers that sum up what a tensor holds when the model runs on fixed, seeded inputs. They
 * depend on what the model computes and not on how, so they find the tensor again in a program that
 * was optimized differently. The inputs and the numbers are part of the stored format.
 *
 * @param channelOrder a mean in which each position on the last axis has its own weight
 */
public record Witness(
    double min, double max, double mean, double meanSize, double rms, double channelOrder) {
  /** Far above the rounding of floats, and far below what a change of the weights does. */
  private static final double TOLERANCE = 1e-3;

  /**
   * The sizes that an open first axis and the other open axes take, in the order they are tried.
   */
  private static final int[][] OPEN_SIZES = {{1, 32}, {8, 8}};

  private static final long MOST_STEPS = 10_000;

  /** Whether two tensors hold the same numbers, in any layout. */
  public boolean agrees(Witness other) {
    double extent = Math.max(-min, max);
    return Math.abs(min - other.min) <= TOLERANCE * extent
        && Math.abs(max - other.max) <= TOLERANCE * extent
        && Math.abs(mean - other.mean) <= TOLERANCE * rms
        && Math.abs(meanSize - other.meanSize) <= TOLERANCE * rms
        && Math.abs(rms - other.rms) <= TOLERANCE * rms;
  }

  /** Whether a tensor that agrees also has the same channels, in the same order. */
  public boolean hasChannelsOf(Witness other) {
    return Math.abs(channelOrder - other.channelOrder) <= TOLERANCE / 10 * rms;
  }

  /** A tensor that the seeded inputs leave at one size of number looks like any other such. */
  public boolean isDistinctive() {
    return rms - meanSize > TOLERANCE * rms || (rms > 0 && max - min > TOLERANCE * rms);
  }

  /**
   * Runs a program on the seeded inputs. A value that they do not reach has no witness, and none
   * has if the model rejects them.
   */
  public static Map<Entry, Witness> take(Program program, Map<Entry, Value> values, Host host) {
    Map<Entry, Witness> witnesses = new LinkedHashMap<>();
    for (int[] sizes : OPEN_SIZES) {
      Map<Entry, Sums> sums = new LinkedHashMap<>();
      Calibration calibration = new Calibration(program, new Statistics());
      values.forEach(
          (entry, value) ->
              calibration.observe(value, sums.computeIfAbsent(entry, _ -> new Sums())::add));
      try {
        calibration.run(
            List.of(
                    sample(program, sizes, Random::nextDouble),
                    sample(program, sizes, Random::nextGaussian))
                ::forEach,
            (state, work) -> {
              state.allowSteps(MOST_STEPS);
              host.use(state, work);
            });
      } catch (Refusal rejected) {
        State.checkInterrupt();
        continue;
      }
      sums.forEach((entry, each) -> each.witness().ifPresent(found -> witnesses.put(entry, found)));
      break;
    }
    return witnesses;
  }

  /** Each input is seeded by its name, so the order of the inputs does not matter. */
  private static Sample sample(Program program, int[] open, ToDoubleFunction<Random> draw) {
    Map<String, List<Tensor>> arguments = new HashMap<>();
    for (Signature signature : program.signatures()) {
      List<Tensor> inputs = new ArrayList<>();
      for (TensorType type : signature.body().parameterTypes()) {
        Random random = new Random(signature.inputs().get(inputs.size()).hashCode());
        Shape shape =
            Shape.generate(
                type.shape().rank(),
                axis -> sized(type.shape().dim(axis), open[Math.min(axis, 1)]));
        TensorBuffer buffer = new TensorBuffer(type.with(shape));
        for (long i = 0; i < buffer.count(); i++) {
          switch (type.dtype()) {
            case STRING -> buffer.setString(i, "1");
            case C64, C128 -> buffer.setComplex(i, draw.applyAsDouble(random), 0);
            case F16, BF16, F32, F64 -> buffer.setDouble(i, draw.applyAsDouble(random));
            default ->
                buffer.setLong(
                    i,
                    random.nextInt(
                        type.dtype().bits() == Byte.SIZE && type.dtype().isInteger() ? 128 : 2));
          }
        }
        inputs.add(buffer.freeze());
      }
      arguments.put(signature.name(), inputs);
    }
    return new Sample(arguments);
  }

  private static Dim sized(Dim dim, long open) {
    return dim.isStatic() ? dim : Dim.of(Math.max(1, dim.evaluate(_ -> 1)) * open);
  }

  Tensor toTensor() {
    double[] all = {min, max, mean, meanSize, rms, channelOrder};
    return Tensor.ofDoubles(TensorType.of(DType.F64, all.length), i -> all[(int) i]);
  }

  static Witness of(Tensor stored) {
    double[] all = stored.toDoubles();
    Statistics.require(all.length == 6);
    return new Witness(all[0], all[1], all[2], all[3], all[4], all[5]);
  }

  /** Of the finite elements. */
  private static final class Sums {
    private static final double GOLDEN = (Math.sqrt(5) - 1) / 2;

    private final DoubleSummaryStatistics plain = new DoubleSummaryStatistics();
    private double sizes;
    private double squares;
    private double weighted;

    void add(Tensor tensor) {
      long channels = tensor.shape().rank() == 0 ? 1 : tensor.shape().size(-1);
      float[] values = tensor.toFloats();
      for (int i = 0; i < values.length; i++) {
        double x = values[i];
        if (!Double.isFinite(x)) continue;
        double turns = (double) (i % channels) * GOLDEN;
        plain.accept(x);
        sizes += Math.abs(x);
        squares += x * x;
        weighted += Math.abs(x) * (turns - Math.floor(turns));
      }
    }

    Optional<Witness> witness() {
      double count = (double) plain.getCount();
      return count == 0
          ? Optional.empty()
          : Optional.of(
              new Witness(
                  plain.getMin(),
                  plain.getMax(),
                  plain.getAverage(),
                  sizes / count,
                  Math.sqrt(squares / count),
                  weighted / count));
    }
  }
}
