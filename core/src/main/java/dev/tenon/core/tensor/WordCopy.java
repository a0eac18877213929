package dev.tenon.core.tensor;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.stream.IntStream;

/**
 * Strided copies of four-byte and one-byte elements through plain arrays. Every filter of a model
 * is transposed this way, so it must be quick in a JVM that has only just started.
 */
final class WordCopy {
  /** Rows that are written together, so that each cache line of the source is read once. */
  private static final int ROWS = 16;

  private static final long LEAST_COUNT = 256;

  private WordCopy() {}

  /** The whole source is copied to the heap first, so most of it should be wanted. */
  static boolean suits(Tensor source, long count) {
    return (source.dtype().bits() == Integer.SIZE || source.dtype().bits() == Byte.SIZE)
        && count >= LEAST_COUNT
        && source.count() <= 2 * count
        && Memory.suitsHeap(Math.max(count, source.count()) * Integer.BYTES);
  }

  static Tensor strided(Tensor source, Shape shape, long offset, long[] strides) {
    int count = (int) shape.count();
    TensorType type = new TensorType(source.dtype(), shape);
    if (source.dtype().bytes() == 1) {
      byte[] from = source.memory().toArray(ValueLayout.JAVA_BYTE);
      byte[] to = new byte[count];
      forEachRun(
          shape,
          offset,
          strides,
          (read, readStep, write, writeStep, length) -> {
            for (int i = 0; i < length; i++) to[write + i * writeStep] = from[read + i * readStep];
          });
      return Tensor.wrap(type, MemorySegment.ofArray(to));
    }
    int[] from = source.memory().toArray(Elements.INT);
    int[] to = new int[count];
    forEachRun(
        shape,
        offset,
        strides,
        (read, readStep, write, writeStep, length) -> {
          for (int i = 0; i < length; i++) to[write + i * writeStep] = from[read + i * readStep];
        });
    return Tensor.wrap(type, MemorySegment.ofArray(to));
  }

  private interface Run {
    void copy(int read, int readStep, int write, int writeStep, int length);
  }

  private static void forEachRun(Shape shape, long offset, long[] strides, Run run) {
    long[] sizes = shape.sizes();
    long[] targets = Strides.of(shape);
    // The source's contiguous axis, unless that is the result's too, is walked in bands.
    int band =
        IntStream.range(0, sizes.length - 1)
            .filter(i -> strides[i] == 1 && sizes[i] > 1)
            .findFirst()
            .orElse(-1);
    int extent = band < 0 ? 1 : (int) sizes[band];
    int pitch = band < 0 ? 0 : (int) targets[band];
    if (band >= 0) sizes[band] = 1;
    for (int start = 0; start < extent; start += ROWS) {
      int rows = Math.min(ROWS, extent - start);
      int read = (int) offset + start;
      int write = start * pitch;
      Strides.forEachRun(
          sizes,
          targets,
          strides,
          (target, step, at, fromStep, length) -> {
            for (int done = 0; done < length; done += ROWS) {
              for (int row = 0; row < rows; row++) {
                run.copy(
                    read + row + (int) (at + done * fromStep),
                    (int) fromStep,
                    write + row * pitch + (int) (target + done * step),
                    (int) step,
                    (int) Math.min(ROWS, length - done));
              }
            }
          });
    }
  }
}
