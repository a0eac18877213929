package dev.tenon.driver.device;

import dev.tenon.compiler.place.OperatorFilter;
import dev.tenon.compiler.place.Placement;
import dev.tenon.compiler.place.Placer;
import dev.tenon.core.build.Builder;
import dev.tenon.core.device.Hardware;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.write.LiteTarget;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Random;

/**
 * Times placement on graphs of 10,000 and 100,000 operators. Exits with 1 if it is slow, or not
 * linear.
 */
final class PlacementBenchmark {
  private PlacementBenchmark() {}

  private enum Kind {
    /** One partition. */
    CHAIN,
    /**
     * Residual blocks, each with an operator that must be rewritten and one that stays on the CPU.
     */
    RESIDUAL,
    /** One partition that feeds all the others. */
    FAN,
    /** Operands come from the last 30 values. */
    TANGLE
  }

  private static Block build(Kind kind, int operators) {
    Builder b = new Builder();
    Random random = new Random(1);
    List<Value> values = new ArrayList<>(List.of(b.parameter(TensorType.of(DType.F32, 8, 16))));
    List<Value> results = new ArrayList<>();
    for (int i = 0; i < operators / 4; i++) {
      Value x = values.getLast();
      Value scaled = b.mul(x, 1 + random.nextDouble());
      Value earlier = values.get(Math.max(0, values.size() - 1 - random.nextInt(30)));
      values.add(
          switch (kind) {
            case CHAIN -> b.add(b.exp(b.neg(scaled)), x);
            case RESIDUAL -> b.add(onCpu(b, b.unary(Unary.Kind.CEIL, scaled)), x);
            case FAN -> {
              results.add(onCpu(b, scaled));
              yield b.add(b.exp(scaled), x);
            }
            case TANGLE -> b.add(onCpu(b, b.add(scaled, earlier)), x);
          });
    }
    results.add(values.getLast());
    return b.finish(results);
  }

  private static Value onCpu(Builder b, Value x) {
    return b.binary(Binary.Kind.ATAN2, x, x);
  }

  public static void main(String[] unused) {
    List<Hardware> devices = new Catalog(List.of()).devices(List.of("GPU"));
    boolean fast = true;
    for (Kind kind : Kind.values()) {
      double[] seconds = new double[3];
      int[] sizes = {10_000, 10_000, 100_000};
      for (int i = 0; i < sizes.length; i++) {
        Program program = Program.of(build(kind, sizes[i]));
        long start = System.nanoTime();
        Placement placement = Placer.place(program, devices, LiteTarget.STOCK, OperatorFilter.NONE);
        seconds[i] = (double) (System.nanoTime() - start) / 1e9;
        System.out.printf(
            Locale.ROOT,
            "%-8s %,7d operators %,6d partitions %6.2f s%s%n",
            kind,
            program.bodies().getFirst().size(),
            placement.partitions().size(),
            seconds[i],
            placement.optimal() ? "" : "  (not proved optimal)");
      }
      fast &= seconds[0] < 2 && seconds[2] < 30 * seconds[1];
    }
    System.exit(fast ? 0 : 1);
  }
}
