package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.Selection.Form;
import dev.tenon.compiler.quantize.calibrate.Distribution;
import dev.tenon.compiler.quantize.calibrate.Patches;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.Images.Resize;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntToDoubleFunction;
import java.util.function.Predicate;
import java.util.stream.DoubleStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Cross-layer equalization. A tensor has one scale, so its quiet channels get few levels. Where
 * only ops that commute with a positive gain lie between two layers, the first amplifies those
 * channels and the second attenuates them again. The gains stay within the range that was chosen,
 * so the statistics still hold.
 */
final class Equalization {
  /**
   * The power of a channel's spare room that it is given. A dense layer pays for a gain with
   * coarser weights, so there the two share. A depthwise layer's own scales absorb it.
   */
  private static final double DENSE_SHARE = 0.5;

  private static final double DEPTHWISE_SHARE = 0.75;

  private final Selection selection;
  private final Solver solver;
  private final Evidence evidence;
  private final Map<Operation, double[]> outputGains = new HashMap<>();
  private final Map<Operation, double[]> inputGains = new HashMap<>();

  Equalization(
      Selection selection, Solver solver, Evidence evidence, Predicate<Operation> perTensor) {
    this.selection = selection;
    this.solver = solver;
    this.evidence = evidence;
    selection
        .forms()
        .forEach(
            (operation, form) -> {
              if (operation.op() instanceof Weighted layer
                  && form.storage() == DType.I8
                  && !form.results(operation).isEmpty())
                equalize(operation, layer, form, perTensor);
            });
  }

  IntToDoubleFunction outputGains(Operation layer) {
    return lookUp(outputGains.get(layer));
  }

  IntToDoubleFunction inputGains(Operation layer) {
    return lookUp(inputGains.get(layer));
  }

  private static IntToDoubleFunction lookUp(double @Nullable [] gains) {
    return channel -> gains == null ? 1 : gains[channel];
  }

  private void equalize(
      Operation operation, Weighted layer, Form form, Predicate<Operation> perTensor) {
    Operation clamp = form.clamp();
    if (clamp != null && !commutes(clamp)) return;
    double[] room = new double[Limit.narrow(layer.bias().shape().count())];
    Arrays.fill(room, Double.POSITIVE_INFINITY);
    List<Operation> consumers = new ArrayList<>();
    if (!follow(form.results(operation).getFirst(), room, consumers) || consumers.isEmpty()) return;
    if (perTensor.test(operation)) {
      WeightMatrix filter = new WeightMatrix(layer.filter().tensor(), layer.filterOutputAxis());
      float greatest = Math.abs(filter.extreme(0, filter.size()));
      Arrays.setAll(
          room,
          row ->
              filter.magnitude(row) == 0
                  ? room[row]
                  : Math.min(room[row], greatest / filter.magnitude(row)));
    }
    double share =
        consumers.stream()
                .allMatch(each -> each.op() instanceof DepthwiseConv && !perTensor.test(each))
            ? DEPTHWISE_SHARE
            : DENSE_SHARE;
    double[] gains =
        DoubleStream.of(room)
            .map(spare -> Double.isInfinite(spare) ? 1 : Math.pow(Math.max(1, spare), share))
            .toArray();
    outputGains.put(operation, gains);
    consumers.forEach(consumer -> inputGains.put(consumer, gains));
  }

  /**
   * Whether all that uses the value can take a gain. Narrows each channel's room to the value's.
   */
  private boolean follow(Value value, double[] room, List<Operation> consumers) {
    if (evidence.flow().isReturned(value) || !value.dim(-1).is(room.length)) return false;
    if (!(value.producer() instanceof Op.Moves)) {
      Distribution seen = evidence.seen(value).orElse(null);
      if (seen == null || seen.channels() != room.length) return false;
      Affine grid = solver.grid(value, DType.I8);
      for (int c = 0; c < room.length; c++) {
        if (seen.max(c) > 0) room[c] = Math.min(room[c], Range.high(grid) / seen.max(c));
        if (seen.min(c) < 0) room[c] = Math.min(room[c], Range.low(grid) / seen.min(c));
      }
    }
    for (Operation user : evidence.flow().readers(value)) {
      Form form = selection.forms().get(user);
      if (form == null || form.storage() != DType.I8 || user.operands().getFirst() != value)
        return false;
      if (user.op() instanceof Weighted layer && Patches.of(layer).isPresent()) consumers.add(user);
      else if (!commutes(user) || !follow(user.result(), room, consumers)) return false;
    }
    return true;
  }

  /** Whether a gain for each position on the last axis passes through the op unchanged. */
  private static boolean commutes(Operation operation) {
    return switch (operation.op()) {
      case Clamp clamp -> clamp.is(0, Double.POSITIVE_INFINITY);
      case Binary binary -> binary.kind() == Binary.Kind.PRELU && binary.rhs().isConstant();
      case Pool _, Resize _ -> true;
      case Reshapes _ -> operation.result().rank() > 0;
      case Pad pad ->
          pad.fill().isAll(0)
              && pad.amounts().isConstant()
              && LongStream.of(pad.amounts().tensor().toLongs())
                  .skip(2L * pad.input().rank() - 2)
                  .allMatch(amount -> amount == 0);
      case Reduce reduce ->
          reduce.kind() != Reduce.Kind.PROD && !reduce.axes().contains(reduce.input().rank() - 1);
      default -> false;
    };
  }
}
