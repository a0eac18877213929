package dev.tenon.formats.io;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.tenon.core.diagnostic.Code;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.Locale;

/**
 * What a file's format is recognized by.
 *
 * @param name the file's name, in lower case
 * @param start its first bytes as Latin-1, without the byte-order mark that text may have
 */
public record FileHead(String name, String start) {
  private static final int MOST_BYTES = 4096;

  public static FileHead of(Path file) {
    MemorySegment bytes = Disk.map(file);
    if (bytes.byteSize() == 0)
      throw Code.DAMAGED_FILE.refuse("%s is empty", file).hint("copy or save the model again");
    MemorySegment first = bytes.asSlice(0, Math.min(bytes.byteSize(), MOST_BYTES));
    return new FileHead(
        file.getFileName().toString().toLowerCase(Locale.ROOT),
        new String(Disk.utf8(first).toArray(JAVA_BYTE), ISO_8859_1));
  }
}
