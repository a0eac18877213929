package dev.tenon.driver.run;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.LongUnaryOperator;
import java.util.function.UnaryOperator;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Greedy decoding with a language model whose inputs and outputs have the names that Hugging Face
 * gives them. The caller carries the cache.
 */
public final class Generation {
  private static final String IDS = "input_ids";
  private static final String MASK = "attention_mask";
  private static final String POSITIONS = "position_ids";
  private static final String LOGITS = "logits";

  private final Signature signature;
  private final Map<String, Tensor> inputs;

  /** A mask or positions that the prompt lacks are those of sequences with no padding. */
  public Generation(Signature signature, Map<String, Tensor> prompt) {
    this.signature = signature;
    inputs = new LinkedHashMap<>(prompt);
    Tensor ids = prompt.get(IDS);
    if (!signature.inputs().contains(IDS) || !signature.outputs().contains(LOGITS))
      throw Code.BAD_INPUT.refuse(
          "to generate, a model needs an input '%s' and an output '%s'", IDS, LOGITS);
    if (ids == null || ids.shape().rank() != 2 || ids.count() == 0)
      throw Code.BAD_INPUT
          .refuse("there is no prompt")
          .hint("give '" + IDS + "' with a row of token ids for each sequence");
    if (!inputs.containsKey(MASK)) put(MASK, ids.shape(), _ -> 1);
    Tensor mask = inputs.get(MASK);
    if (mask != null && !mask.shape().equals(ids.shape()))
      throw Code.BAD_INPUT.refuse("'%s' is %s, but '%s' is %s", MASK, mask.type(), IDS, ids.type());
    long length = ids.shape().size(1);
    for (long row = 1; mask != null && row <= ids.shape().size(0); row++) {
      if (mask.getLong(row * length - 1) == 0)
        throw Code.BAD_INPUT.refuse("a prompt ends in padding").hint("pad prompts on the left");
    }
    if (!inputs.containsKey(POSITIONS)) put(POSITIONS, ids.shape(), i -> position(mask, i, length));
  }

  /** One sequence of the token 0. */
  public static Map<String, Tensor> blankPrompt(Signature signature, int length) {
    int position = signature.inputs().indexOf(IDS);
    DType type = position < 0 ? DType.I64 : signature.body().parameters().get(position).dtype();
    return Map.of(IDS, Tensor.zeros(TensorType.of(type, 1, length)));
  }

  /** Padding takes no positions. */
  private static long position(@Nullable Tensor mask, long index, long length) {
    return LongStream.range(index - index % length, index)
        .filter(before -> mask == null || mask.getLong(before) != 0)
        .count();
  }

  /** The next tokens, with a row for each sequence. */
  public Tensor take(int count, UnaryOperator<Map<String, Tensor>> call) {
    List<long[]> steps = new ArrayList<>();
    while (steps.size() < count) steps.add(next(call));
    return Tensor.ofLongs(
        TensorType.of(DType.I64, steps.getFirst().length, count),
        i -> steps.get((int) (i % count))[(int) (i / count)]);
  }

  /** Calls the model once, and gives the best token for each sequence. */
  public long[] next(UnaryOperator<Map<String, Tensor>> call) {
    long[] tokens = best(Objects.requireNonNull(call.apply(inputs).get(LOGITS)).resolved());
    Shape column = Shape.of(tokens.length, 1);
    put(IDS, column, i -> tokens[(int) i]);
    Tensor positions = inputs.get(POSITIONS);
    if (positions != null)
      put(POSITIONS, column, i -> positions.getLong((i + 1) * positions.shape().size(-1) - 1) + 1);
    Tensor mask = inputs.get(MASK);
    if (mask != null) {
      long length = mask.shape().size(1) + 1;
      put(
          MASK,
          Shape.of(tokens.length, length),
          i -> i % length == length - 1 ? 1 : mask.getLong(i - i / length));
    }
    return tokens;
  }

  private static long[] best(Tensor logits) {
    if (logits.shape().rank() < 2 || logits.count() == 0 || !logits.dtype().isReal())
      throw Code.BAD_INPUT.refuse(
          "'%s' is %s, which has no scores to choose by", LOGITS, logits.type());
    long words = logits.shape().size(-1);
    long[] tokens = new long[Limit.narrow(logits.shape().size(0))];
    for (int row = 0; row < tokens.length; row++) {
      long last = (row + 1) * (logits.count() / tokens.length) - words;
      double top = Double.NEGATIVE_INFINITY;
      for (long word = 0; word < words; word++) {
        double score = logits.getDouble(last + word);
        if (score > top) {
          top = score;
          tokens[row] = word;
        }
      }
    }
    return tokens;
  }

  /** Does nothing if the model has no such input. */
  private void put(String name, Shape shape, LongUnaryOperator element) {
    int position = signature.inputs().indexOf(name);
    if (position < 0) return;
    DType type = signature.body().parameters().get(position).dtype();
    inputs.put(name, Tensor.ofLongs(new TensorType(type, shape), element));
  }
}
