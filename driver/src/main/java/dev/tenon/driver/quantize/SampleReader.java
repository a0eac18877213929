package dev.tenon.driver.quantize;

import dev.tenon.compiler.quantize.calibrate.Sample;
import java.io.Closeable;
import java.io.IOException;
import java.util.Set;

/** One open file of calibration data, whose samples are read one at a time. */
interface SampleReader extends Closeable {
  long count();

  Sample next() throws IOException;

  /** The names in the file that are no input's. */
  default Set<String> unused() {
    return Set.of();
  }

  /** Checks that what was read is what was written. */
  default void finish() throws IOException {}

  @Override
  default void close() throws IOException {}
}
