package dev.tenon.driver.device;

import dev.tenon.core.build.Assertions;
import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.device.Hardware;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.run.Executable;
import dev.tenon.driver.run.Execution;
import dev.tenon.driver.run.Inputs;
import dev.tenon.driver.run.Kernels;
import dev.tenon.driver.run.Profile;
import dev.tenon.formats.tflite.write.LiteTarget;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** Describes this CPU for placement, by timing each of a model's operators alone on the engine. */
public final class CpuCosts {
  private static final int CALLS = 15;

  /** The time that some operators took, and the work that they did. */
  private record Sample(double millis, double work) {
    Sample plus(Sample other) {
      return new Sample(millis + other.millis, work + other.work);
    }

    double rate() {
      return millis / work;
    }
  }

  private final Kernels kernels;
  private final int threads;

  private CpuCosts(Kernels kernels, int threads) {
    this.kernels = kernels;
    this.threads = threads;
  }

  /**
   * A hardware description, to be written as JSON. Its unit is that of the built-in ones, an
   * operation of a float convolution, so that their estimates stay comparable.
   */
  public static Map<String, Object> measure(
      Signature signature, Map<String, Tensor> inputs, Kernels kernels, int threads) {
    CpuCosts costs = new CpuCosts(kernels, threads);
    Value image = Value.parameter(TensorType.of(DType.F32, 1, 32, 32, 64));
    Samples samples = new Samples(0, 1);
    Value filter = Value.of(samples.next(TensorType.of(DType.F32, 64, 1, 1, 64)));
    Value bias = Value.of(samples.next(TensorType.of(DType.F32, 64)));
    double unit =
        costs.rate(new Conv(image, filter, bias, Window.of(List.of(1, 1), List.of(1, 1), false)));
    Block sized =
        new Copier()
            .copy(
                signature.body(),
                Inputs.bind(signature, inputs).stream().map(Tensor::type).toList());
    Map<String, Map<String, Sample>> measured = new TreeMap<>();
    costs.measure(
        LiteTarget.STOCK.legalize(Assertions.removed(Program.of(sized))).bodies().getFirst(),
        new HashSet<>(),
        measured);

    List<Map<String, Object>> rows = new ArrayList<>();
    measured.forEach(
        (name, byKey) -> {
          Map<String, Object> row = new LinkedHashMap<>(Map.of("names", List.of(name)));
          row.put("cost", byKey.values().iterator().next().rate() / unit);
          byKey.forEach((key, sample) -> row.put(key, sample.rate() / unit));
          rows.add(row);
        });
    rows.add(
        new TreeMap<>(
            Map.of(
                "names",
                List.of(Hardware.ANY_BUILTIN),
                "cost",
                costs.rate(new Unary(Unary.Kind.TANH, image)) / unit)));
    Map<String, Object> description = new LinkedHashMap<>(Map.of("tenon_hardware", 1));
    description.put("name", Hardware.CPU);
    description.put(
        "about",
        String.format(
            Locale.ROOT,
            "Measured on Tenon's kernels, on %d threads. One unit of cost took %.3g ns. "
                + "Operators that the model lacks are priced as TANH.",
            threads,
            unit * 1e6));
    description.put("measured", true);
    description.put("operators", rows);
    return description;
  }

  private void measure(Block block, Set<Object> seen, Map<String, Map<String, Sample>> measured) {
    LiteTarget.STOCK
        .instructions(block)
        .forEach(
            (operation, instruction) -> {
              operation.regions().forEach(region -> measure(region, seen, measured));
              boolean alone =
                  !instruction.custom()
                      && operation.regions().isEmpty()
                      && operation.effect() == Effect.NONE;
              if (!alone
                  || instruction.work().orElse(0) == 0
                  || !seen.add(List.of(instruction.name(), instruction.activations()))) return;
              try {
                Sample sample = time(operation.op());
                measured
                    .computeIfAbsent(instruction.name(), _ -> new TreeMap<>())
                    .merge(
                        instruction.inference().isQuantized() ? "quantized_cost" : "cost",
                        sample,
                        Sample::plus);
              } catch (Refusal unsuitableSamples) {
                // Seeded numbers are not valid sizes or indices. The last row prices such an
                // operator.
              }
            });
  }

  private double rate(Op op) {
    return time(op).rate();
  }

  private Sample time(Op op) {
    Builder b = new Builder();
    Block block =
        b.finish(
            b.emitAll(
                OpSchema.map(
                    op,
                    each -> each.isConstant() ? each : b.parameter(each.type()),
                    region -> region)));
    double work =
        LiteTarget.STOCK.instructions(block).values().stream()
            .mapToDouble(each -> each.work().orElse(0))
            .sum();
    try (Execution execution =
        new Execution(new Executable(Program.of(block), kernels, Map.of()), threads, true)) {
      Map<String, Tensor> data = execution.sampleInputs();
      execution.call(data);
      return new Sample(
          execution.profile(data, CALLS).stream().mapToDouble(Profile.Line::millis).sum(),
          Math.max(1, work));
    }
  }
}
