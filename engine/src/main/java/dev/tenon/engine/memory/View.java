package dev.tenon.engine.memory;

import dev.tenon.core.tensor.Axes;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A tensor in a buffer. Slices, transposes, broadcasts and most reshapes are only other views of
 * the same buffer. The offset and the strides count bytes, and the arrays are never changed.
 *
 * <p>Any of its numbers may be open. The methods that give a {@code long} give the current value,
 * as {@link Size#get} does, and those that give a {@link Size} also work while a plan is made.
 */
public final class View {
  private final Buffer buffer;
  private final Size offset;
  private final Size[] sizes;
  private final Size[] strides;
  private final Encoding encoding;

  private View(Buffer buffer, Size offset, Size[] sizes, Size[] strides, Encoding encoding) {
    this.buffer = buffer;
    this.offset = offset;
    this.sizes = sizes;
    this.strides = strides;
    this.encoding = encoding;
  }

  public View(Buffer buffer, long offset, long[] sizes, long[] strides, Encoding encoding) {
    this(buffer, Size.of(offset), array(Size.listOf(sizes)), array(Size.listOf(strides)), encoding);
  }

  private static Size[] array(List<Size> sizes) {
    return sizes.toArray(new Size[0]);
  }

  /** In row-major order. */
  public static View dense(Buffer buffer, long offset, Encoding encoding, long... sizes) {
    return dense(buffer, Size.of(offset), encoding, Size.listOf(sizes));
  }

  private static View dense(Buffer buffer, Size offset, Encoding encoding, List<Size> sizes) {
    Size[] strides = new Size[sizes.size()];
    Size stride = Size.of(encoding.bytes());
    for (int axis = strides.length - 1; axis >= 0; axis--) {
      strides[axis] = stride;
      stride = stride.times(sizes.get(axis));
    }
    return new View(buffer, offset, array(sizes), strides, encoding);
  }

  /** In a new buffer of the arena. */
  public static View allocate(Encoding encoding, long... sizes) {
    return allocate(encoding, Size.listOf(sizes));
  }

  public static View allocate(Encoding encoding, List<Size> sizes) {
    return allocate(Buffer.Space.ARENA, encoding, sizes);
  }

  static View allocate(Buffer.Space space, Encoding encoding, List<Size> sizes) {
    Size bytes = Size.product(sizes).times(encoding.bytes());
    return dense(new Buffer(space, bytes), Size.ZERO, encoding, sizes);
  }

  /** At the start of the running thread's own memory. */
  public static View scratch(Encoding encoding, long... sizes) {
    return dense(
        new Buffer(Buffer.Space.SCRATCH, product(sizes) * encoding.bytes()), 0, encoding, sizes);
  }

  public static long product(long... sizes) {
    long product = 1;
    for (long size : sizes) product *= size;
    return product;
  }

  public Buffer buffer() {
    return buffer;
  }

  public long offset() {
    return offset.get();
  }

  public Encoding encoding() {
    return encoding;
  }

  public int rank() {
    return sizes.length;
  }

  public long[] sizes() {
    long[] values = new long[rank()];
    for (int axis = 0; axis < values.length; axis++) values[axis] = sizes[axis].get();
    return values;
  }

  /** In a list that the caller may change. */
  public List<Size> extents() {
    return new ArrayList<>(Arrays.asList(sizes));
  }

  /** A negative axis counts from the end, as it does for all that follow. */
  public long size(int axis) {
    return extent(axis).get();
  }

  public Size extent(int axis) {
    return sizes[position(axis)];
  }

  public long stride(int axis) {
    return pitch(axis).get();
  }

  /** The stride, as a size that may be open. */
  public Size pitch(int axis) {
    return strides[position(axis)];
  }

  public long count() {
    long count = 1;
    for (Size size : sizes) count *= size.get();
    return count;
  }

  /** The count, as a size that may be open. */
  public Size elements() {
    return Size.product(Arrays.asList(sizes));
  }

  public long bytes() {
    return count() * encoding.bytes();
  }

  /** The bytes, as a size that may be open. */
  public Size footprint() {
    return elements().times(encoding.bytes());
  }

  public boolean isOpen() {
    boolean open = offset.isOpen();
    for (int axis = 0; axis < rank(); axis++)
      open |= sizes[axis].isOpen() || strides[axis].isOpen();
    return open;
  }

  /** Those among its offset, extents and strides that are open. */
  public List<Size> openSizes() {
    List<Size> all = extents();
    all.add(offset);
    all.addAll(Arrays.asList(strides));
    all.removeIf(size -> !size.isOpen());
    return all;
  }

  /** The elements of a dense view, once its buffer has been placed. */
  public MemorySegment memory() {
    return buffer.memory().asSlice(offset(), bytes());
  }

  public boolean isDense() {
    Size expected = Size.of(encoding.bytes());
    for (int axis = rank() - 1; axis >= 0; axis--) {
      if (!sizes[axis].is(1) && !strides[axis].sameAs(expected)) return false;
      expected = expected.times(sizes[axis]);
    }
    return true;
  }

  /** Whether a vector load fetches neighbours along the last axis. */
  public boolean hasAdjacentLanes() {
    return rank() == 0 || extent(-1).is(1) || pitch(-1).is(encoding.bytes());
  }

  /** Whether all the elements along the last axis are the same one. */
  public boolean repeatsAlongLanes() {
    return rank() > 0 && pitch(-1).is(0);
  }

  public View with(Encoding other) {
    return new View(buffer, offset, sizes, strides, other);
  }

  public View slice(int axis, long first, long length) {
    return slice(axis, first, length, 1);
  }

  public View slice(int axis, long first, long length, long step) {
    return slice(axis, Size.of(first), extent(axis).part(length), step);
  }

  /** Nothing is checked, and a slice may reach outside the view if no kernel goes there. */
  public View slice(int axis, Size first, Size length, long step) {
    Size[] newSizes = sizes.clone();
    newSizes[position(axis)] = length;
    Size[] newStrides = step == 1 ? strides : strides.clone();
    if (step != 1) newStrides[position(axis)] = pitch(axis).times(step);
    return new View(buffer, offset.plus(first.times(pitch(axis))), newSizes, newStrides, encoding);
  }

  /**
   * A slice with a positive step, which limits the plan to calls in which it is inside the view.
   */
  public View sliceWithin(int axis, Size first, Size length, long step) {
    Size.ZERO.requireAtMost(first);
    first.plus(length.plus(-1).times(step)).plus(1).requireAtMost(extent(axis));
    return slice(axis, first, length, step);
  }

  /** One position along an axis, which goes. */
  public View pick(int axis, long at) {
    return new View(
        buffer,
        offset.plus(pitch(axis).times(at)),
        without(sizes, position(axis)),
        without(strides, position(axis)),
        encoding);
  }

  private static Size[] without(Size[] values, int at) {
    Size[] result = Arrays.copyOf(values, values.length - 1);
    System.arraycopy(values, at + 1, result, at, result.length - at);
    return result;
  }

  /** Axes that are not named go, and the view is at their first position. */
  public View permute(List<Integer> axes) {
    Size[] newSizes = new Size[axes.size()];
    Size[] newStrides = new Size[axes.size()];
    for (int i = 0; i < newSizes.length; i++) {
      newSizes[i] = extent(axes.get(i));
      newStrides[i] = pitch(axes.get(i));
    }
    return new View(buffer, offset, newSizes, newStrides, encoding);
  }

  public View swap(int a, int b) {
    List<Integer> order = new ArrayList<>(Axes.range(0, rank()));
    Collections.swap(order, position(a), position(b));
    return permute(order);
  }

  /** With a new axis at a position from the front. */
  public View insert(int axis, long size, long stride) {
    return insert(axis, Size.of(size), stride);
  }

  public View insert(int axis, Size size, long stride) {
    return new View(
        buffer,
        offset,
        inserted(sizes, axis, size),
        inserted(strides, axis, Size.of(stride)),
        encoding);
  }

  private static Size[] inserted(Size[] values, int at, Size value) {
    Size[] result = Arrays.copyOf(values, values.length + 1);
    System.arraycopy(values, at, result, at + 1, values.length - at);
    result[at] = value;
    return result;
  }

  public View broadcastTo(long... target) {
    return broadcastTo(Size.listOf(target));
  }

  /**
   * An open extent is never stretched: the plan is limited to calls in which it is the target's.
   */
  public View broadcastTo(List<Size> target) {
    Size[] newStrides = new Size[target.size()];
    Arrays.fill(newStrides, Size.ZERO);
    for (int back = 1; back <= rank(); back++) {
      if (extent(-back).is(1)) continue;
      extent(-back).requireEqual(target.get(target.size() - back));
      newStrides[target.size() - back] = pitch(-back);
    }
    return new View(buffer, offset, array(target), newStrides, encoding);
  }

  /** Under other expressions for its extents. The plan is limited to calls in which they agree. */
  public View assuming(List<Size> extents) {
    for (int axis = 0; axis < rank(); axis++) sizes[axis].requireEqual(extents.get(axis));
    return new View(buffer, offset, array(extents), strides, encoding);
  }

  public @Nullable View reshape(long... target) {
    return reshape(Size.listOf(target));
  }

  /** The same elements in row-major order under other sizes, or null if no strides can do that. */
  public @Nullable View reshape(List<Size> target) {
    elements().requireEqual(Size.product(target));
    Size[] newStrides = stridesFor(target);
    if (newStrides != null) return new View(buffer, offset, array(target), newStrides, encoding);
    // Open extents that are equal need not divide each other as expressions.
    return isDense() ? dense(buffer, offset, encoding, target) : null;
  }

  /** Works from the last axis, and merges as many axes as each of the target's needs. */
  private Size @Nullable [] stridesFor(List<Size> target) {
    Size[] newStrides = new Size[target.size()];
    int axis = rank();
    Size left = Size.ONE;
    Size stride = Size.of(encoding.bytes());
    for (int i = target.size() - 1; i >= 0; i--) {
      Size rest;
      while ((rest = left.over(target.get(i))) == null) {
        if (axis == 0) return null;
        if (sizes[--axis].is(1)) continue;
        if (left.is(1)) stride = strides[axis];
        else if (!strides[axis].sameAs(stride.times(left))) return null;
        left = left.times(sizes[axis]);
      }
      newStrides[i] = stride;
      stride = stride.times(target.get(i));
      left = rest;
    }
    return newStrides;
  }

  /** A reshape that is known to work, as it does for a dense view or when axes are only split. */
  public View as(long... target) {
    return as(Size.listOf(target));
  }

  public View as(List<Size> target) {
    return Objects.requireNonNull(reshape(target));
  }

  /** Moves a position on to the next in row-major order, among so many of the first axes. */
  public void advance(long[] position, int axes) {
    for (int axis = axes - 1; axis >= 0 && ++position[axis] == size(axis); axis--)
      position[axis] = 0;
  }

  /** Equal for views that differ at most in their buffers. */
  public Object layout() {
    return List.of(offset, List.of(sizes), List.of(strides), encoding);
  }

  /** Whether both are the same elements of the same buffer. */
  public boolean sameAs(View other) {
    return buffer == other.buffer
        && offset.sameAs(other.offset)
        && encoding.equals(other.encoding)
        && Arrays.equals(sizes, other.sizes)
        && IntStream.range(0, rank())
            .allMatch(axis -> sizes[axis].is(1) || strides[axis].sameAs(other.strides[axis]));
  }

  private int position(int axis) {
    return axis < 0 ? axis + rank() : axis;
  }
}
