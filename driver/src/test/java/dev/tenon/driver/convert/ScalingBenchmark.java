package dev.tenon.driver.convert;

import dev.tenon.compiler.Passes;
import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.text.IrPrinter;
import dev.tenon.driver.verify.Verdict;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.WriteOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.function.Function;

/**
 * Times whole conversions, with verification, of graphs of 10,000 and 100,000 ops. It is a program
 * and not a test, since it measures time. It fails if an op of the larger graph costs three times
 * as much time or memory as one of the smaller.
 */
final class ScalingBenchmark {
  private ScalingBenchmark() {}

  /** Graphs in which rules fire all along. */
  enum Kind {
    /** Layers between transposes that cancel. */
    CHAIN,
    /** One transpose that sinks through all the rest. */
    SINK,
    /** Branches of one input, which one join gathers. */
    FAN,
    /** Joins that each take in the one before. */
    JOINS;

    Block build(int ops) {
      Builder b = new Builder();
      SplittableRandom random = new SplittableRandom(0);
      Function<Shape, Value> constant =
          shape ->
              Value.of(
                  Tensor.ofDoubles(
                      new TensorType(DType.F32, shape), _ -> random.nextDouble(0.1, 0.4)));
      Value x = b.parameter(TensorType.of(DType.F32, 2, 3));
      Value y = this == SINK ? b.moveAxis(x, 0, 1) : x;
      List<Value> branches = new ArrayList<>();
      for (int i = 0; i < ops / 5; i++) {
        Value layer =
            this == SINK
                ? b.unary(Unary.Kind.SIN, y)
                : b.emit(
                    new MatMul(
                        this == CHAIN ? y : x, constant.apply(Shape.of(3, 3)), false, false));
        Value turned = this == SINK ? b.neg(layer) : b.moveAxis(layer, 0, 1);
        Value gated = b.unary(Unary.Kind.TANH, b.add(turned, constant.apply(Shape.of(3, 1))));
        switch (this) {
          case CHAIN -> y = b.moveAxis(gated, 0, 1);
          case SINK -> y = b.mul(gated, constant.apply(Shape.of(2)));
          case FAN -> branches.add(b.moveAxis(gated, 0, 1));
          case JOINS -> y = b.slice(b.concat(List.of(y, b.moveAxis(gated, 0, 1)), 0), 0, 1, 2);
        }
      }
      return b.finish(List.of(this == FAN ? b.concat(branches, 0) : y));
    }
  }

  /**
   * For each op. Time is that of all threads on a CPU. Memory is what the conversion allocates,
   * which bounds what it holds.
   */
  private record Cost(double micros, double kilobytes) {}

  public static void main(String[] unused) throws IOException {
    Path folder = Files.createTempDirectory("tenon");
    boolean linear = true;
    for (Kind kind : Kind.values()) {
      measure(kind, 10_000, folder); // Warms up.
      Cost small = measure(kind, 10_000, folder);
      Cost large = measure(kind, 100_000, folder);
      System.out.printf(
          Locale.ROOT,
          "%-5s  10,000 ops: %4.0f us, %3.0f KB an op;  100,000 ops: %4.0f us, %3.0f KB an op%n",
          kind,
          small.micros,
          small.kilobytes,
          large.micros,
          large.kilobytes);
      linear &= large.micros < 3 * small.micros && large.kilobytes < 3 * small.kilobytes;
    }
    Files.delete(folder);
    System.exit(linear ? 0 : 1);
  }

  private static long cpuNanos() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
  }

  private static Cost measure(Kind kind, int ops, Path folder) throws IOException {
    Path model = folder.resolve("model.ir");
    Path output = folder.resolve("model.tflite");
    Block block = kind.build(ops);
    try (java.io.Writer out = Files.newBufferedWriter(model)) {
      IrPrinter.print(Program.of(block), out);
    }
    var threads =
        (com.sun.management.ThreadMXBean) java.lang.management.ManagementFactory.getThreadMXBean();
    long allocated = threads.getTotalThreadAllocatedBytes();
    long start = cpuNanos();
    Conversion.Report report =
        Conversion.convert(
            model,
            output,
            new ConvertOptions(
                ReadOptions.WHOLE,
                WriteOptions.DEFAULT,
                Passes.standard(),
                true,
                Map.of(),
                null,
                null,
                null));
    double size = (double) block.size();
    Cost cost =
        new Cost(
            (double) (cpuNanos() - start) / 1e3 / size,
            (double) (threads.getTotalThreadAllocatedBytes() - allocated) / 1e3 / size);
    if (!(report.verdict() instanceof Verdict.Agrees))
      throw new AssertionError(report.verdict().summary());
    Files.delete(model);
    Files.delete(output);
    return cost;
  }
}
