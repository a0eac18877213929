package dev.tenon.core.tensor;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;

/**
 * Makes files and folders that only this user can read. On Unix the JDK sees to that. On Windows
 * the parent folder does, and the JDK's way of naming them lists the network adapters, which ends
 * the process under Wine.
 */
public final class TemporaryFiles {
  public static final boolean ON_WINDOWS = System.getProperty("os.name", "").startsWith("Windows");

  private TemporaryFiles() {}

  public static Path parent() {
    return Path.of(System.getProperty("java.io.tmpdir"));
  }

  public static Path newFile(String prefix, String suffix) throws IOException {
    return ON_WINDOWS
        ? Files.createFile(randomName(prefix, suffix))
        : Files.createTempFile(parent(), prefix, suffix);
  }

  public static Path newFolder(String prefix) throws IOException {
    return ON_WINDOWS
        ? Files.createDirectory(randomName(prefix, ""))
        : Files.createTempDirectory(parent(), prefix);
  }

  private static Path randomName(String prefix, String suffix) {
    return parent().resolve(prefix + Long.toHexString(new Random().nextLong()) + suffix);
  }
}
