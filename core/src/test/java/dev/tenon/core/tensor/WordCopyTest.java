package dev.tenon.core.tensor;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

final class WordCopyTest {
  /** Eight-byte elements take the plain path, which is the reference. */
  @Test
  void agreesWithThePlainCopyOnTransposesReversalsAndBroadcasts() {
    Random random = new Random(0);
    for (int trial = 0; trial < 200; trial++) {
      int rank = random.nextInt(2, 5);
      Shape shape =
          Shape.generate(
              rank, _ -> Dim.of(random.nextInt(1, rank == 2 ? 70 : rank == 3 ? 35 : 10)));
      List<Integer> order = new ArrayList<>(Axes.range(0, rank));
      Collections.shuffle(order, random);
      long[] strides = order.stream().mapToLong(axis -> Strides.of(shape)[axis]).toArray();
      Shape result = shape.select(order);
      int axis = random.nextInt(rank);
      long offset = trial % 3 == 0 ? strides[axis] * (result.size(axis) - 1) : 0;
      strides[axis] *= trial % 3 - 1;
      Function<DType, long[]> copy =
          type ->
              Tensor.ofLongs(new TensorType(type, shape), i -> type == DType.U8 ? i % 251 : i)
                  .strided(result, offset, strides)
                  .toLongs();
      long[] expected = copy.apply(DType.I64);
      assertThat(copy.apply(DType.I32)).isEqualTo(expected);
      assertThat(copy.apply(DType.U8))
          .isEqualTo(LongStream.of(expected).map(x -> x % 251).toArray());
    }
  }
}
