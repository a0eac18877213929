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

  private static final String PREFIX = "tenon-";

  private TemporaryFiles() {}

  public static Path parent() {
    return Path.of(System.getProperty("java.io.tmpdir"));
  }

  public static Path newFile(String suffix) throws IOException {
    return ON_WINDOWS
        ? Files.createFile(randomName(suffix))
        : Files.createTempFile(parent(), PREFIX, suffix);
  }

  public static Path newFolder() throws IOException {
    return ON_WINDOWS
        ? Files.createDirectory(randomName(""))
        : Files.createTempDirectory(parent(), PREFIX);
  }

  private static Path randomName(String suffix) {
    return parent().resolve(PREFIX + Long.toHexString(new Random().nextLong()) + suffix);
  }
}
