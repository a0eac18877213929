package dev.tenon.core.nn;

import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.stream.IntStream;

/** Code that is not Tenon's. */
public final class Foreign {
  private Foreign() {}

  /**
   * A .tflite custom operator that Tenon carries but cannot run. It may do anything, so it is never
   * folded, merged, moved or dropped.
   *
   * @param options a vector of bytes that only its kernel understands
   */
  @Mnemonic("nn.custom")
  public record Custom(List<Value> inputs, String name, Tensor options, List<TensorType> results)
      implements Op {
    /** How the name begins for an op that the Flex delegate hands to TensorFlow. */
    public static final String FLEX = "Flex";

    @Override
    public List<TensorType> inferAll() {
      Check.that(options.dtype() == DType.U8, "the options must be bytes, not %s", options.type());
      return results;
    }

    @Override
    public Effect effect() {
      return Effect.WRITES;
    }
  }

  /**
   * A part of a .tflite that a delegate knows by its name, such as {@code odml.rms_norm}, and may
   * run in its own way. Everything else runs its decomposition, which takes the inputs and captures
   * nothing. No rule looks across its edge.
   *
   * @param attributes a vector of bytes that only the delegate understands, in the given format
   */
  @Mnemonic("nn.named_call")
  public record NamedCall(
      List<Value> inputs,
      String name,
      int version,
      Tensor attributes,
      int format,
      Block decomposition)
      implements Op {
    @Override
    public List<TensorType> inferAll() {
      List<TensorType> taken = decomposition.parameterTypes();
      Check.that(
          attributes.dtype() == DType.U8,
          "the attributes must be bytes, not %s",
          attributes.type());
      Check.that(
          taken.size() == inputs.size()
              && IntStream.range(0, taken.size())
                  .allMatch(i -> taken.get(i).mayEqual(inputs.get(i).type())),
          "the decomposition of %s takes %s, but gets %s",
          name,
          taken,
          inputs);
      return decomposition.resultTypes();
    }
  }
}
