package dev.tenon.core.tensor;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.ir.Block;
import dev.tenon.core.text.IrParser;
import java.util.Random;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

final class DimTest {
  private static final Dim N = Dim.symbol("n");
  private static final Dim M = Dim.symbol("m");

  /** An expression, with its value for each pair of sizes from 0 to 5. */
  @SuppressWarnings("ArrayRecordComponent") // It is never compared.
  private record Drawn(Dim dim, long[] values) {}

  @Test
  void equalSizesHaveOneForm() {
    assertThat(N.plus(1).times(M).minus(M)).isEqualTo(M.times(N));
    assertThat(N.plus(1).times(M).times(64).over(N.plus(1).times(16))).isEqualTo(M.times(4));
    assertThat(N.ceilDiv(2).ceilDiv(2)).isEqualTo(N.ceilDiv(4)).hasToString("floordiv(n+3,4)");
    assertThat(N.times(4).plus(2).floorDiv(2)).hasToString("2*n+1");
    assertThat(N.min(N.plus(M))).isEqualTo(N);
    assertThat(N.broadcast(M).broadcast(N)).isEqualTo(M.broadcast(N));
    assertThat(N.broadcast(N.min(Dim.of(512)))).isEqualTo(N);
  }

  @Test
  void followsComparisonsOfSizesElementByElement() {
    Block block =
        IrParser.parseBlock(
            """
            (%x: f32[n,1,2,1]) {
              %s = nn.shape_of %x, indexType=i32  %one = nn.equal %s, i32[][1]  %back = nn.reverse %one, axes=[0]
              %y = nn.select %back, i32[][7], %s  return %y }""");
    assertThat(block.results().getFirst().contents())
        .containsExactly(Dim.of(7), Dim.ONE, Dim.of(7), Dim.UNKNOWN);
  }

  @Test
  void provesNothingThatSomeSizeRefutes() {
    assertThat(N.over(Dim.of(2)).isUnknown()).isTrue();
    assertThat(N.floorDiv(2).times(2)).isNotEqualTo(N);
    assertThat(N.plus(-1).surelyAtLeast(0)).isFalse();
    assertThat(N.broadcast(N.min(Dim.ONE))).isNotEqualTo(M).isNotEqualTo(N.min(Dim.ONE));
    assertThat(Dim.UNKNOWN.minus(Dim.UNKNOWN).isUnknown()).isTrue();
    assertThat(Dim.UNKNOWN.surelyAtMost(Dim.UNKNOWN)).isFalse();
  }

  @Test
  void expressionsKeepTheirValuesThroughSimplifyingAndPrinting() {
    Random random = new Random(1);
    for (int trial = 0; trial < 3000; trial++) {
      Drawn drawn = draw(random, 4);
      if (drawn.dim.isUnknown()) continue;
      for (int i = 0; i < drawn.values.length; i++) {
        int at = i;
        assertThat(drawn.dim.evaluate(name -> name.equals("n") ? at / 6 : at % 6))
            .as("%s", drawn.dim)
            .isEqualTo(drawn.values[i]);
        assertThat(drawn.dim.surelyAtLeast(drawn.values[i] + 1)).as("%s", drawn.dim).isFalse();
      }
      if (drawn.dim.isNegative()) continue;
      Block block = IrParser.parseBlock("(%x: f32[" + drawn.dim + "]) { return %x }");
      assertThat(block.parameters().getFirst().dim(0)).isEqualTo(drawn.dim);
    }
  }

  private static Drawn draw(Random random, int depth) {
    long number = random.nextInt(-3, 6);
    if (depth == 0) {
      return switch (random.nextInt(3)) {
        case 0 -> drawn(N, i -> i / 6);
        case 1 -> drawn(M, i -> i % 6);
        default -> drawn(Dim.of(number), _ -> number);
      };
    }
    Drawn a = draw(random, depth - 1);
    Drawn b = draw(random, random.nextInt(depth));
    long divisor = Math.abs(number) + 1;
    return switch (random.nextInt(7)) {
      case 0 -> drawn(a.dim.plus(b.dim), i -> a.values[i] + b.values[i]);
      case 1 -> drawn(a.dim.minus(b.dim), i -> a.values[i] - b.values[i]);
      case 2 -> drawn(a.dim.times(b.dim), i -> a.values[i] * b.values[i]);
      case 3 -> drawn(a.dim.floorDiv(divisor), i -> Math.floorDiv(a.values[i], divisor));
      case 4 -> drawn(a.dim.min(b.dim), i -> Math.min(a.values[i], b.values[i]));
      case 5 -> drawn(a.dim.max(b.dim), i -> Math.max(a.values[i], b.values[i]));
      default -> drawn(a.dim.times(b.dim).over(b.dim), i -> a.values[i]);
    };
  }

  private static Drawn drawn(Dim dim, IntToLongFunction value) {
    return new Drawn(dim, IntStream.range(0, 36).mapToLong(value).toArray());
  }
}
