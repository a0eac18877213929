package dev.tenon.driver.lite;

import dev.tenon.driver.LiteRt;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.function.Supplier;

/** The files of builtins.txt, for tests in other packages. */
public final class LiteSamples {
  private LiteSamples() {}

  public static List<Supplier<byte[]>> files() {
    try {
      return BuiltinsTest.lines().stream()
          .<Supplier<byte[]>>map(line -> () -> LiteRt.bytes(new SingleOperator(line, 0).model()))
          .toList();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
