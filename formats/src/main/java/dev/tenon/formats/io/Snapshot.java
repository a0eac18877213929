package dev.tenon.formats.io;

import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.tensor.Memory;
import dev.tenon.core.tensor.TemporaryFiles;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;

/**
 * Private copies of files, for a model that must outlive them. A mapping of the file itself would
 * show whatever is written there later. A copy is a mapped temporary file with no name, so the
 * system can page it out as it could the original, and it goes with its last tensor.
 */
public final class Snapshot {
  /** Up to this size, native memory costs less than a file does. */
  static final long MOST_IN_MEMORY = 256 << 10;

  private static final long PIECE = 1 << 20;
  private static final long ALIGNMENT = 64;

  /** A file that is read twice, as for its format and then its content, is copied once. */
  private static final ScopedValue<Map<Path, MemorySegment>> COPIES = ScopedValue.newInstance();

  private interface Source {
    /** Fills the piece with the bytes from that position on. */
    void read(long position, MemorySegment piece) throws IOException;
  }

  private Snapshot() {}

  /** Within the reading, {@link Disk#map} gives copies. */
  public static <T> T during(Supplier<T> reading) {
    return ScopedValue.where(COPIES, new HashMap<>()).call(reading::get);
  }

  /** A copy of memory, off the heap. */
  public static MemorySegment of(MemorySegment bytes) {
    try {
      return copy(
          bytes.byteSize(), (at, piece) -> piece.copyFrom(bytes.asSlice(at, piece.byteSize())));
    } catch (IOException e) {
      throw Disk.failure("write", TemporaryFiles.parent(), e);
    }
  }

  static boolean isWanted() {
    return COPIES.isBound();
  }

  static MemorySegment of(Path file, FileChannel channel) throws IOException {
    MemorySegment copy = COPIES.get().get(file);
    if (copy != null) return copy;
    BasicFileAttributes before = Files.readAttributes(file, BasicFileAttributes.class);
    copy =
        copy(
            channel.size(),
            (at, piece) -> {
              for (var buffer = piece.asByteBuffer(); buffer.hasRemaining(); )
                checkUnchanged(file, channel.read(buffer, at + buffer.position()) >= 0);
            });
    BasicFileAttributes after = Files.readAttributes(file, BasicFileAttributes.class);
    checkUnchanged(file, channel.size() == copy.byteSize());
    // A file that was renamed over this one leaves the open one whole, so its time does not count.
    if (Objects.equals(before.fileKey(), after.fileKey()))
      checkUnchanged(file, before.lastModifiedTime().equals(after.lastModifiedTime()));
    COPIES.get().put(file, copy);
    return copy;
  }

  private static void checkUnchanged(Path file, boolean unchanged) {
    if (!unchanged)
      throw Code.FILE
          .refuse("%s changed while it was being read", file)
          .hint("load it again when it has been written");
  }

  private static MemorySegment copy(long bytes, Source source) throws IOException {
    if (bytes <= MOST_IN_MEMORY) return inMemory(bytes, source);
    Memory.countOffHeap(bytes);
    try {
      return inFile(bytes, source);
    } catch (ClosedByInterruptException e) {
      throw e;
    } catch (IOException noRoom) {
      // A container often has no folder to write to, and a model must still load there.
      return inMemory(bytes, source);
    }
  }

  private static MemorySegment inFile(long bytes, Source source) throws IOException {
    Path name = TemporaryFiles.newFile("tenon-", ".model");
    try (FileChannel file = FileChannel.open(name, READ, WRITE, DELETE_ON_CLOSE);
        Arena arena = Arena.ofConfined()) {
      MemorySegment window = arena.allocate(PIECE);
      for (long at = 0; at < bytes; at += PIECE) {
        MemorySegment piece = window.asSlice(0, Math.min(PIECE, bytes - at));
        source.read(at, piece);
        for (var buffer = piece.asByteBuffer(); buffer.hasRemaining(); ) file.write(buffer);
      }
      return file.map(FileChannel.MapMode.READ_ONLY, 0, bytes, Arena.ofAuto());
    }
  }

  private static MemorySegment inMemory(long bytes, Source source) throws IOException {
    MemorySegment copy;
    try {
      copy = Arena.ofAuto().allocate(bytes, ALIGNMENT);
    } catch (OutOfMemoryError e) {
      throw Code.FILE
          .refuse(
              "there is no room for a copy of %,d bytes in %s or in memory",
              bytes, TemporaryFiles.parent())
          .hint("choose another folder with -Djava.io.tmpdir=FOLDER");
    }
    for (long at = 0; at < bytes; at += PIECE)
      source.read(at, copy.asSlice(at, Math.min(PIECE, bytes - at)));
    return copy.asReadOnly();
  }
}
