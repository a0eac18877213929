package dev.tenon.driver.fuzz;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** A temporary folder, for the readers that take only paths. */
final class Scratch {
  private static final Path FOLDER = create();
  private static int written;

  private Scratch() {}

  private static Path create() {
    try {
      Path folder = Files.createTempDirectory("tenon-fuzz");
      folder.toFile().deleteOnExit();
      return folder;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static Path write(String name, byte[] content) {
    // Readers map their files. Only a collection ends a mapping, and a process may have few.
    if (++written % 10_000 == 0) System.gc();
    Path file = FOLDER.resolve(name);
    file.toFile().deleteOnExit();
    try {
      Files.deleteIfExists(file);
      return Files.write(file, content);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
