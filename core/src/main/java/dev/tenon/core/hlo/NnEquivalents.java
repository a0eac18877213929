package dev.tenon.core.hlo;

import static java.util.Map.entry;

import dev.tenon.core.hlo.HloElementwise.HloBinary;
import dev.tenon.core.hlo.HloElementwise.HloUnary;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import java.util.Map;
import java.util.Optional;

/**
 * The elementwise functions that mean the same in StableHLO and in nn, on the types that both take.
 */
public final class NnEquivalents {
  public static final Map<HloUnary.Kind, Unary.Kind> UNARY =
      Map.ofEntries(
          entry(HloUnary.Kind.ABS, Unary.Kind.ABS),
          entry(HloUnary.Kind.CBRT, Unary.Kind.CBRT),
          entry(HloUnary.Kind.CEIL, Unary.Kind.CEIL),
          entry(HloUnary.Kind.COSINE, Unary.Kind.COS),
          entry(HloUnary.Kind.EXPONENTIAL, Unary.Kind.EXP),
          entry(HloUnary.Kind.EXPONENTIAL_MINUS_ONE, Unary.Kind.EXPM1),
          entry(HloUnary.Kind.FLOOR, Unary.Kind.FLOOR),
          entry(HloUnary.Kind.LOG, Unary.Kind.LOG),
          entry(HloUnary.Kind.LOG_PLUS_ONE, Unary.Kind.LOG1P),
          entry(HloUnary.Kind.LOGISTIC, Unary.Kind.SIGMOID),
          entry(HloUnary.Kind.NEGATE, Unary.Kind.NEG),
          entry(HloUnary.Kind.NOT, Unary.Kind.NOT),
          entry(HloUnary.Kind.ROUND_NEAREST_EVEN, Unary.Kind.ROUND),
          entry(HloUnary.Kind.RSQRT, Unary.Kind.RSQRT),
          entry(HloUnary.Kind.SIGN, Unary.Kind.SIGN),
          entry(HloUnary.Kind.SINE, Unary.Kind.SIN),
          entry(HloUnary.Kind.SQRT, Unary.Kind.SQRT),
          entry(HloUnary.Kind.TAN, Unary.Kind.TAN),
          entry(HloUnary.Kind.TANH, Unary.Kind.TANH));

  /**
   * nn refuses an integer divisor of zero and a negative integer exponent, and StableHLO does not.
   */
  public static final Map<HloBinary.Kind, Binary.Kind> BINARY =
      Map.ofEntries(
          entry(HloBinary.Kind.ADD, Binary.Kind.ADD),
          entry(HloBinary.Kind.AND, Binary.Kind.AND),
          entry(HloBinary.Kind.ATAN2, Binary.Kind.ATAN2),
          entry(HloBinary.Kind.DIVIDE, Binary.Kind.DIV),
          entry(HloBinary.Kind.MAXIMUM, Binary.Kind.MAXIMUM),
          entry(HloBinary.Kind.MINIMUM, Binary.Kind.MINIMUM),
          entry(HloBinary.Kind.MULTIPLY, Binary.Kind.MUL),
          entry(HloBinary.Kind.OR, Binary.Kind.OR),
          entry(HloBinary.Kind.POWER, Binary.Kind.POW),
          entry(HloBinary.Kind.REMAINDER, Binary.Kind.REMAINDER),
          entry(HloBinary.Kind.SUBTRACT, Binary.Kind.SUB),
          entry(HloBinary.Kind.XOR, Binary.Kind.XOR));

  private NnEquivalents() {}

  /** Looks a table up from nn's side. */
  public static <H, N> Optional<H> of(Map<H, N> table, N kind) {
    return table.entrySet().stream()
        .filter(each -> each.getValue().equals(kind))
        .map(Map.Entry::getKey)
        .findFirst();
  }
}
