package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Constant;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Word;
import dev.tenon.engine.formula.Combine;
import dev.tenon.engine.formula.Formula;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import java.util.stream.Stream;

/**
 * Evaluates a formula over a nest of loops: elementwise ops, copies, and everything that works on
 * whole rows, such as softmax, norms and reductions. An output that does not advance along a row
 * gets one element for it.
 *
 * @param sizes at least two. Those that are {@link Amount#OPEN} are the first arguments, and are at
 *     least 1
 */
public record MapKernel(List<Long> sizes, Epilogue epilogue) implements KernelSpec {
  private static final List<Cursor.Spot> START = List.of(Cursor.Spot.at(null, 1));
  private static final int BATCH = 8;
  private static final int CHAINS = 4;

  @Override
  public void emit(Emitter e) {
    List<Amount> extents = new ArrayList<>();
    for (long size : sizes) extents.add(Amount.take(e, size));
    outer(e, extents, epilogue.arguments(e), List.of());
  }

  private void outer(Emitter e, List<Amount> extents, List<Word> starts, List<Word> indices) {
    int axis = indices.size();
    Amount extent = extents.get(axis);
    if (axis < sizes.size() - 2) {
      Consumer<Word> inner =
          index ->
              outer(e, extents, starts, Stream.concat(indices.stream(), Stream.of(index)).toList());
      Word open = extent.word();
      if (open == null) e.loop(extent.fixed(), inner);
      else e.loop(open, inner);
      return;
    }
    Cursor cursor = new Cursor(e, epilogue, starts);
    for (int i = 0; i < axis; i++) cursor.move(i, indices.get(i), 1);
    extent.repeat(
        e,
        () -> {
          e.scope(() -> row(e, cursor, extents.getLast()));
          cursor.move(axis, 1);
        });
  }

  private void row(Emitter e, Cursor cursor, Amount length) {
    List<Formula.Node> nodes = epilogue.formula().nodes();
    for (int node = 0; node < nodes.size(); node++) {
      if (nodes.get(node) instanceof Formula.PerRow(Combine combine, int input)) {
        Operand.Slot slot = e.slot();
        if (combine == null)
          cursor.evaluate(
              input, START, Cursor.registersFrom(e, 0), (_, result) -> e.spill(slot, result));
        else e.spill(slot, fold(e, cursor, length, combine, input));
        cursor.remember(node, slot);
      }
    }
    Deque<Register> free = Cursor.registersFrom(e, 0);
    if (epilogue.tensors().getLast().repeatsAlongLanes()) cursor.finish(START, free);
    else sweep(e, cursor, length, spots -> cursor.finish(spots, free));
  }

  private Register fold(Emitter e, Cursor cursor, Amount length, Combine combine, int input) {
    int chains = Math.min(CHAINS, batch(e));
    Register spare = new Register(chains);
    for (int chain = 0; chain < chains; chain++) e.move(new Register(chain), combine.identity());
    sweep(
        e,
        cursor,
        length,
        spots ->
            cursor.evaluate(
                input,
                spots,
                Cursor.registersFrom(e, chains + 1),
                (spot, x) -> {
                  int lanes = spot.lanes();
                  if (lanes < e.lanes()) {
                    e.apply(Lanewise.XOR, x, x, combine.identity());
                    e.apply(Lanewise.AND, x, x, Constant.mask(e.lanes(), lane -> lane < lanes));
                    e.apply(Lanewise.XOR, x, x, combine.identity());
                  }
                  combine.emit(e, new Register(spots.indexOf(spot) % chains), x, spare);
                }));
    Register total = new Register(0);
    Register other = new Register(chains + 1);
    for (int chain = 1; chain < chains; chain++) combine.emit(e, total, new Register(chain), spare);
    for (int distance = e.lanes() / 2; distance > 0; distance /= 2) {
      e.swapLanes(other, total, distance);
      combine.emit(e, total, other, spare);
    }
    return total;
  }

  /** Visits the vectors of a row a batch at a time, and leaves the cursor where it was. */
  private void sweep(Emitter e, Cursor cursor, Amount length, Consumer<List<Cursor.Spot>> body) {
    int last = sizes.size() - 1;
    int step = batch(e) * e.lanes();
    IntConsumer advance =
        elements -> {
          body.accept(spots(e, elements));
          cursor.move(last, elements);
        };
    Word open = length.word();
    if (open != null) {
      // What is left after the whole batches is taken in halving pieces, so every store is exact.
      OpenTiling.cover(e, open, 1, OpenTiling.halving(step), advance);
      cursor.move(last, open, -1);
      return;
    }
    long rounds = length.fixed() / step;
    e.repeat(rounds, () -> advance.accept(step));
    body.accept(spots(e, (int) (length.fixed() % step)));
    cursor.move(last, -rounds * step);
  }

  private List<Cursor.Spot> spots(Emitter e, int elements) {
    List<Cursor.Spot> spots = new ArrayList<>();
    for (int at = 0; at < elements; at += e.lanes()) {
      long[] position = new long[sizes.size()];
      position[sizes.size() - 1] = at;
      spots.add(Cursor.Spot.at(null, Math.min(e.lanes(), elements - at), position));
    }
    return spots;
  }

  private int batch(Emitter e) {
    long length = sizes.getLast();
    return length == Amount.OPEN ? BATCH : Math.clamp(Math.ceilDiv(length, e.lanes()), 1, BATCH);
  }
}
