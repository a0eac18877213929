package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.emit.Word;
import dev.tenon.engine.formula.FormulaCode;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Pointers to one position in all the tensors of an epilogue. They last until the scope ends. */
final class Cursor {
  private final Emitter e;
  private final Epilogue epilogue;
  private final List<Word> pointers = new ArrayList<>();
  private final Map<Integer, Operand> perRow = new HashMap<>();

  private final List<List<Amount>> strides = new ArrayList<>();

  /** Starts at the first position, given what {@link Epilogue#arguments} took. */
  Cursor(Emitter e, Epilogue epilogue, List<Word> arguments) {
    this.e = e;
    this.epilogue = epilogue;
    Iterator<Word> next = arguments.iterator();
    for (int i = 0; i < epilogue.tensors().size(); i++) pointers.add(e.pointer(next.next()));
    for (Access tensor : epilogue.tensors()) {
      List<Amount> own = new ArrayList<>();
      for (long stride : tensor.strides())
        own.add(new Amount(stride, stride == Amount.OPEN ? next.next() : null));
      strides.add(own);
    }
  }

  /** The registers from a number on. */
  static Deque<Register> registersFrom(Emitter e, int first) {
    Deque<Register> free = new ArrayDeque<>();
    for (int id = first; id < e.machine().registers(); id++) free.add(new Register(id));
    return free;
  }

  /** Moves {@code index * step} positions along an axis. With no index it stays. */
  Cursor move(int axis, @Nullable Word index, long step) {
    for (int i = 0; index != null && i < pointers.size(); i++)
      strides.get(i).get(axis).addTo(e, pointers.get(i), index, step);
    return this;
  }

  void move(int axis, long positions) {
    for (int i = 0; i < pointers.size(); i++)
      strides.get(i).get(axis).addTo(e, pointers.get(i), positions);
  }

  void remember(int node, Operand value) {
    perRow.put(node, value);
  }

  /**
   * One vector of the result.
   *
   * @param total becomes free
   * @param position relative to the cursor
   */
  record Spot(@Nullable Register total, int lanes, List<Long> position) {
    static Spot at(@Nullable Register total, int lanes, long... position) {
      return new Spot(total, lanes, Arrays.stream(position).boxed().toList());
    }
  }

  /** Evaluates a node at each spot. */
  void evaluate(int node, List<Spot> spots, Deque<Register> free, BiConsumer<Spot, Register> use) {
    e.scope(
        () ->
            FormulaCode.emit(
                e,
                epilogue.formula(),
                node,
                spots.stream()
                    .map(
                        spot ->
                            new FormulaCode.Job(
                                sources(spot), spot.total, result -> use.accept(spot, result)))
                    .toList(),
                free));
  }

  /** Evaluates the result at each spot, and stores it. */
  void finish(List<Spot> spots, Deque<Register> free) {
    int output = pointers.size() - 1;
    evaluate(
        epilogue.formula().result(),
        spots,
        free,
        (spot, result) ->
            e.store(address(output, spot), result, access(output).element(), spot.lanes));
  }

  /**
   * The same for a tile of a matrix, whose spots are in row order. It may leave the cursor moved.
   */
  void finishRows(List<Spot> spots, Deque<Register> free) {
    if (!epilogue.isOpenAlong(0)) {
      finish(spots, free);
      return;
    }
    long at = 0;
    for (long row : spots.stream().map(spot -> spot.position.getFirst()).distinct().toList()) {
      move(0, row - at);
      at = row;
      finish(
          spots.stream()
              .filter(spot -> spot.position.getFirst() == row)
              .map(spot -> Spot.at(spot.total, spot.lanes, 0, spot.position.getLast()))
              .toList(),
          free);
    }
  }

  /** Prefetches a tile of each matrix that differs from row to row, unless its stride is open. */
  void prefetchRows(long firstRow, int rows, long firstColumn, int columns) {
    for (int i = 0; i < pointers.size(); i++) {
      Access tensor = access(i);
      if (tensor.stride(0) == 0 || tensor.stride(0) == Amount.OPEN) continue;
      for (long row = firstRow; row < firstRow + rows; row++) {
        long start = tensor.offset(List.of(row, firstColumn));
        for (long at = 0; at < columns * tensor.stride(1); at += Region.ALIGNMENT)
          e.prefetch(pointers.get(i).at(start + at));
      }
    }
  }

  private FormulaCode.Sources sources(Spot spot) {
    return new FormulaCode.Sources() {
      @Override
      public Operand leaf(int tensor, Supplier<Register> newRegister) {
        Access access = access(tensor);
        Memory address = address(tensor, spot);
        if (access.element() == Element.F32 && !access.repeatsAlongLanes()) return address;
        Register register = newRegister.get();
        if (access.repeatsAlongLanes()) e.broadcast(register, address, access.element());
        else e.load(register, address, access.element());
        return register;
      }

      @Override
      public Operand perRow(int row) {
        return Objects.requireNonNull(perRow.get(row));
      }
    };
  }

  private Access access(int tensor) {
    return epilogue.tensors().get(tensor);
  }

  private Memory address(int tensor, Spot spot) {
    return pointers.get(tensor).at(access(tensor).offset(spot.position));
  }
}
