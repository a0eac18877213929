package dev.tenon.core.tensor;

import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Setting;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Where computed elements go: on the heap, or if they are large for it in a mapped temporary file,
 * which has no name and goes with its last tensor. Results never depend on which.
 */
public final class Memory {
  private static final long HEAP = Runtime.getRuntime().maxMemory();

  /** A step may hold a few arrays of this size at once, and so may each of a few threads. */
  private static final long MOST_ON_HEAP = Math.min(HEAP / 24, 1L << 30);

  /** A process may have only some 65,000 mappings. */
  private static final long LEAST_PARKED = 128 << 10;

  private static final long MOST_TRIMMED = 1L << 30;

  private static final AtomicLong SINCE_COLLECTION = new AtomicLong();

  private Memory() {}

  /** Whether a working copy of this size may be a Java array. */
  public static boolean suitsHeap(long bytes) {
    return bytes <= MOST_ON_HEAP;
  }

  /** Zeros. */
  static MemorySegment allocate(long bytes) {
    return suitsHeap(bytes)
        ? MemorySegment.ofArray(new long[(int) ((bytes + 7) / 8)]).asSlice(0, bytes)
        : mapped(bytes);
  }

  /** Moves data that will be kept for long out of a heap that is filling up. */
  static MemorySegment park(MemorySegment data) {
    if (data.isNative() || data.byteSize() < LEAST_PARKED) return data;
    Runtime runtime = Runtime.getRuntime();
    boolean roomy = runtime.totalMemory() - runtime.freeMemory() < HEAP / 3;
    return roomy ? data : mapped(data.byteSize()).copyFrom(data);
  }

  /** Writable memory stays, since a private mapping would lose what was written to it. */
  static void pageOut(MemorySegment data) {
    if (data.isMapped() && data.isReadOnly() && data.byteSize() >= LEAST_PARKED) data.unload();
  }

  /**
   * Counts memory outside the heap that was taken, or with a negative size given back. What nobody
   * gives back is freed only by a collection, yet puts no pressure on the heap, so enough of it
   * starts one.
   */
  public static void countOffHeap(long bytes) {
    if (SINCE_COLLECTION.updateAndGet(sum -> Math.max(0, sum + bytes)) > 2 * HEAP) {
      SINCE_COLLECTION.set(0);
      System.gc();
    }
  }

  /**
   * Has the JVM give back the pages that garbage has filled, which it would otherwise keep for
   * good. A larger heap is left alone, since it belongs to an application that would notice the
   * pause.
   */
  public static void trimHeap() {
    if (Runtime.getRuntime().totalMemory() <= MOST_TRIMMED) System.gc();
  }

  /** Unlike direct memory, a mapping is not capped at the heap's size, and can be paged out. */
  private static MemorySegment mapped(long bytes) {
    countOffHeap(bytes);
    Path folder = TemporaryFiles.parent();
    try (FileChannel file =
        FileChannel.open(
            TemporaryFiles.newFile("tenon-", ".tensor"), READ, WRITE, DELETE_ON_CLOSE)) {
      if (folder.toFile().getUsableSpace() < bytes) throw new IOException("there is no space left");
      return file.map(FileChannel.MapMode.READ_WRITE, 0, bytes, Arena.ofAuto());
    } catch (IOException e) {
      throw Code.FILE
          .refuse("cannot keep a tensor of %,d bytes in %s: %s", bytes, folder, e.getMessage())
          .hint(
              "choose another folder with "
                  + Setting.JVM_OPTION.to("-Djava.io.tmpdir=FOLDER")
                  + ", or a larger heap with -Xmx");
    }
  }
}
