package dev.tenon.engine;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;

/** A small program with seeded shapes and data, as it is being drawn up. */
final class Trial {
  final Builder b = new Builder();
  final List<Tensor> inputs = new ArrayList<>();
  final Random random;

  Trial(long seed) {
    random = new Random(seed);
  }

  int between(int low, int high) {
    return random.nextInt(low, high + 1);
  }

  boolean flip() {
    return random.nextBoolean();
  }

  @SafeVarargs
  final <T> T oneOf(T... choices) {
    return choices[random.nextInt(choices.length)];
  }

  /** Around the multiples of a vector's length, and below. */
  int channels() {
    return oneOf(1, 3, 7, 8, 9, 16, 17, 24, 31, 33, 48, 70);
  }

  List<Integer> several(int count, int low, int high) {
    return Stream.generate(() -> between(low, high)).limit(count).toList();
  }

  long[] sizes(int rank, int most, long last) {
    long[] sizes = random.longs(rank, 1, most + 1).toArray();
    sizes[rank - 1] = last;
    return sizes;
  }

  Window window(int rank, int mostDilation) {
    Window window =
        Window.of(
            several(rank, 1, flip() ? 1 : 3), several(rank, 1, flip() ? 1 : mostDilation), flip());
    return window.same() || flip()
        ? window
        : window.padded(several(rank, 0, 1), several(rank, 0, 1));
  }

  Tensor tensor(TensorType type, double scale) {
    if (type.dtype().isFloat()) return Tensor.ofDoubles(type, _ -> scale * random.nextGaussian());
    return type.dtype() == DType.BOOL
        ? Tensor.ofLongs(type, _ -> between(0, 1))
        : Tensor.ofLongs(type, _ -> random.nextLong());
  }

  Value input(Tensor tensor) {
    inputs.add(tensor);
    return b.parameter(tensor.type());
  }

  Value input(TensorType type) {
    return input(tensor(type, 1));
  }

  /** Sometimes as a view whose rows are not adjacent, or whose last axes are swapped. */
  Value floats(long... sizes) {
    int last = sizes.length - 1;
    long[] stored = sizes.clone();
    int disguise = last < 1 ? 2 : between(0, 5);
    if (disguise == 0) stored[last] += 2;
    if (disguise == 1) {
      stored[last] = sizes[last - 1];
      stored[last - 1] = sizes[last];
    }
    Value x = input(TensorType.of(DType.F32, stored));
    return disguise == 0
        ? b.slice(x, last, 1, sizes[last])
        : disguise == 1 ? b.moveAxis(x, last, last - 1) : x;
  }

  Value weights(double scale, long... sizes) {
    return Value.of(tensor(TensorType.of(DType.F32, sizes), scale));
  }

  Quantization grid(DType storage, double scale) {
    double step = scale * random.nextDouble(0.5, 1.5);
    return storage == DType.I16
        ? Quantization.perTensor((float) (step / 256), 0)
        : Quantization.perTensor((float) step, storage.min() + between(60, 190));
  }

  Value quantized(DType storage, long... sizes) {
    return input(new TensorType(storage, Shape.of(sizes), grid(storage, 0.02)));
  }

  /** Symmetric, with a scale for each channel, except for u8. */
  Value quantizedWeights(DType storage, int axis, long... sizes) {
    double scale =
        1.0
            / (double) storage.max()
            / Math.sqrt((double) Shape.of(sizes).count() / (double) sizes[axis]);
    int channels = (int) sizes[axis];
    Quantization grid =
        storage == DType.U8
            ? Quantization.perTensor((float) scale, oneOf(128, 117))
            : new Quantization(
                random.doubles(channels, scale, 2 * scale).map(x -> (float) x).boxed().toList(),
                Collections.nCopies(channels, 0L),
                axis,
                0);
    // A third of the signed bytes keep to 7 bits, which have a multiplication of their own.
    boolean narrow =
        storage == DType.I8 && Float.floatToIntBits(grid.scales().getFirst().floatValue()) % 3 == 0;
    long least = narrow ? -64 : storage.min() + 1;
    long most = narrow ? 64 : storage.max();
    return Value.of(
        Tensor.ofLongs(
            new TensorType(storage, Shape.of(sizes), grid), _ -> random.nextLong(least, most + 1)));
  }

  /** Elementwise ops that a kernel takes into its epilogue. */
  Value epilogue(Value x) {
    long[] sizes = x.shape().sizes();
    return switch (between(0, 5)) {
      case 0 -> b.clamp(x, 0, 1.5);
      case 1 -> b.relu(b.add(x, floats(sizes)));
      case 2 -> b.mul(x, b.unary(ElementwiseOps.Unary.Kind.SIGMOID, x));
      case 3 ->
          b.mul(
              b.unary(ElementwiseOps.Unary.Kind.GELU, x),
              floats(Arrays.stream(sizes).map(size -> flip() ? 1 : size).toArray()));
      default -> x;
    };
  }
}
