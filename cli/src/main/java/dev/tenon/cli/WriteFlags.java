package dev.tenon.cli;

import dev.tenon.driver.convert.ConvertRequest;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** The flags that say how StableHLO is written. */
@Command
@Heading("StableHLO")
final class WriteFlags {
  @Option(
      names = "--stablehlo-version",
      paramLabel = "VERSION",
      description = "The oldest StableHLO that must read a .mlirbc. Default: 1.4.0.")
  @Nullable String stablehloVersion;

  @Option(
      names = "--integer-math",
      description = "Writes quantized StableHLO in plain integer ops, which XLA compiles.")
  boolean integerMath;

  void applyTo(ConvertRequest request) {
    request.stablehloVersion = stablehloVersion;
    request.integerMath = integerMath;
  }
}
