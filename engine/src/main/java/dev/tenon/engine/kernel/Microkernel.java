package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.ProductLoop;
import dev.tenon.engine.emit.Word;
import dev.tenon.engine.kernel.Tiling.Tile;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;

/**
 * The GEMM microkernel on vectors: one tile of the result, whose sums stay in registers from the
 * first product to the epilogue. A tile of few rows may span several panels of the right matrix.
 */
record Microkernel(
    Emitter e, GemmKernel.Arguments arguments, Tile down, Tile across, GemmKernel kernel) {
  private static final int UNROLL = 4;

  void emit() {
    if (outgrowsCache()) e.scope(this::prefetchEpilogue);
    for (int sum = 0; sum < sums(); sum++) e.move(new Register(sum), Operand.Constant.of(0));
    e.scope(this::accumulate);
    Cursor cursor =
        new Cursor(e, kernel.epilogue(), arguments.epilogue())
            .move(0, down.index(), down.size())
            .move(1, across.index(), across.size());
    List<Cursor.Spot> spots = new ArrayList<>();
    for (int row = 0; row < down.length(); row++) {
      for (int v = 0; v < across.vectors(e); v++) {
        spots.add(
            Cursor.Spot.at(
                sum(row, v),
                across.lanesOf(e, v),
                down.first() + row,
                across.first() + (long) v * e.lanes()));
      }
    }
    cursor.finishRows(spots, Cursor.registersFrom(e, sums()));
  }

  private boolean outgrowsCache() {
    long rowBytes = kernel.epilogue().tensors().getLast().stride(0);
    return kernel.rows() != Amount.OPEN
        && rowBytes != Amount.OPEN
        && kernel.rows() * rowBytes > e.machine().cacheBytes() / 3;
  }

  /** The tile's part of the output and of a residual then arrives while the sums are made. */
  private void prefetchEpilogue() {
    new Cursor(e, kernel.epilogue(), arguments.epilogue())
        .move(0, down.index(), down.size())
        .move(1, across.index(), across.size())
        .prefetchRows(down.first(), down.length(), across.first(), across.length());
  }

  private int sums() {
    return down.length() * across.vectors(e);
  }

  private Register sum(int row, int vector) {
    return new Register(row * across.vectors(e) + vector);
  }

  private void accumulate() {
    Word a = e.pointer(arguments.left());
    Word b = e.pointer();
    List<Operand.Memory> starts = kernel.left().tabled() ? tabledRows(a, b) : evenRows(a);
    kernel.seekPanel(e, b, arguments, across);
    walk(kernel.left().runs(), a, b, starts);
    if (inPairs()) pairs().separateRows();
    if (kernel.arithmetic() != GemmTypes.SMALL_BYTES) return;
    e.add(a, -kernel.left().steps() * arguments.leftStep().fixed());
    for (int first = 0; first < across.vectors(e); first += kernel.tile().vectors()) {
      int vector = first;
      e.scope(() -> unpairedSteps(vector, a, b, starts));
    }
  }

  /** For the panel that starts with a vector of the tile, whose list the pointer has reached. */
  private void unpairedSteps(int first, Word a, Word b, List<Operand.Memory> starts) {
    Word entry = e.pointer(b);
    e.add(entry, rightOffset(first));
    Word left = e.word();
    e.scope(() -> e.assign(left, loaded(entry)));
    Word weights = e.pointer(entry);
    Register x = new Register(sums());
    Register y = new Register(sums() + 1);
    e.whileAtLeast(
        left,
        1,
        () -> {
          e.add(entry, Integer.BYTES);
          e.add(weights, kernel.right().stepStride());
          Word offset = loaded(entry);
          e.add(a, offset, 1);
          for (int row = 0; row < down.length(); row++) {
            kernel.arithmetic().loadLeft(e, x, starts.get(row));
            for (int v = first;
                v < Math.min(first + kernel.tile().vectors(), across.vectors(e));
                v++) {
              e.move(y, weights.at(rightOffset(v - first)));
              kernel.arithmetic().multiply(e, sum(row, v), x, y, y);
            }
          }
          e.add(a, offset, -1);
          e.add(left, -1);
        });
  }

  private Word loaded(Word address) {
    Word number = zeroPointer();
    e.add(number, address.at(0));
    return number;
  }

  private List<Operand.Memory> tabledRows(Word a, Word table) {
    e.assign(table, arguments.table());
    down.seek(e, table, 4);
    List<Operand.Memory> starts = new ArrayList<>();
    for (int row = 0; row < down.length(); row++) {
      Word offset = zeroPointer();
      e.add(offset, table.at(4L * row));
      starts.add(a.at(offset, 0));
    }
    return starts;
  }

  private List<Operand.Memory> evenRows(Word a) {
    Amount stride = arguments.rowStride();
    down.seek(e, a, stride);
    List<Operand.Memory> starts = new ArrayList<>(List.of(a.at(0)));
    for (int row = 1; row < down.length(); row++) {
      if (stride.isOpen()) {
        Word offset = zeroPointer();
        stride.addTo(e, offset, row);
        starts.add(a.at(offset, 0));
      } else {
        starts.add(a.at(row * stride.fixed()));
      }
    }
    return starts;
  }

  private Word zeroPointer() {
    Word pointer = e.pointer();
    e.assign(pointer, 0);
    return pointer;
  }

  /** Emits the nested loops. Only a left matrix with a single run has open numbers. */
  private void walk(List<GemmKernel.Run> runs, Word a, Word b, List<Operand.Memory> starts) {
    GemmKernel.Run run = runs.getFirst();
    Word openSteps = arguments.steps().word();
    if (runs.size() > 1) {
      GemmKernel.Run inner = runs.get(1);
      e.repeat(
          run.count(),
          () -> {
            walk(runs.subList(1, runs.size()), a, b, starts);
            e.add(a, run.stride() - inner.count() * inner.stride());
          });
    } else if (e.machine().interpreted()) {
      e.scope(() -> asOneInstruction(a, b, starts));
    } else if (openSteps != null) {
      OpenTiling.cover(e, openSteps, 1, List.of(UNROLL, 1), count -> steps(count, a, b, starts));
    } else {
      e.repeat(run.count() / UNROLL, () -> steps(UNROLL, a, b, starts));
      steps((int) (run.count() % UNROLL), a, b, starts);
    }
  }

  private void asOneInstruction(Word a, Word b, List<Operand.Memory> starts) {
    Word steps = arguments.steps().inWord(e);
    e.run(
        new ProductLoop(
            starts,
            vectorsAt(b.at(0)),
            kernel.right().element(),
            steps,
            arguments.leftStep().inWord(e),
            arguments.rightStep().inWord(e)));
    arguments.leftStep().addTo(e, a, steps, 1);
    arguments.rightStep().addTo(e, b, steps, 1);
  }

  /** A fixed stride becomes part of each step's addresses, and an open one moves the pointer. */
  private void steps(int count, Word a, Word b, List<Operand.Memory> starts) {
    Amount left = arguments.leftStep();
    Amount right = arguments.rightStep();
    for (int step = 0; inPairs() && step < count; step += 2) {
      long first = step;
      pairs()
          .add(
              starts.stream().map(start -> start.plus(first * left.fixed())).toList(),
              vectorsAt(b.at(first * right.fixed())),
              step + 1 < count ? right.fixed() : null);
    }
    for (int step = 0; !inPairs() && step < count; step += kernel.arithmetic().stepsAtOnce()) {
      step(
          starts,
          left.isOpen() ? 0 : step * left.fixed(),
          b.at(right.isOpen() ? 0 : step * right.fixed()));
      if (left.isOpen()) left.addTo(e, a, 1);
      if (right.isOpen()) right.addTo(e, b, 1);
    }
    kernel.prefetch(e, arguments, count * Math.ceilDiv(across.vectors(e), kernel.tile().vectors()));
    if (!left.isOpen()) left.addTo(e, a, count);
    if (!right.isOpen()) right.addTo(e, b, count);
  }

  private PairedSteps pairs() {
    return new PairedSteps(e, down.length(), across.vectors(e));
  }

  private boolean inPairs() {
    return kernel.arithmetic().prefersPairs(e.machine())
        && arguments.leftStep().fixed() == Integer.BYTES
        && !arguments.rightStep().isOpen()
        && pairs().fit();
  }

  private List<Operand.Memory> vectorsAt(Operand.Memory step) {
    return IntStream.range(0, across.vectors(e)).mapToObj(v -> step.plus(rightOffset(v))).toList();
  }

  /** How far a vector of the tile is from its first one, in the right matrix. */
  private long rightOffset(int vector) {
    int perPanel = kernel.tile().vectors();
    return vector / perPanel * kernel.right().panelStride()
        + (long) (vector % perPanel) * e.lanes() * kernel.right().element().bytes();
  }

  /** The shorter side of the tile waits in registers while the other passes through one. */
  private void step(List<Operand.Memory> starts, long offset, Operand.Memory b) {
    int rows = down.length();
    int vectors = across.vectors(e);
    Element element = kernel.right().element();
    GemmTypes arithmetic = kernel.arithmetic();
    int steps = arithmetic.stepsAtOnce();
    BiConsumer<Register, Integer> loadLeft =
        (to, row) -> {
          for (int i = 0; i < steps; i++)
            arithmetic.loadLeft(
                e, new Register(to.id() + i), starts.get(row).plus(offset + 4L * i));
        };
    BiConsumer<Register, Integer> loadRight =
        (to, v) -> {
          for (int i = 0; i < steps; i++)
            e.load(
                new Register(to.id() + i),
                b.plus(rightOffset(v) + i * kernel.right().stepStride()),
                element);
        };
    boolean rightWaits = vectors <= rows;
    int waiting = Math.min(rows, vectors);
    Register passing = new Register(sums() + steps * waiting);
    Register spare = new Register(passing.id() + steps);
    for (int i = 0; i < waiting; i++)
      (rightWaits ? loadRight : loadLeft).accept(new Register(sums() + steps * i), i);
    for (int j = 0; j < Math.max(rows, vectors); j++) {
      (rightWaits ? loadLeft : loadRight).accept(passing, j);
      for (int i = 0; i < waiting; i++) {
        Register held = new Register(sums() + steps * i);
        Register sum = rightWaits ? sum(j, i) : sum(i, j);
        Register x = rightWaits ? passing : held;
        Register y = rightWaits ? held : passing;
        if (steps == 1) arithmetic.multiply(e, sum, x, y, spare);
        else GemmTypes.multiplyPair(e, sum, x, y, spare);
      }
    }
  }
}
