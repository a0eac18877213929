package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Word;
import dev.tenon.engine.kernel.Tiling.Tile;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Computes T X T' for square patches X of pixels, each channel alone: the way into Winograd's
 * domain, and the way back. The arguments are the first patch and those of the epilogue. Both have
 * the axes patch, row, column and channel.
 *
 * @param matrix T, by rows
 */
public record WinogradTransformKernel(
    List<List<Float>> matrix,
    Access input,
    Edge down,
    Edge across,
    long patches,
    long channels,
    Epilogue epilogue)
    implements KernelSpec {
  /**
   * What a patch at the image's edge has along one axis.
   *
   * @param from the first input that is read; those before it, and from {@code to} on, count as 0
   * @param outputs how many results are stored
   */
  public record Edge(int from, int to, int outputs) {}

  @Override
  public void emit(Emitter e) {
    Word source = e.argument();
    List<Word> rest = epilogue.arguments(e);
    e.loop(
        patches,
        patch ->
            Tiling.cover(
                e,
                0,
                channels,
                e.lanes(),
                lanes -> {
                  List<List<Operand.Slot>> half = columns(e, source, patch, lanes);
                  rows(
                      e,
                      half,
                      new Cursor(e, epilogue, rest)
                          .move(0, patch, 1)
                          .move(3, lanes.index(), lanes.size()),
                      lanes);
                }));
  }

  /** Leaves T X in the frame. */
  private List<List<Operand.Slot>> columns(Emitter e, Word source, Word patch, Tile lanes) {
    Word x = e.pointer(source);
    e.add(x, patch, input.stride(0));
    lanes.seek(e, x, input.stride(3));
    List<List<Operand.Slot>> half =
        Stream.<List<Operand.Slot>>generate(ArrayList::new).limit(down.outputs).toList();
    for (int column = across.from; column < across.to; column++) {
      for (int row = down.from; row < down.to; row++)
        e.load(
            new Register(row),
            x.at(row * input.stride(1) + column * input.stride(2)),
            input.element());
      multiply(
          e,
          down,
          (row, result) -> {
            half.get(row).add(e.slot());
            e.spill(half.get(row).getLast(), result);
          });
    }
    return half;
  }

  private void rows(Emitter e, List<List<Operand.Slot>> half, Cursor cursor, Tile lanes) {
    for (int i = 0; i < down.outputs; i++) {
      int row = i;
      for (int column = across.from; column < across.to; column++)
        e.move(new Register(column), half.get(row).get(column - across.from));
      List<Cursor.Spot> spots = new ArrayList<>();
      multiply(
          e,
          across,
          (column, result) ->
              spots.add(Cursor.Spot.at(result, lanes.length(), 0, row, column, lanes.first())));
      Deque<Register> free = new ArrayDeque<>();
      for (int id = 0; id < size(); id++) free.add(new Register(id));
      cursor.finish(spots, free);
    }
  }

  private int size() {
    return matrix.getFirst().size();
  }

  /** Multiplies T by the vector in the first registers, and hands over each result in turn. */
  private void multiply(Emitter e, Edge edge, BiConsumer<Integer, Register> use) {
    Register even = new Register(2 * size());
    Register odd = new Register(2 * size() + 1);
    for (int i = 0; i < edge.outputs; i++) {
      List<Float> row = matrix.get(i);
      Register result = new Register(size() + i);
      if (i + 1 < edge.outputs && mirrors(row, matrix.get(i + 1))) {
        combine(e, even, row, edge, at -> at % 2 == 0);
        combine(e, odd, row, edge, at -> at % 2 == 1);
        e.apply(Lanewise.ADD, result, even, odd);
        use.accept(i, result);
        Register mirrored = new Register(result.id() + 1);
        e.apply(Lanewise.SUB, mirrored, even, odd);
        use.accept(++i, mirrored);
      } else {
        combine(e, result, row, edge, _ -> true);
        use.accept(i, result);
      }
    }
  }

  /** Rows for opposite points differ only in the signs of their odd terms, and share the work. */
  private static boolean mirrors(List<Float> a, List<Float> b) {
    return IntStream.range(0, a.size())
        .allMatch(at -> a.get(at) == (at % 2 == 0 ? 1 : -1) * b.get(at));
  }

  private static void combine(
      Emitter e, Register sum, List<Float> factors, Edge edge, IntPredicate chosen) {
    boolean started = false;
    for (int at = edge.to - 1; at >= edge.from; at--) {
      float factor = factors.get(at);
      if (factor == 0 || !chosen.test(at)) continue;
      Register x = new Register(at);
      if (!started && factor == 1) e.move(sum, x);
      else if (!started) e.apply(Lanewise.MUL, sum, x, Operand.Constant.of(factor));
      else if (Math.abs(factor) == 1)
        e.apply(factor > 0 ? Lanewise.ADD : Lanewise.SUB, sum, sum, x);
      else e.addProduct(sum, x, Operand.Constant.of(factor));
      started = true;
    }
    if (!started) e.move(sum, Operand.Constant.of(0));
  }
}
