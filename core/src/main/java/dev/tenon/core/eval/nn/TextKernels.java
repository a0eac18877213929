package dev.tenon.core.eval.nn;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.eval.math.FarmHash;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Texts.Ngrams;
import dev.tenon.core.nn.Texts.SgnnProjection;
import dev.tenon.core.nn.Texts.Tokenize;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.LongStream;

/** Reference kernels of the text ops. */
final class TextKernels {
  private static final Pattern TOKEN = Pattern.compile("\\P{IsWhite_Space}+");

  private TextKernels() {}

  @Evaluates
  static List<Tensor> tokenize(Tokenize op, List<TensorType> types) {
    Tensor input = op.input().tensor();
    List<String> tokens = new ArrayList<>();
    long[] splits = new long[Limit.narrow(input.count() + 1)];
    for (int i = 0; i < input.count(); i++) {
      String text = new String(input.getString(i).getBytes(ISO_8859_1), UTF_8);
      TOKEN
          .matcher(text)
          .results()
          .forEach(token -> tokens.add(new String(token.group().getBytes(UTF_8), ISO_8859_1)));
      splits[i + 1] = tokens.size();
    }
    List<Tensor> results =
        new ArrayList<>(List.of(Tensor.strings(Shape.of(tokens.size()), tokens)));
    if (types.size() == 3)
      results.add(Tensor.ofLongs(types.get(1), row -> row * input.shape().size(1)));
    if (types.size() > 1) results.add(Tensor.vector(DType.I64, splits));
    return results;
  }

  @Evaluates
  static List<Tensor> ngrams(Ngrams op, List<TensorType> types) {
    Tensor input = op.input().tensor();
    boolean dense = op.splits().isEmpty();
    long[] splits =
        dense
            ? LongStream.rangeClosed(0, input.shape().slice(0, input.shape().rank() - 1).count())
                .map(row -> row * input.shape().size(-1))
                .toArray()
            : rowSplits(op.splits().getLast(), input);
    List<String> joined = new ArrayList<>();
    long[] joinedSplits = new long[splits.length];
    for (int row = 1; row < splits.length; row++) {
      for (long first = splits[row - 1]; first + op.width() <= splits[row]; first++) {
        joined.add(
            LongStream.range(first, first + op.width())
                .mapToObj(input::getString)
                .collect(joining(op.separator())));
      }
      joinedSplits[row] = joined.size();
    }
    if (dense) return List.of(Tensor.strings(types.getFirst().shape(), joined));
    List<Tensor> results =
        new ArrayList<>(List.of(Tensor.strings(Shape.of(joined.size()), joined)));
    op.splits().forEach(each -> results.add(each.tensor()));
    results.set(results.size() - 1, Tensor.vector(DType.I64, joinedSplits));
    return results;
  }

  @Evaluates
  static Tensor project(SgnnProjection op, TensorType type) {
    Tensor input = op.input().tensor();
    long[] splits = rowSplits(op.splits(), input);
    long[] hashes =
        LongStream.range(0, input.count())
            .map(
                i ->
                    Long.remainderUnsigned(
                        FarmHash.fingerprint64(input.getString(i).getBytes(ISO_8859_1)),
                        op.buckets()))
            .toArray();
    long half = op.buckets() / 2;
    return Tensor.ofDoubles(
        type,
        at -> {
          int row = (int) (at / op.seeds().size());
          long seed = op.seeds().get((int) (at % op.seeds().size()));
          long sum =
              Arrays.stream(hashes, (int) splits[row], (int) splits[row + 1])
                  .map(hash -> Math.abs(hash * seed) % op.buckets())
                  .map(value -> value > half ? value - op.buckets() : value)
                  .sum();
          return (float) sum / (float) half / (float) (splits[row + 1] - splits[row]);
        });
  }

  private static long[] rowSplits(Value splits, Tensor values) {
    long[] all = splits.tensor().toLongs();
    for (int i = 0; i < all.length; i++) {
      if (all[i] < (i == 0 ? 0 : all[i - 1]) || all[i] > values.count()) {
        throw Code.BAD_INPUT.refuse(
            "the row splits %s do not divide %d values", splits.tensor(), values.count());
      }
    }
    return all;
  }
}
