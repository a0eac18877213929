package dev.tenon.driver.hlo;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Collections;
import java.util.Map;
import java.util.TreeMap;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;

/** What make_jax_cases.py wrote: for each case, its model in both forms, inputs and outputs. */
public final class JaxCases {
  /** By path, such as {@code resnet/model.mlir}. */
  public static final Map<String, byte[]> FILES = load();

  private JaxCases() {}

  private static Map<String, byte[]> load() {
    Map<String, byte[]> files = new TreeMap<>();
    try (ZipInputStream in =
        new ZipInputStream(requireNonNull(JaxCases.class.getResourceAsStream("jax-cases.zip")))) {
      for (ZipEntry entry = in.getNextEntry(); entry != null; entry = in.getNextEntry())
        files.put(entry.getName(), in.readAllBytes());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return Collections.unmodifiableMap(files);
  }
}
