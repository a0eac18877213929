package dev.tenon.core.tensor;

import static java.util.stream.Collectors.joining;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Collections;
import java.util.List;
import java.util.function.DoublePredicate;
import java.util.function.LongToDoubleFunction;
import java.util.function.LongUnaryOperator;
import java.util.function.Supplier;
import java.util.stream.LongStream;
import java.util.zip.Checksum;
import org.jspecify.annotations.Nullable;

/**
 * An immutable array of elements in row-major order, indexed by {@code long}. Call {@link
 * #resolved} before reading single elements of a tensor that may be pending.
 */
public final class Tensor {
  /** How many elements pass through one array, where a tensor may be too large for any. */
  public static final int PIECE = 1 << 16;

  /** So few elements may be read with no call to {@link #resolved}. */
  private static final int FEW = 128;

  private final TensorType type;
  private final Storage storage;
  private final long count;
  private int hash;

  Tensor(TensorType type, Storage storage) {
    this.type = type;
    this.storage = storage;
    this.count = type.shape().count();
  }

  /** Views little-endian memory, which must not change while the tensor is in use. */
  public static Tensor wrap(TensorType type, MemorySegment data) {
    if (type.dtype() == DType.STRING || data.byteSize() != type.byteSize()) {
      throw Code.DAMAGED_FILE.refuse("%d bytes are not a tensor of %s", data.byteSize(), type);
    }
    return new Tensor(type, new Storage.Dense(data));
  }

  public static Tensor scalar(DType dtype, double value) {
    return ofDoubles(TensorType.of(dtype), _ -> value);
  }

  public static Tensor vector(DType dtype, long... values) {
    return ofLongs(TensorType.of(dtype, values.length), i -> values[(int) i]);
  }

  public static Tensor floats(Shape shape, float... values) {
    return wrap(new TensorType(DType.F32, shape), MemorySegment.ofArray(values));
  }

  public static Tensor strings(Shape shape, List<String> values) {
    if (values.size() != shape.count()) {
      throw Code.DAMAGED_FILE.refuse("%d strings do not fill the shape %s", values.size(), shape);
    }
    return new Tensor(
        new TensorType(DType.STRING, shape), new Storage.Strings(List.copyOf(values)));
  }

  public static Tensor ofDoubles(TensorType type, LongToDoubleFunction element) {
    TensorBuffer out = new TensorBuffer(type);
    for (long i = 0; i < out.count(); i++) out.setDouble(i, element.applyAsDouble(i));
    return out.freeze();
  }

  public static Tensor ofLongs(TensorType type, LongUnaryOperator element) {
    TensorBuffer out = new TensorBuffer(type);
    for (long i = 0; i < out.count(); i++) out.setLong(i, element.applyAsLong(i));
    return out.freeze();
  }

  /** All zeros, or all empty strings. */
  public static Tensor zeros(TensorType type) {
    return new TensorBuffer(TensorType.of(type.dtype())).freeze().splat(type.shape()).as(type);
  }

  /**
   * A tensor that is computed on demand. Equal recipes with equal inputs must give equal results.
   */
  public static Tensor pending(
      TensorType type, Object recipe, List<Tensor> inputs, Supplier<Tensor> compute) {
    int depth = 1 + inputs.stream().mapToInt(Tensor::pendingDepth).max().orElse(0);
    return new Tensor(type, new Storage.Pending(recipe, inputs, depth, compute));
  }

  /**
   * A tensor of numbers that costs nothing until it is read. Unlike a pending one, it needs no call
   * to {@link #resolved}. The source must always give the same elements.
   */
  public static Tensor lazy(TensorType type, Supplier<Tensor> source) {
    return new Tensor(type, new Storage.Lazy(source));
  }

  /** What a {@link #lazy} tensor was made with, and null for any other. */
  public @Nullable Supplier<Tensor> source() {
    return storage instanceof Storage.Lazy lazy ? lazy.source : null;
  }

  /** What identifies the computation of a {@link #pending} tensor, and null for any other. */
  public @Nullable Object recipe() {
    return storage instanceof Storage.Pending pending ? pending.recipe() : null;
  }

  /** What a {@link #pending} tensor is computed from. Any other has no inputs. */
  public List<Tensor> inputs() {
    return storage instanceof Storage.Pending pending ? pending.inputs() : List.of();
  }

  /** Repeats this tensor's only element, without taking memory for it. */
  public Tensor splat(Shape shape) {
    if (dtype() == DType.STRING) {
      TensorBuffer.checkStrings(type.with(shape));
      return strings(shape, Collections.nCopies(Limit.narrow(shape.count()), getString(0)));
    }
    return new Tensor(type.with(shape), new Storage.Splat(new Storage.Dense(resolved().memory())));
  }

  public TensorType type() {
    return type;
  }

  public DType dtype() {
    return type.dtype();
  }

  public Shape shape() {
    return type.shape();
  }

  public long count() {
    return count;
  }

  public boolean isSplat() {
    return storage instanceof Storage.Splat;
  }

  public int pendingDepth() {
    return storage instanceof Storage.Pending pending ? pending.depth() : 0;
  }

  /** This tensor with any pending computation done. */
  public Tensor resolved() {
    return storage instanceof Storage.Pending pending
        ? pending.compute().get().resolved().as(type)
        : this;
  }

  /** The same tensor, for keeping: the weights of a model need not fit the heap together. */
  public Tensor parked() {
    return storage instanceof Storage.Dense(var data)
        ? new Tensor(type, new Storage.Dense(Memory.park(data)))
        : this;
  }

  /**
   * Lets the system take back the pages of a mapped file. Reading the tensor fetches them again.
   */
  public void pageOut() {
    if (storage instanceof Storage.Dense(var data)) Memory.pageOut(data);
    if (storage instanceof Storage.Pending pending) pending.inputs().forEach(Tensor::pageOut);
  }

  /** The same stored elements under another shape or quantization. */
  public Tensor as(TensorType other) {
    if (other.dtype() != dtype() || other.shape().count() != count) {
      throw new IllegalArgumentException(type + " cannot be viewed as " + other);
    }
    return other.equals(type) ? this : new Tensor(other, storage);
  }

  public Tensor reshape(Shape shape) {
    return as(type.with(shape));
  }

  /** The f32 numbers that a quantized tensor stands for. Any other tensor is its own. */
  public Tensor dequantized() {
    Tensor stored = resolved();
    Quantization q = type.quantization();
    if (q == null) return stored;
    return q.dequantize(stored);
  }

  /** The element as a number, or the real part of a complex one. */
  public double getDouble(long index) {
    return Elements.getDouble(dtype(), memory(), position(index));
  }

  public double getImaginary(long index) {
    return dtype().isComplex()
        ? Elements.getDouble(dtype().part(), memory(), 2 * position(index) + 1)
        : 0;
  }

  public long getLong(long index) {
    return Elements.getLong(dtype(), memory(), position(index));
  }

  public boolean getBoolean(long index) {
    return getLong(index) != 0;
  }

  public String getString(long index) {
    return ((Storage.Strings) storage).elements().get(Limit.narrow(index));
  }

  public long[] toLongs() {
    checkArray();
    return LongStream.range(0, count).map(resolved()::getLong).toArray();
  }

  public double[] toDoubles() {
    checkArray();
    return LongStream.range(0, count).mapToDouble(resolved()::getDouble).toArray();
  }

  /** A splat takes no memory until it is copied out. */
  private void checkArray() {
    if (count > PIECE) Limit.TENSOR_BYTES.check((long) Limit.narrow(count) * Long.BYTES, type);
  }

  public float[] toFloats() {
    if (dtype() == DType.F32) return bytes().toArray(Elements.FLOAT);
    return ofDoubles(type.with(DType.F32), resolved()::getDouble).toFloats();
  }

  /** Up to {@link #PIECE} elements of a resolved tensor, which may be too large for one array. */
  public float[] piece(long from) {
    float[] piece = new float[(int) Math.min(PIECE, count - from)];
    if (dtype() == DType.F32 && !isSplat())
      MemorySegment.copy(memory(), Elements.FLOAT, from * Float.BYTES, piece, 0, piece.length);
    else for (int i = 0; i < piece.length; i++) piece[i] = (float) getDouble(from + i);
    return piece;
  }

  public boolean allMatch(DoublePredicate test) {
    Tensor values = resolved();
    for (long i = 0, end = values.isSplat() ? Math.min(count, 1) : count; i < end; i++) {
      if (!test.test(values.getDouble(i))) return false;
    }
    return true;
  }

  /** Every element in little-endian row-major order. Not for strings, and not to be written to. */
  public MemorySegment bytes() {
    return switch (storage) {
      case Storage.Dense(var data) -> data;
      case Storage.Lazy lazy -> lazy.dense().data();
      case Storage.Pending _ -> resolved().bytes();
      case Storage.Splat _ -> gather(shape(), _ -> 0).bytes();
      case Storage.Strings _ -> throw new IllegalStateException("strings have no fixed width");
    };
  }

  /** Adds the {@link #bytes} to a checksum, in pieces, since no buffer can pass 2 GB. */
  public void addTo(Checksum sum) {
    MemorySegment data = bytes();
    byte[] piece = new byte[(int) Math.min(PIECE, data.byteSize())];
    for (long at = 0; at < data.byteSize(); at += PIECE) {
      int length = (int) Math.min(PIECE, data.byteSize() - at);
      MemorySegment.copy(data, ValueLayout.JAVA_BYTE, at, piece, 0, length);
      sum.update(piece, 0, length);
    }
  }

  /** Fills memory of the same size with the elements. */
  public void copyTo(MemorySegment target) {
    checkRoom(type, target);
    target.copyFrom(bytes());
  }

  /** Refuses memory that is not the size of a tensor of the type. */
  public static void checkRoom(TensorType type, MemorySegment target) {
    if (type.dtype() == DType.STRING || type.byteSize() != target.byteSize())
      throw Code.BAD_INPUT.refuse(
          "the output %s does not fit memory of %d bytes", type, target.byteSize());
  }

  /** A tensor of any element type whose element {@code i} is this one's {@code source(i)}. */
  public Tensor gather(Shape shape, LongUnaryOperator source) {
    Tensor values = resolved();
    TensorBuffer out = new TensorBuffer(new TensorType(dtype(), shape));
    for (long i = 0; i < out.count(); i++) out.copy(i, values, source.applyAsLong(i));
    return out.freeze();
  }

  /** Copies out a strided view, which is what slices, transposes and broadcasts are. */
  public Tensor strided(Shape shape, long offset, long[] strides) {
    Tensor values = resolved();
    if (values.isSplat() || (count == 1 && dtype() != DType.STRING)) return values.splat(shape);
    if (WordCopy.suits(values, shape.count()))
      return WordCopy.strided(values, shape, offset, strides);
    if (Tiles.suits(shape, strides)) return Tiles.strided(values, shape, offset, strides);
    TensorBuffer out = new TensorBuffer(new TensorType(dtype(), shape));
    out.copyStrided(shape.sizes(), 0, Strides.of(shape), values, offset, strides);
    return out.freeze();
  }

  public Tensor transpose(List<Integer> permutation) {
    long[] strides = Strides.of(shape());
    return strided(
        shape().select(permutation), 0, permutation.stream().mapToLong(i -> strides[i]).toArray());
  }

  public Tensor broadcastTo(Shape shape) {
    return shape.equals(shape())
        ? resolved()
        : strided(shape, 0, Strides.broadcast(shape(), shape));
  }

  MemorySegment memory() {
    return switch (storage) {
      case Storage.Dense dense -> dense.data();
      case Storage.Lazy lazy -> lazy.dense().data();
      case Storage.Splat splat -> splat.element().data();
      case Storage.Strings _ -> MemorySegment.NULL;
      // Even a scalar or a shape is pending if a file stores it packed or sparse.
      case Storage.Pending _ when count <= FEW -> bytes();
      case Storage.Pending _ -> throw new IllegalStateException("resolve the tensor first");
    };
  }

  long position(long index) {
    return isSplat() ? 0 : index;
  }

  /** True only for the same type and elements. It may miss tensors that were made differently. */
  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Tensor that
        && type.equals(that.type)
        && contents().equals(that.contents());
  }

  @Override
  public int hashCode() {
    if (hash == 0) hash = 31 * type.hashCode() + contents().hashCode();
    return hash;
  }

  private Storage contents() {
    return storage instanceof Storage.Lazy lazy ? lazy.dense() : storage;
  }

  /** One element as text that keeps its exact value. */
  public String format(long index) {
    return switch (dtype()) {
      case STRING -> getString(index);
      case BOOL -> Boolean.toString(getBoolean(index));
      case F16, BF16, F32 -> Float.toString((float) getDouble(index));
      case F64 -> Double.toString(getDouble(index));
      case C64, C128 -> "(" + getDouble(index) + ", " + getImaginary(index) + ")";
      case U64 -> Long.toUnsignedString(getLong(index));
      default -> Long.toString(getLong(index));
    };
  }

  @Override
  public String toString() {
    int shown = 12;
    return LongStream.range(0, Math.min(count, shown))
        .mapToObj(resolved()::format)
        .collect(joining(", ", type + " [", count > shown ? ", ...]" : "]"));
  }
}
