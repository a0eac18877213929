package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Operand.Constant;
import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.ProductLoop;
import dev.tenon.engine.emit.Word;
import java.util.List;
import java.util.function.IntConsumer;
import java.util.function.IntFunction;
import java.util.function.ObjIntConsumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A product of a few rows of floats with a panel, whose extents are known at run time. It reads and
 * stores whole vectors of columns, so the result must have room for those.
 *
 * @param leftStride the bytes between the left matrix's rows
 * @param vectorStride the bytes between neighbouring vectors in a row of the right matrix
 * @param rightStride the bytes between the right matrix's rows, or null if that is one vector
 * @param resultStride the bytes between the result's rows
 * @param accumulates whether the product is added to what the result holds
 */
record PanelGemm(
    Emitter e,
    long leftStride,
    long vectorStride,
    @Nullable Word rightStride,
    long resultStride,
    boolean accumulates) {
  private static final int MOST_VECTORS = 8;

  /** The rows in each size of register tile, from the most down. */
  static final List<Integer> HEIGHTS = List.of(6, 4, 2, 1);

  /** Covers the columns from left to right, with tiles of at most so many vectors. */
  interface Columns {
    void cover(int mostVectors, IntConsumer tile);

    static Columns open(Emitter e, Word count) {
      return (most, tile) -> OpenTiling.cover(e, count, e.lanes(), OpenTiling.halving(most), tile);
    }

    static Columns fixed(Emitter e, int vectors) {
      return (most, tile) -> {
        e.repeat(vectors / most, () -> tile.accept(most));
        if (vectors % most != 0) tile.accept(vectors % most);
      };
    }
  }

  /** The words stay as they are. There must be at least one row. */
  void multiply(Word rows, Word steps, Columns columns, Word left, Word right, Word result) {
    e.scope(
        () -> {
          Word leftRows = OpenTiling.copy(e, left);
          Word resultRows = OpenTiling.copy(e, result);
          OpenTiling.cover(
              e,
              rows,
              1,
              HEIGHTS,
              height -> {
                Word panel = e.pointer(right);
                Word sums = e.pointer(resultRows);
                columns.cover(
                    widest(height),
                    vectors -> {
                      e.scope(() -> tile(height, vectors, steps, leftRows, panel, sums));
                      e.add(panel, vectors * vectorStride);
                      e.add(sums, (long) vectors * e.machine().vectorBytes());
                    });
                e.add(leftRows, height * leftStride);
                e.add(resultRows, height * resultStride);
              });
        });
  }

  /** Besides the sums, a tile holds the shorter of its sides, and one element of the longer. */
  private int widest(int rows) {
    int vectors = MOST_VECTORS;
    while (rows * vectors + Math.min(rows, vectors) + 1 > e.machine().registers()) vectors /= 2;
    return vectors;
  }

  private void tile(int rows, int vectors, Word steps, Word left, Word right, Word result) {
    IntFunction<Memory> place =
        sum ->
            result.at(
                sum / vectors * resultStride + (long) (sum % vectors) * e.machine().vectorBytes());
    for (int sum = 0; sum < rows * vectors; sum++)
      e.move(new Register(sum), accumulates ? place.apply(sum) : Constant.of(0));
    Word a = e.pointer(left);
    Word b = e.pointer(right);
    if (e.machine().interpreted()) {
      e.run(
          new ProductLoop(
              IntStream.range(0, rows).mapToObj(row -> a.at(row * leftStride)).toList(),
              IntStream.range(0, vectors).mapToObj(v -> b.at(v * vectorStride)).toList(),
              Element.F32,
              steps,
              OpenTiling.constant(e, Float.BYTES),
              rightStride == null
                  ? OpenTiling.constant(e, e.machine().vectorBytes())
                  : rightStride));
    } else {
      e.repeat(
          steps,
          () -> {
            step(rows, vectors, a, b);
            e.add(a, Float.BYTES);
            if (rightStride == null) e.add(b, e.machine().vectorBytes());
            else e.add(b, rightStride, 1);
          });
    }
    for (int sum = 0; sum < rows * vectors; sum++)
      e.store(place.apply(sum), new Register(sum), Element.F32, e.lanes());
  }

  private void step(int rows, int vectors, Word a, Word b) {
    ObjIntConsumer<Register> row = (to, i) -> e.loadFactor(to, a.at(i * leftStride));
    ObjIntConsumer<Register> vector = (to, i) -> e.move(to, b.at(i * vectorStride));
    boolean holdsVectors = vectors <= rows;
    int held = Math.min(rows, vectors);
    int firstHeld = rows * vectors;
    Register passing = new Register(firstHeld + held);
    for (int i = 0; i < held; i++)
      (holdsVectors ? vector : row).accept(new Register(firstHeld + i), i);
    for (int j = 0; j < Math.max(rows, vectors); j++) {
      (holdsVectors ? row : vector).accept(passing, j);
      for (int i = 0; i < held; i++) {
        Register waiting = new Register(firstHeld + i);
        if (holdsVectors) e.addMultiple(new Register(j * vectors + i), passing, waiting);
        else e.addMultiple(new Register(i * vectors + j), waiting, passing);
      }
    }
  }
}
