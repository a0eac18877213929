package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.calibrate.Entry;
import dev.tenon.compiler.quantize.calibrate.Entry.Kind;
import dev.tenon.compiler.quantize.calibrate.Patches;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * What calibration observes in a model that is lowered for one type of activations, by the keys
 * that the statistics are kept under.
 *
 * @param peaks the inputs of softmaxes, whose rows' greatest elements are observed
 */
record Watchlist(
    Program program,
    Dataflow flow,
    Map<String, Value> tensors,
    Map<String, Value> peaks,
    Map<String, Patches> layers) {
  static Watchlist of(Program lowered, Target target, DType storage) {
    Dataflow flow = new Dataflow(lowered, _ -> storage);
    Watchlist list =
        new Watchlist(
            lowered, flow, new LinkedHashMap<>(), new LinkedHashMap<>(), new LinkedHashMap<>());
    for (Value value : storage == DType.F32 ? List.<Value>of() : flow.activations()) {
      Operation producer = value.operation();
      boolean hidden =
          producer != null
              && target
                  .kernel(producer.op(), storage)
                  .flatMap(kernel -> Selection.fusedClamp(producer, kernel, flow))
                  .isPresent();
      if (!hidden && Dataflow.origin(value) == value)
        list.tensors.putIfAbsent(flow.key(value), value);
      if (flow.soleUser(value).filter(Dataflow::isSoftmax).isPresent())
        list.peaks.putIfAbsent(Evidence.peaksKey(flow, value), value);
    }
    for (Operation operation : flow.operations()) {
      if (operation.op() instanceof Weighted layer
          && layer.filter().isConstant()
          && Dataflow.isReal(layer.input())
          && !layer.input().isConstant())
        Patches.of(layer).ifPresent(patches -> list.layers.put(flow.layerKey(operation), patches));
    }
    return list;
  }

  /** Each entry, with the value that it describes. */
  Map<Entry, Value> entries() {
    Map<Entry, Value> entries = new LinkedHashMap<>();
    tensors.forEach((key, value) -> entries.put(new Entry(Kind.TENSOR, key), value));
    peaks.forEach((key, value) -> entries.put(new Entry(Kind.TENSOR, key), value));
    layers.forEach(
        (key, patches) -> entries.put(new Entry(Kind.LAYER, key), patches.layer().input()));
    return entries;
  }
}
