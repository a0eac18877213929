package dev.tenon.driver.hlo;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.formats.stablehlo.read.HloModule;
import java.lang.foreign.MemorySegment;
import java.util.HexFormat;
import java.util.Locale;
import java.util.SplittableRandom;

/**
 * Times the parser on modules of 25 and 100 MB. It is a program and not a test, since it measures
 * time. It fails if 100 MB take more than 3 s, or a byte of them twice as long as one of 25 MB.
 */
final class ParseBenchmark {
  private static final int MEGABYTE = 1_000_000;

  private ParseBenchmark() {}

  /** What a module is mostly made of. */
  enum Kind {
    HEX,
    DECIMALS,
    OPS;

    byte[] module(int megabytes) {
      SplittableRandom random = new SplittableRandom(0);
      byte[] bits = new byte[4 * 4096];
      random.nextBytes(bits);
      String weights =
          this == HEX
              ? "\"0x" + HexFormat.of().formatHex(bits) + "\""
              : random
                  .doubles(4096, -1, 1)
                  .mapToObj(x -> String.format(Locale.ROOT, "%.8E", x))
                  .toList()
                  .toString();
      StringBuilder text =
          new StringBuilder("func.func @main(%0: tensor<4096xf32>) -> tensor<4096xf32> {\n");
      int last = 0;
      for (; text.length() < megabytes * MEGABYTE; last++) {
        text.append(
            "  %w"
                + last
                + (this == OPS
                    ? " = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<4096xf32>) -> tensor<4096xf32> loc(#loc1)\n"
                    : " = stablehlo.constant dense<" + weights + "> : tensor<4096xf32>\n"));
        text.append(
            "  %"
                + (last + 1)
                + " = stablehlo.add %"
                + last
                + ", %w"
                + last
                + " : tensor<4096xf32> loc(#loc1)\n");
      }
      return text.append("  return %" + last + " : tensor<4096xf32>\n}\n#loc1 = loc(\"layer\")\n")
          .toString()
          .getBytes(UTF_8);
    }
  }

  public static void main(String[] unused) {
    boolean quick = true;
    for (Kind kind : Kind.values()) {
      // The large one goes first, so that its time includes the JIT's.
      double large = seconds(kind.module(100));
      double small = seconds(kind.module(25));
      System.out.printf(Locale.ROOT, "%-8s  25 MB: %.2f s;  100 MB: %.2f s%n", kind, small, large);
      quick &= large <= 3 && large < 8 * small;
    }
    System.exit(quick ? 0 : 1);
  }

  private static double seconds(byte[] text) {
    System.gc(); // Making the modules leaves gigabytes of garbage.
    long start = System.nanoTime();
    HloModule.parse(MemorySegment.ofArray(text), "model.mlir");
    return (double) (System.nanoTime() - start) / 1e9;
  }
}
