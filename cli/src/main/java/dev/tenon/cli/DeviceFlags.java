package dev.tenon.cli;

import dev.tenon.core.device.Release;
import dev.tenon.driver.device.Catalog;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** The flags that conversion and placement share. */
@Command
@Heading("Devices")
final class DeviceFlags {
  @Option(
      names = "--min-runtime",
      paramLabel = "VERSION",
      description = "The oldest LiteRT or TensorFlow Lite that must run the file, such as 2.7.")
  @Nullable String minRuntime;

  @Option(
      names = "--hardware",
      paramLabel = "FILE.json",
      description = "Describes a device of your own, or replaces a built-in one. Repeatable.")
  List<Path> files = new ArrayList<>();

  @Nullable Release runtime() {
    return minRuntime == null ? null : Release.parse(minRuntime);
  }

  Catalog catalog() {
    return new Catalog(files);
  }
}
