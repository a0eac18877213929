package dev.tenon.core.eval.strings;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.ir.Check;
import dev.tenon.core.nn.Strings.FeatureCross;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The reference kernel of feature crosses. */
final class CrossKernels {
  private static final long MULTIPLIER = 0xc6a4a7935bd1e995L;

  private CrossKernels() {}

  @Evaluates
  static List<Tensor> cross(FeatureCross op, List<TensorType> types) {
    long count = op.count().tensor().getLong(0);
    Check.that(count >= 0, "there are %d rows", count);
    Limit.TENSOR_BYTES.check(Math.min(count, Integer.MAX_VALUE) * Long.BYTES, "a cross");
    int rows = Limit.narrow(count + 1) - 1;
    List<long[]> starts = op.rows().stream().map(each -> splits(each.tensor(), rows)).toList();
    long[] splits = new long[rows + 1];
    for (int row = 0; row < rows; row++) {
      long ways = 1;
      for (long[] own : starts) ways = Limit.narrow(ways * (own[row + 1] - own[row]));
      splits[row + 1] = splits[row] + ways;
    }
    TensorBuffer out = new TensorBuffer(TensorType.of(types.getFirst().dtype(), splits[rows]));
    long[] chosen = new long[starts.size()];
    for (int row = 0; row < rows; row++) {
      for (long at = splits[row]; at < splits[row + 1]; at++) {
        // The last feature varies fastest.
        long rest = at - splits[row];
        for (int i = chosen.length - 1; i >= 0; i--) {
          long choices = starts.get(i)[row + 1] - starts.get(i)[row];
          chosen[i] = starts.get(i)[row] + rest % choices;
          rest /= choices;
        }
        if (types.getFirst().dtype() == DType.STRING) out.setString(at, joined(op, chosen));
        else out.setLong(at, mixed(op, chosen));
      }
    }
    return List.of(out.freeze(), Tensor.vector(DType.I64, splits));
  }

  private static long[] splits(Tensor rowOfEach, int rows) {
    long[] splits = new long[rows + 1];
    for (long i = 0; i < rowOfEach.count(); i++) {
      if (i > 0 && rowOfEach.getLong(i) < rowOfEach.getLong(i - 1))
        throw Code.BAD_INPUT.refuse("the values of a feature are not in the order of their rows");
      splits[(int) Check.index(rowOfEach.getLong(i), rows) + 1]++;
    }
    for (int row = 0; row < rows; row++) splits[row + 1] += splits[row];
    return splits;
  }

  private static String joined(FeatureCross op, long[] chosen) {
    return IntStream.range(0, chosen.length)
        .mapToObj(i -> op.features().get(i).tensor().getString(chosen[i]))
        .collect(Collectors.joining(op.separator().tensor().getString(0)));
  }

  /** Folds the hashes with TensorFlow's FingerprintCat64, which is one round of MurmurHash. */
  private static long mixed(FeatureCross op, long[] chosen) {
    long hash = op.features().getFirst().tensor().getLong(chosen[0]);
    for (int i = 1; i < chosen.length; i++) {
      long next = op.features().get(i).tensor().getLong(chosen[i]);
      hash = (hash ^ MULTIPLIER ^ (shiftMix(next * MULTIPLIER) * MULTIPLIER)) * MULTIPLIER;
      hash = shiftMix(shiftMix(hash) * MULTIPLIER);
    }
    long buckets = op.buckets().tensor().getLong(0);
    return Long.remainderUnsigned(hash, buckets > 0 ? buckets : Long.MAX_VALUE);
  }

  private static long shiftMix(long x) {
    return x ^ (x >>> 47);
  }
}
