package dev.tenon.driver.verify;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.Frame;
import dev.tenon.core.eval.Probe;
import dev.tenon.core.eval.State;
import dev.tenon.core.hlo.HloDialect;
import dev.tenon.core.hlo.HloElementwise.HloBinary;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.LongToDoubleFunction;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Checks the raising of a StableHLO program that is too large to run as it is. Probes around each
 * op survive raising, so the raised program shows what went into the op and what its replacement
 * gave. The reference evaluator then computes {@linkplain Excerpt excerpts} of the original op from
 * the same operands.
 */
final class RaisingCheck {
  /** In products. One excerpt then takes some seconds. */
  private static final double MOST_COST = 5e8;

  private final SplittableRandom random = new SplittableRandom(0);
  private final Set<Operation> unchecked = new HashSet<>();
  private final Set<String> gaps = new LinkedHashSet<>();
  private @Nullable String difference;

  /** Makes the calls until each op has been seen at work, or one is wrong. */
  RaisingCheck(Program program, UnaryOperator<Program> raise, List<RecordedCall> calls) {
    Program probed =
        raise.apply(program.mapBodies(body -> new Probing().copy(body, body.parameterTypes())));
    try (StatefulRunner session = new StatefulRunner(probed, 8 * StatefulRunner.STEP_BUDGET)) {
      for (RecordedCall call : calls) {
        if (difference == null && !unchecked.isEmpty()) Reference.repeat(call, probed, session);
      }
    } catch (Refusal refusal) {
      gaps.add("raising could not be checked (" + refusal.diagnostics().getFirst().message() + ")");
    }
  }

  /** The verdict on a raised program, extended to the program as it was before. */
  Verdict extend(Verdict verdict) {
    if (difference != null) return new Verdict.Differs(difference);
    return verdict instanceof Verdict.Agrees(var error, var coverage, var others)
        ? new Verdict.Agrees(error, coverage, Lists.concat(others, List.copyOf(gaps)))
        : verdict;
  }

  /** Besides StableHLO's own ops, raising replaces two that follow from its quantized types. */
  private static boolean mayBeRaised(Operation operation) {
    return switch (operation.op()) {
      case Dequantize op -> op.input().dtype() == DType.I32;
      case Transpose op -> op.input().producer() instanceof Dequantize;
      case Op op -> HloDialect.has(op) && operation.effect() == Effect.NONE;
    };
  }

  private final class Probing extends Copier {
    /** A region of single elements is checked with its op, and a probe would hide its meaning. */
    private boolean inRegion;

    @Override
    public void copy(Operation operation, Builder b) {
      if (inRegion || !mayBeRaised(operation)) {
        super.copy(operation, b);
        return;
      }
      inRegion = true;
      super.copy(operation, b);
      inRegion = false;
      if (operation.results().stream().allMatch(result -> copyOf(result).isConstant())) return;
      unchecked.add(operation);
      List<Value> watched =
          Lists.concat(operation.inputs(), operation.results()).stream()
              .filter(value -> !value.isConstant())
              .distinct()
              .toList();
      Map<Value, Tensor> seen = new HashMap<>();
      for (Value value : watched) {
        b.emitAll(
            new Probe(
                copyOf(value),
                tensor -> {
                  if (difference != null || !unchecked.contains(operation)) return;
                  // The tensor's memory may be used again before the next probe.
                  seen.put(value, TensorBuffer.copyOf(tensor).freeze().as(tensor.type()));
                  if (value != watched.getLast()) return;
                  check(operation, seen);
                  seen.clear();
                }));
      }
    }
  }

  private void check(Operation operation, Map<Value, Tensor> seen) {
    Op op =
        OpSchema.map(
            operation.op(),
            x -> x.isConstant() ? x : Value.of(requireNonNull(seen.get(x))),
            region -> region);
    State none = new State(List.of());
    Frame frame = new Frame(none, new Evaluator(none), x -> requireNonNull(seen.get(x)));
    List<Tensor> results =
        operation.results().stream().map(x -> requireNonNull(seen.get(x))).toList();
    String name = op.mnemonic() + " in " + operation.location().describe();
    if (!results.stream()
        .map(Tensor::shape)
        .toList()
        .equals(Check.infer(op).stream().map(type -> type.shape()).toList())) {
      difference = "raising " + name + " changes the shape of its result";
      return;
    }
    if (results.getFirst().count() == 0) {
      unchecked.remove(operation);
      return;
    }
    for (Excerpt excerpt : Excerpt.of(op, random)) {
      if (excerpt.cost() > MOST_COST) {
        gaps.add("the raising of " + name + " is too costly to check");
        unchecked.remove(operation);
        return;
      }
      Op part = excerpt.op();
      List<Tensor> wanted = evaluate(part, operation, frame);
      for (int i = 0; i < wanted.size(); i++) {
        Tensor want = wanted.get(i);
        Tensor got = excerpt.of(results.get(i));
        // Ops that move elements are compared whole, which is only quick as bytes.
        if (excerpt.isLarge() && got.equals(want)) {
          unchecked.remove(operation);
          continue;
        }
        Comparison comparison = new Comparison(got, want, 0, 1);
        if (!comparison.isClose()
            && !(want.dtype().part().isFloat()
                && comparison.isWithin(List.of(rounded(part, operation, frame, want, i))))) {
          difference =
              "raising %s changes its result, which from %s on %s"
                  .formatted(name, Arrays.toString(excerpt.corner()), comparison.describe());
          return;
        }
        if (comparison.isTelling() || !comparison.isClose()) unchecked.remove(operation);
      }
    }
  }

  private static List<Tensor> evaluate(Op op, Operation original, Frame frame) {
    return Evaluator.evaluate(
        new Operation(op, Check.infer(op), List.of(), original.location()), frame);
  }

  /**
   * A result moved by as much as rounding can explain. In any order, the error of a sum is at most
   * the unit roundoff times the number of terms times the sum of their magnitudes.
   */
  private static Tensor rounded(Op op, Operation original, Frame frame, Tensor want, int result) {
    if (op instanceof Dequantize(Value steps)) {
      // The two forms may round a tie to different steps.
      double step = Collections.max(requireNonNull(steps.type().quantization()).scales());
      return moved(want, _ -> step);
    }
    if (Excerpt.terms(op) <= 1 || !op.regions().stream().allMatch(RaisingCheck::rounds))
      return want;
    Op magnitudes = OpSchema.map(op, RaisingCheck::magnitudes, region -> region);
    Tensor sums = evaluate(magnitudes, original, frame).get(result);
    // Products are summed in at least f32, and regions in their own type.
    double roundoff =
        switch (want.dtype().part()) {
          case F64 -> 0x1p-53;
          case F16 -> op.regions().isEmpty() ? 0x1p-24 : 0x1p-11;
          case BF16 -> op.regions().isEmpty() ? 0x1p-24 : 0x1p-8;
          default -> 0x1p-24;
        };
    double share = roundoff * (double) Excerpt.terms(op);
    return moved(want, i -> share * Math.abs(sums.getDouble(i)));
  }

  /** Whether a reduction's body adds or multiplies. An extreme is exact in any order. */
  private static boolean rounds(Block body) {
    return body.results().getFirst().producer() instanceof HloBinary step
        && (step.kind() == HloBinary.Kind.ADD || step.kind() == HloBinary.Kind.MULTIPLY);
  }

  private static Tensor moved(Tensor x, LongToDoubleFunction amount) {
    TensorBuffer out = new TensorBuffer(x.type());
    for (long i = 0; i < x.count(); i++) {
      double real = x.getDouble(i) + amount.applyAsDouble(i);
      if (x.dtype().isComplex()) out.setComplex(i, real, x.getImaginary(i));
      else out.setDouble(i, real);
    }
    return out.freeze();
  }

  private static Value magnitudes(Value x) {
    if (!x.dtype().part().isFloat()) return x;
    Tensor values = x.tensor().resolved();
    return Value.of(
        Tensor.ofDoubles(x.type(), i -> Math.hypot(values.getDouble(i), values.getImaginary(i))));
  }
}
