package dev.tenon.core.eval;

import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.eval.math.Philox;
import dev.tenon.core.ir.Check;
import dev.tenon.core.nn.Randoms.Multinomial;
import dev.tenon.core.nn.Randoms.RandomFill;
import dev.tenon.core.nn.Randoms.ScrambleSeed;
import dev.tenon.core.nn.Randoms.StatelessFill;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.LongStream;

/** Reference kernels of the random ops. With a seed they draw the numbers that TensorFlow does. */
final class RandomKernels {
  /** TensorFlow moves its counter by this much for each number that a call may need. */
  private static final long RESERVED = 256;

  private RandomKernels() {}

  @Evaluates
  static Tensor random(RandomFill op, Frame frame) {
    TensorType type = Check.infer(op).getFirst();
    return stream(frame, List.of(op.kind(), type), op.seed(), op.seed2(), type.shape().count())
        .fill(op.kind(), type);
  }

  @Evaluates
  static Tensor multinomial(Multinomial op, Frame frame) {
    TensorType type = Check.infer(op).getFirst();
    Tensor logits = op.logits().tensor();
    int classes = Limit.narrow(logits.shape().size(1));
    long count = type.shape().size(1);
    Check.that(classes > 0, "there is no class to draw");
    long draws =
        type.shape().size(0) * Math.ceilDiv(count, 4) * (logits.dtype() == DType.F64 ? 8 : 4);
    Philox philox = stream(frame, type, op.seed(), op.seed2(), draws);
    TensorBuffer out = new TensorBuffer(type);
    for (long row = 0; row < type.shape().size(0); row++) {
      double[] sums =
          LongStream.range(row * classes, (row + 1) * classes)
              .mapToDouble(logits::getDouble)
              .toArray();
      double most = Arrays.stream(sums).filter(Double::isFinite).max().orElse(0);
      Arrays.setAll(
          sums,
          i ->
              (i == 0 ? 0 : sums[i - 1])
                  + (Double.isFinite(sums[i]) ? StrictMath.exp(sums[i] - most) : 0));
      for (long i = 0; i < count; i++) {
        double drawn = philox.nextUniform(DType.F64) * sums[classes - 1];
        out.setLong(row * count + i, Arrays.stream(sums).takeWhile(sum -> sum <= drawn).count());
      }
    }
    return out.freeze();
  }

  private static Philox stream(Frame frame, Object owner, long seed, long seed2, long draws) {
    if (seed == 0 && seed2 == 0) return new Philox(ThreadLocalRandom.current().nextLong(), 0, 0);
    return new Philox(
        seed, frame.state().advance(List.of(owner, seed, seed2), draws * RESERVED), seed2);
  }

  @Evaluates
  static Tensor stateless(StatelessFill op, TensorType type) {
    Tensor counter = op.counter().tensor();
    return new Philox(op.key().tensor().getLong(0), counter.getLong(0), counter.getLong(1))
        .fill(op.kind(), type);
  }

  @Evaluates
  static List<Tensor> scrambleSeed(ScrambleSeed op, List<TensorType> unused) {
    Tensor seed = op.seed().tensor();
    Philox mixer = new Philox(ScrambleSeed.KEY, seed.getLong(0), seed.getLong(1));
    return List.of(
        Tensor.vector(DType.U64, mixer.nextLong()), Tensor.vector(DType.U64, 0, mixer.nextLong()));
  }
}
