package dev.tenon.driver.fuzz;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Supplier;

/** Jazzer's entry point, for the target that the property {@code tenon.fuzz} names. */
public final class Fuzzer {
  private static final FuzzTarget TARGET =
      FuzzTarget.valueOf(
          System.getProperty("tenon.fuzz").toUpperCase(Locale.ROOT).replace('-', '_'));

  private Fuzzer() {}

  /** Writes the target's seeds into a folder. */
  public static void main(String[] arguments) throws IOException {
    Path folder = Files.createDirectories(Path.of(arguments[0]));
    int count = 0;
    for (Supplier<byte[]> seed : TARGET.seeds.get()) {
      Optional<byte[]> file = Seeds.make(seed);
      if (file.isPresent()) Files.write(folder.resolve("seed-" + count++), file.get());
    }
  }

  public static void fuzzerInitialize() {
    FuzzTarget.LIMITS.forEach((limit, most) -> System.setProperty(limit.property(), most));
  }

  public static void fuzzerTestOneInput(byte[] file) {
    TARGET.accepts(file);
  }
}
