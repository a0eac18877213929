package dev.tenon.core.hlo;

import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.Assertion;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.List;

/** StableHLO's random bits, and the custom calls that check something. */
public final class HloEffects {
  private HloEffects() {}

  /** Gives the next state and the bits, which are those that XLA gives for the same state. */
  @Mnemonic("stablehlo.rng_bit_generator")
  public record RngBitGenerator(Value state, Kind algorithm, DType type, Shape shape)
      implements Op {
    /** The generators. The default is Philox. */
    public enum Kind {
      DEFAULT,
      THREE_FRY,
      PHILOX
    }

    @Override
    public List<TensorType> inferAll() {
      Check.type(each -> each == DType.U64 || each == DType.U32, state);
      long bits = Check.rank(state, 1).count() * state.dtype().bits();
      Check.that(
          bits == 128 || (bits == 192 && algorithm != Kind.THREE_FRY),
          "%s is not a state of %s",
          state,
          algorithm);
      Check.that(type.isReal() && type.bits() >= 8, "random bits cannot be %s", type);
      return List.of(state.type(), new TensorType(type, shape));
    }
  }

  /** Fails unless the two agree, and otherwise gives true. NaN agrees with NaN. */
  @Mnemonic("check.*")
  public record Expect(Kind kind, Value actual, Value expected) implements Op.Single {
    /** How far floats may be apart. */
    public enum Kind {
      /** Not at all. */
      EXPECT_EQ,
      /** By 3 units in the last place. */
      EXPECT_CLOSE,
      /** By 0.001. */
      EXPECT_ALMOST_EQ,
      /** By 0.0001. */
      EQ
    }

    @Override
    public TensorType infer() {
      Check.type(type -> type != DType.STRING, actual, expected);
      HloCheck.sameShape(List.of(actual, expected));
      return TensorType.of(DType.BOOL);
    }

    @Override
    public Effect effect() {
      return Effect.WRITES;
    }
  }

  /** JAX's condition on the sizes of the inputs. The rest of the module is undefined for others. */
  @Mnemonic("stablehlo.shape_assertion")
  public record ShapeAssertion(Value condition, List<Value> sizes, String message)
      implements Assertion {
    @Override
    public List<TensorType> inferAll() {
      Check.type(DType.BOOL::equals, condition);
      operands().forEach(operand -> Check.rank(operand, 0));
      return List.of();
    }

    @Override
    public List<Value> data() {
      return sizes;
    }
  }
}
