package dev.tenon.compiler.quantize;

import dev.tenon.compiler.Passes;
import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.FakeQuant;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.Integers.DequantizeRows;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Tensor;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Brings all that a model says of its own quantization into one form: floats, with a quantize and a
 * dequantize wherever an activation has a scale. Weights become plain floats, which loses nothing,
 * since {@link WeightScales} finds the grid that they lie on.
 */
final class Trained extends Copier {
  /** Pending weights are computed once, as they are about to be read many times. */
  private final Map<Tensor, Value> resolved = new HashMap<>();

  private boolean changed;

  private Trained() {}

  static Program normalize(Program program) {
    Trained first = new Trained();
    Program plain = first.apply(program);
    // Batch norms and biases can now fold into the weights.
    return first.changed ? new Trained().apply(Passes.optimize(plain)) : plain;
  }

  private Program apply(Program program) {
    return program.mapBodies(body -> copy(body, body.parameterTypes()));
  }

  @Override
  protected List<Value> emit(Op original, Builder b) {
    Op op = OpSchema.map(original, this::resolve, region -> region);
    Value replacement =
        switch (op) {
          case Dequantize(var stored) when stored.isConstant() -> widen(stored);
          case Cast(var stored, var to)
              when stored.isConstant() && stored.dtype().isInteger() && to.isFloat() ->
              Value.of(Evaluator.fold(op).getFirst());
          case DequantizeRows(var table, var ids)
              when table.isConstant() && table.dtype().isSigned() ->
              b.gather(widen(table), ids, 0);
          case Hybrid hybrid
              when hybrid.weights().isConstant() && hybrid.weights().dtype().isSigned() ->
              b.emit(hybrid.with(widen(hybrid.weights())));
          case FakeQuant fake -> annotate(fake, b);
          default -> null;
        };
    changed |= replacement != null;
    return replacement == null ? b.emitAll(op) : List.of(replacement);
  }

  private Value resolve(Value operand) {
    return operand.isConstant() && operand.tensor().pendingDepth() > 0
        ? resolved.computeIfAbsent(operand.tensor(), pending -> Value.of(pending.resolved()))
        : operand;
  }

  private Value widen(Value stored) {
    return resolved.computeIfAbsent(
        stored.tensor(),
        _ -> Value.of(Evaluator.fold(new Dequantize(stored)).getFirst().resolved()));
  }

  private static @Nullable Value annotate(FakeQuant op, Builder b) {
    if (!op.min().isConstant() || !op.max().isConstant() || op.min().rank() > 0) return null;
    FakeQuant.Grid grid = op.grid(0);
    return annotate(
        op.input(),
        grid.step(),
        op.firstLevel() - grid.zeroPoint(),
        op.lastLevel() - grid.zeroPoint(),
        b);
  }

  /**
   * Rounds to the multiples of a step from {@code low} to {@code high}; null if no kernel has that
   * grid.
   */
  static @Nullable Value annotate(Value x, float step, long low, long high, Builder b) {
    DType storage = high - low < 1 << Byte.SIZE ? DType.I8 : DType.I16;
    long zero = storage == DType.I8 ? storage.max() - high : 0;
    if (!(step >= Range.LEAST_SCALE) || low + zero < storage.min() || high + zero > storage.max())
      return null;
    // Saturation does the clamping, unless levels are left over. A narrow range's one is not worth
    // an op.
    if (low + zero > storage.min() + 1)
      x = low == 0 ? b.relu(x) : b.max(x, b.like(x, (double) low * step));
    if (high + zero < storage.max()) x = b.min(x, b.like(x, (double) high * step));
    return b.emit(
        new Dequantize(b.emit(new Quantize(x, storage, Quantization.perTensor(step, zero)))));
  }
}
