package dev.tenon.core.nn;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.LongStream;

/** Ops that end a call with an error when its data breaks a condition. */
public final class Checks {
  private static final Pattern PLACEHOLDER = Pattern.compile("\\{(\\d{1,9})}");
  private static final int MOST_SHOWN = 10;

  private Checks() {}

  /**
   * An op that fails with a message unless every element of its condition is true. The builder
   * drops one that is known to hold. No format that Tenon writes can hold one.
   */
  public interface Assertion extends Op {
    Value condition();

    /** The values that {0}, {1}, ... stand for in the message. */
    List<Value> data();

    String message();

    @Override
    default Effect effect() {
      return Effect.WRITES;
    }

    /** Whether the condition is a constant that holds. */
    default boolean isProven() {
      return condition().isConstant() && condition().tensor().resolved().allMatch(x -> x != 0);
    }

    /** The message with its constant data filled in, and a question mark for the rest. */
    default String text() {
      return PLACEHOLDER
          .matcher(message())
          .replaceAll(
              match -> {
                int index = Integer.parseInt(match.group(1));
                return Matcher.quoteReplacement(
                    index < data().size() ? show(data().get(index)) : match.group());
              });
    }

    default Refusal failure() {
      return Code.BAD_INPUT.refuse("%s", text());
    }
  }

  private static String show(Value value) {
    if (!value.isConstant()) return "?";
    Tensor tensor = value.tensor().resolved();
    if (value.rank() == 0) return tensor.format(0);
    return LongStream.range(0, Math.min(tensor.count(), MOST_SHOWN))
        .mapToObj(tensor::format)
        .collect(Collectors.joining(" ", "[", tensor.count() > MOST_SHOWN ? " ...]" : "]"));
  }

  /** A condition that the model or one of its operators places on the data. */
  @Mnemonic("nn.assert")
  public record Assert(Value condition, List<Value> data, String message) implements Assertion {
    @Override
    public List<TensorType> inferAll() {
      Check.type(DType.BOOL::equals, condition);
      return List.of();
    }
  }

  /**
   * The indices as they are, each of which must be at least 0 and less than the extent. It goes
   * before an op that would clamp or ignore the others. Since that op needs its result, the check
   * survives in a .tflite, which an assertion does not.
   */
  @Mnemonic("nn.checked_*")
  public record CheckedIndex(Kind kind, Value indices, Value extent) implements Op.Single {
    /** What the indices are, which decides only how a failure is worded. */
    public enum Kind {
      INDEX,
      /** That of a token, in a table with a row for each. */
      POSITION,
      /** Where new rows start in a cache of a fixed size. */
      CACHE_START
    }

    /** The extent that rules out only negative indices, as for a list that grows to fit. */
    public static final int UNBOUNDED = Integer.MAX_VALUE;

    @Override
    public TensorType infer() {
      Check.rank(extent, 0);
      Check.type(type -> type == DType.I32 || type == DType.I64, indices, extent);
      return indices.type();
    }

    /** Refuses an index that is out of range. */
    public void require(long index, long extent) {
      if (kind != Kind.INDEX && index >= extent)
        throw (kind == Kind.POSITION
                ? Code.BAD_INPUT.refuse(
                    "the position %d is beyond the model's tables, which end at %d",
                    index, extent - 1)
                : Code.BAD_INPUT.refuse(
                    "the cache is full: the new rows start at %d, but fit only up to %d",
                    index, extent - 1))
            .hint("start a new sequence, or export the model for longer ones");
      if (extent == 0)
        throw Code.BAD_INPUT.refuse(
            "the index %d is out of range, as there are no elements", index);
      if (extent == UNBOUNDED && index < 0)
        throw Code.BAD_INPUT.refuse("the index %d is negative", index);
      Check.index(index, extent);
    }
  }
}
