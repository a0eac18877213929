package dev.tenon.core.eval.hlo;

import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.eval.math.Philox;
import dev.tenon.core.hlo.HloEffects.RngBitGenerator;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.lang.foreign.MemorySegment;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/**
 * The counter-based generators of Salmon and others, "Parallel Random Numbers: As Easy as 1, 2, 3",
 * with their words laid out in the result as XLA lays them out.
 */
final class HloRandomKernels {
  private static final long LOW = 0xffffffffL;
  private static final int[] ROTATIONS = {13, 15, 26, 6, 17, 29, 16, 24};

  private HloRandomKernels() {}

  @Evaluates
  static List<Tensor> generate(RngBitGenerator op, List<TensorType> types) {
    TensorType words = TensorType.of(DType.U64, op.state().type().byteSize() / Long.BYTES);
    long[] state = Tensor.wrap(words, op.state().tensor().bytes()).toLongs();
    DType unsigned =
        Stream.of(DType.U8, DType.U16, DType.U32, DType.U64)
            .filter(each -> each.bits() == op.type().bits())
            .findFirst()
            .orElseThrow();
    TensorType raw = new TensorType(unsigned, op.shape());
    Tensor bits =
        op.algorithm() == RngBitGenerator.Kind.THREE_FRY
            ? threeFry(state, raw)
            : philox(state, raw);
    return List.of(
        Tensor.wrap(types.get(0), MemorySegment.ofArray(state)),
        Tensor.wrap(types.get(1), bits.bytes()));
  }

  /** The state is a key and a counter, which is advanced in place. */
  private static Tensor threeFry(long[] state, TensorType type) {
    long first = state[1];
    if (type.dtype() == DType.U64) {
      state[1] += type.shape().count();
      return Tensor.ofLongs(type, i -> threeFry(state[0], first + i));
    }
    // The two words of a block are neighbours along the first even axis, or else the longest.
    Shape shape = type.shape().rank() == 0 ? Shape.of(1) : type.shape();
    List<Integer> axes = Axes.range(0, shape.rank());
    int axis =
        axes.stream()
            .filter(each -> shape.size(each) % 2 == 0)
            .findFirst()
            .orElse(Collections.max(axes, Comparator.comparing(shape::size)));
    long[] sizes = shape.sizes();
    Shape half = shape.with(axis, Dim.of(Math.ceilDiv(sizes[axis], 2)));
    long[] strides = Strides.of(half);
    state[1] += half.count();
    return Tensor.ofLongs(
        type,
        i -> {
          long[] at = Strides.coordinates(i, sizes);
          long word = at[axis] % 2;
          at[axis] /= 2;
          return threeFry(state[0], first + Strides.offset(at, strides)) >>> (Integer.SIZE * word);
        });
  }

  private static long threeFry(long key, long counter) {
    int[] keys = {(int) key, (int) (key >>> 32), (int) key ^ (int) (key >>> 32) ^ 0x1BD11BDA};
    int x = (int) counter + keys[0];
    int y = (int) (counter >>> 32) + keys[1];
    for (int round = 1; round <= 20; round++) {
      x += y;
      y = Integer.rotateLeft(y, ROTATIONS[(round - 1) % ROTATIONS.length]) ^ x;
      if (round % 4 == 0) {
        x += keys[round / 4 % 3];
        y += keys[(round / 4 + 1) % 3] + round / 4;
      }
    }
    return (long) y << 32 | (x & LOW);
  }

  /** The state is a key and a 128-bit counter, whose upper half is the key if it is left out. */
  private static Tensor philox(long[] state, TensorType type) {
    boolean wide = type.dtype() == DType.U64;
    long low = state[1];
    Philox stream = new Philox(state[0], low, state[state.length == 3 ? 2 : 0]);
    state[1] += Math.ceilDiv(type.shape().count(), wide ? 2 : 4);
    if (state.length == 3 && Long.compareUnsigned(state[1], low) < 0) state[2]++;
    return Tensor.ofLongs(type, _ -> wide ? stream.nextLong() : stream.nextBits());
  }
}
