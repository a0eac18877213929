package dev.tenon.core.eval.nn;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.eval.math.FarmHash;
import dev.tenon.core.nn.Projections.HashProjection;
import dev.tenon.core.nn.Projections.SkipGrams;
import dev.tenon.core.tensor.PackedBytes;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongUnaryOperator;
import java.util.stream.LongStream;

/** Reference kernels of skip-grams and hash projections. */
final class ProjectionKernels {
  private static final int MOST_GRAMS = 1 << 24;

  private ProjectionKernels() {}

  @Evaluates
  static Tensor skipGrams(SkipGrams op, TensorType unused) {
    String text = op.text().tensor().getString(0);
    List<String> words = new ArrayList<>(List.of(text.split("\\s", -1)));
    // LiteRT drops a first word that has a space before it.
    if (words.size() > 1 && words.getFirst().isEmpty()) words.set(1, words.size() == 2 ? text : "");
    words.removeIf(String::isEmpty);
    List<String> grams = new ArrayList<>();
    for (int first = 0; words.size() >= op.size() && first < words.size(); first++)
      extend(op, words, first, 1, words.get(first), grams);
    return Tensor.strings(Shape.of(grams.size()), grams);
  }

  private static void extend(
      SkipGrams op, List<String> words, int last, int size, String gram, List<String> grams) {
    for (int next = last + 1;
        size < op.size() && next < words.size() && next - last - 1 <= op.skip();
        next++) {
      extend(op, words, next, size + 1, gram + " " + words.get(next), grams);
    }
    if (op.shorter() || size == op.size()) grams.add(gram);
    if (grams.size() > MOST_GRAMS) throw Code.LIMIT.refuse("the text has too many skip-grams");
  }

  @Evaluates
  static Tensor hashProjection(HashProjection op, TensorType type) {
    Tensor input = op.input().tensor();
    // Of strings, the bytes as they are packed are hashed, offsets and all.
    byte[] bytes = PackedBytes.pack(input).toArray(JAVA_BYTE);
    int rows = Limit.narrow(input.shape().size(0));
    byte[] seeds = op.seeds().tensor().bytes().toArray(JAVA_BYTE);
    byte[] key = new byte[Float.BYTES + bytes.length / rows];
    LongUnaryOperator bit =
        seed -> {
          System.arraycopy(seeds, (int) seed * Float.BYTES, key, 0, Float.BYTES);
          double score = 0;
          for (int row = 0; row < rows; row++) {
            System.arraycopy(
                bytes, row * (bytes.length / rows), key, Float.BYTES, bytes.length / rows);
            score +=
                (double) FarmHash.fingerprint64(key)
                    * (op.weights().isEmpty()
                        ? 1
                        : op.weights().getFirst().tensor().getDouble(row));
          }
          return score > 0 ? 1 : 0;
        };
    long bits = op.seeds().shape().size(1);
    return Tensor.ofLongs(
        type,
        op.packed()
            ? i ->
                LongStream.range(i * bits, (i + 1) * bits)
                    .map(bit)
                    .reduce(i, (high, low) -> 2 * high + low)
            : bit);
  }
}
