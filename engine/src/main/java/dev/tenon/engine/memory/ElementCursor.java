package dev.tenon.engine.memory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.tenon.core.tensor.DType;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * Reads or writes the elements of a view in row-major order, for steps in Java. Each is a {@code
 * long}: an integer as it is stored, and a float as the bits of the equal double. The view's buffer
 * must have been placed.
 */
public final class ElementCursor {
  private final MemorySegment memory;
  private final DType type;

  /** The view's axes from the last to the first, merged wherever their strides allow. */
  private final long[] sizes;

  private final long[] strides;
  private final long[] position;
  private int rank = 1;
  private long offset;

  public ElementCursor(View view) {
    memory = view.buffer().memory();
    type = view.encoding().storage();
    offset = view.offset();
    sizes = new long[view.rank() + 1];
    strides = new long[sizes.length];
    position = new long[sizes.length];
    sizes[0] = 1;
    for (int axis = view.rank() - 1; axis >= 0; axis--) {
      if (view.size(axis) == 1) continue;
      if (sizes[rank - 1] > 1 && view.stride(axis) != sizes[rank - 1] * strides[rank - 1])
        sizes[rank++] = 1;
      if (sizes[rank - 1] == 1) strides[rank - 1] = view.stride(axis);
      sizes[rank - 1] *= view.size(axis);
    }
  }

  public static boolean handles(DType type) {
    return switch (type) {
      case BOOL, I8, U8, I16, U16, I32, U32, I64, F32, F64 -> true;
      default -> false;
    };
  }

  /** Reads the next so many elements. */
  public void read(long[] to, int count) {
    for (int done = 0; done < count; ) {
      int run = (int) Math.min(count - done, sizes[0] - position[0]);
      if (strides[0] == 0) {
        read(to, done, done + 1);
        Arrays.fill(to, done + 1, done + run, to[done]);
      } else {
        read(to, done, done + run);
      }
      done += run;
      advance(run);
    }
  }

  /** Writes the next so many elements. A float is rounded, and an integer wraps around. */
  public void write(long[] from, int count) {
    for (int done = 0; done < count; ) {
      int run = (int) Math.min(count - done, sizes[0] - position[0]);
      write(from, done, done + run);
      done += run;
      advance(run);
    }
  }

  private void advance(int run) {
    position[0] += run;
    offset += run * strides[0];
    for (int axis = 0; axis + 1 < rank && position[axis] == sizes[axis]; axis++) {
      position[axis] = 0;
      position[axis + 1]++;
      offset += strides[axis + 1] - sizes[axis] * strides[axis];
    }
  }

  // Each type has a loop of its own, so that no loop makes a choice for each element.

  private void read(long[] to, int first, int end) {
    long step = strides[0];
    long at = offset;
    switch (type) {
      case BOOL -> {
        for (int i = first; i < end; i++, at += step)
          to[i] = memory.get(JAVA_BYTE, at) == 0 ? 0 : 1;
      }
      case I8, U8 -> {
        long mask = type.isSigned() ? -1 : type.max();
        for (int i = first; i < end; i++, at += step) to[i] = memory.get(JAVA_BYTE, at) & mask;
      }
      case I16, U16 -> {
        long mask = type.isSigned() ? -1 : type.max();
        for (int i = first; i < end; i++, at += step)
          to[i] = memory.get(JAVA_SHORT_UNALIGNED, at) & mask;
      }
      case I32, U32 -> {
        long mask = type.isSigned() ? -1 : type.max();
        for (int i = first; i < end; i++, at += step)
          to[i] = memory.get(JAVA_INT_UNALIGNED, at) & mask;
      }
      case F32 -> {
        for (int i = first; i < end; i++, at += step)
          to[i] = Double.doubleToRawLongBits(memory.get(JAVA_FLOAT_UNALIGNED, at));
      }
      case I64, F64 -> {
        for (int i = first; i < end; i++, at += step) to[i] = memory.get(JAVA_LONG_UNALIGNED, at);
      }
      default -> throw new IllegalArgumentException(type + " cannot be read");
    }
  }

  private void write(long[] from, int first, int end) {
    long step = strides[0];
    long at = offset;
    switch (type) {
      case BOOL -> {
        for (int i = first; i < end; i++, at += step)
          memory.set(JAVA_BYTE, at, (byte) (from[i] == 0 ? 0 : 1));
      }
      case I8, U8 -> {
        for (int i = first; i < end; i++, at += step) memory.set(JAVA_BYTE, at, (byte) from[i]);
      }
      case I16, U16 -> {
        for (int i = first; i < end; i++, at += step)
          memory.set(JAVA_SHORT_UNALIGNED, at, (short) from[i]);
      }
      case I32, U32 -> {
        for (int i = first; i < end; i++, at += step)
          memory.set(JAVA_INT_UNALIGNED, at, (int) from[i]);
      }
      case F32 -> {
        for (int i = first; i < end; i++, at += step)
          memory.set(JAVA_FLOAT_UNALIGNED, at, (float) Double.longBitsToDouble(from[i]));
      }
      case I64, F64 -> {
        for (int i = first; i < end; i++, at += step) memory.set(JAVA_LONG_UNALIGNED, at, from[i]);
      }
      default -> throw new IllegalArgumentException(type + " cannot be written");
    }
  }
}
