package dev.tenon.engine.kernel;

import static dev.tenon.engine.kernel.BlockPanels.VECTORS;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Constant;
import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Operand.Slot;
import dev.tenon.engine.emit.Word;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * One tile of a {@link BlockGemmKernel}: a few rows by one panel. The sums over a block are in
 * registers. Their scaled totals change only once for each block, and so can be in the frame.
 */
final class BlockMicrokernel {
  private static final Constant ONE_IN_EACH_HALF = new Constant(List.of(0x0001_0001));

  private final Emitter e;
  private final BlockGemmKernel kernel;
  private final BlockPanels panels;
  private final BlockGemmKernel.Place place;
  private final int rows;
  private final Register input;
  private final Register spare;
  private final List<Slot> totals = new ArrayList<>();
  private final List<Slot> scales = new ArrayList<>();
  private final List<Operand> negatedZeros = new ArrayList<>();

  BlockMicrokernel(Emitter e, BlockGemmKernel kernel, BlockGemmKernel.Place place, int rows) {
    this.e = e;
    this.kernel = kernel;
    this.place = place;
    this.rows = rows;
    panels = kernel.right();
    input = new Register((rows + 1) * VECTORS);
    spare = new Register(input.id() + 1);
  }

  private static Register sum(int row, int vector) {
    return new Register(row * VECTORS + vector);
  }

  private Register weights(int vector) {
    return sum(rows, vector);
  }

  private Slot total(int row, int vector) {
    return totals.get(sum(row, vector).id());
  }

  void emit() {
    Stream.generate(e::slot).limit((long) rows * VECTORS).forEach(totals::add);
    e.move(input, Constant.of(0));
    totals.forEach(total -> e.spill(total, input));
    e.scope(this::accumulate);
    List<Cursor.Spot> spots = new ArrayList<>();
    for (int row = 0; row < rows; row++) {
      for (int v = 0; v * e.lanes() < kernel.columns(); v++) {
        e.move(sum(row, v), total(row, v));
        int lanes = Math.min(e.lanes(), kernel.columns() - v * e.lanes());
        spots.add(Cursor.Spot.at(sum(row, v), lanes, row, (long) v * e.lanes()));
      }
    }
    place.cursor(e, kernel).finishRows(spots, Cursor.registersFrom(e, rows * VECTORS));
  }

  private void accumulate() {
    Word a = place.firstRow(e, kernel);
    Word b = place.firstBlock(e, kernel);
    e.repeat(
        panels.blocks(),
        () -> {
          kernel.prefetch(e, b, rows);
          loadParameters(b);
          e.add(b, panels.wordsOffset());
          if (kernel.onBytes())
            e.repeat(panels.blockSize() / kernel.rounding().chunk(), () -> chunkOfBytes(a, b));
          else blockOfFloats(a, b);
        });
  }

  private void loadParameters(Word b) {
    for (long first = 0; first < panels.width(); first += e.lanes()) {
      scales.add(inFrame(b.at(first * panels.scales().bytes()), panels.scales()));
      negatedZeros.add(
          panels.sharedZero().isPresent()
              ? Constant.of((float) -panels.sharedZero().getAsInt())
              : inFrame(b.at(panels.zerosOffset() + first * Element.F16.bytes()), Element.F16));
    }
  }

  private Slot inFrame(Memory from, Element element) {
    Slot slot = e.slot();
    e.load(input, from, element);
    e.spill(slot, input);
    return slot;
  }

  private Memory word(Word b, int number, int vector) {
    return b.at((long) number * panels.wordStride() + (long) vector * e.machine().vectorBytes());
  }

  /** The weights stay unsigned, and their zero point times the inputs' sum is taken off after. */
  private void chunkOfBytes(Word a, Word b) {
    int chunk = kernel.rounding().chunk();
    boolean inHalves = e.machine().dot() == Machine.Dot.HALVES;
    if (!inHalves) clearSums();
    for (int at = 0; at < chunk; at += Integer.BYTES) {
      for (int v = 0; v < VECTORS; v++) {
        e.load(weights(v), word(b, at / panels.perWord(), v), Element.F32);
        if (panels.shift(at) > 0) e.highNibbles(weights(v), weights(v));
        else if (panels.bits() < Byte.SIZE)
          e.apply(Lanewise.AND, weights(v), weights(v), Emitter.LOW_NIBBLES);
      }
      for (int row = 0; row < rows; row++) {
        e.broadcast(input, a.at(row * kernel.rowBytes() + at), Element.F32);
        for (int v = 0; v < VECTORS; v++) {
          if (inHalves) addInHalves(sum(row, v), weights(v), at == 0);
          else e.dotBytes(sum(row, v), weights(v), input);
        }
      }
    }
    for (int row = 0; row < rows; row++) {
      Memory step = a.at(row * kernel.rowBytes() + chunk);
      e.broadcast(spare, step, Element.F32);
      e.broadcast(input, step.plus(Float.BYTES), Element.F32);
      for (int v = 0; v < VECTORS; v++) {
        Register sum = sum(row, v);
        if (inHalves) e.apply(Lanewise.DOT_HALVES, sum, sum, ONE_IN_EACH_HALF);
        e.apply(Lanewise.INT_TO_FLOAT, sum, sum, sum);
        e.addProduct(sum, input, negatedZeros.get(v));
        e.apply(Lanewise.MUL, sum, sum, scales.get(v));
        addToTotal(row, v, spare);
      }
    }
    e.add(a, kernel.rounding().chunkBytes());
    e.add(b, (long) chunk / panels.perWord() * panels.wordStride());
  }

  /** A half gets at most 16 products of at most 15 * 128, which it can hold. */
  private void addInHalves(Register sum, Register weights, boolean first) {
    e.apply(Lanewise.DOT_BYTE_PAIRS, first ? sum : spare, weights, input);
    if (!first) e.apply(Lanewise.ADD_HALVES, sum, sum, spare);
  }

  private void blockOfFloats(Word a, Word b) {
    clearSums();
    e.repeat(
        panels.blockSize() / panels.perWord(),
        () -> {
          for (int v = 0; v < VECTORS; v++) e.load(unread(v), word(b, 0, v), Element.F32);
          for (int i = 0; i < Integer.BYTES; i++) {
            for (long at = i; at < panels.perWord(); at += Integer.BYTES)
              stepOfFloats(a.at(at * Float.BYTES));
          }
          e.add(a, (long) panels.perWord() * Float.BYTES);
          e.add(b, panels.wordStride());
        });
    for (int v = 0; v < VECTORS; v++) {
      e.move(input, scales.get(v));
      for (int row = 0; row < rows; row++) addToTotal(row, v, input);
    }
  }

  /** What is left of a word, whose weights leave at its low end. */
  private Register unread(int vector) {
    return new Register(spare.id() + vector);
  }

  private void stepOfFloats(Memory firstRow) {
    Constant lowest = new Constant(List.of((1 << panels.bits()) - 1));
    for (int v = 0; v < VECTORS; v++) {
      e.apply(Lanewise.AND, weights(v), unread(v), lowest);
      for (int dropped = 0; dropped < panels.bits(); dropped += 4)
        e.apply(Lanewise.DROP_NIBBLE, unread(v), unread(v), unread(v));
      e.apply(Lanewise.INT_TO_FLOAT, weights(v), weights(v), weights(v));
      e.apply(Lanewise.ADD, weights(v), weights(v), negatedZeros.get(v));
    }
    for (int row = 0; row < rows; row++) {
      e.loadFactor(input, firstRow.plus(row * kernel.rowBytes()));
      for (int v = 0; v < VECTORS; v++) e.addMultiple(sum(row, v), input, weights(v));
    }
  }

  private void clearSums() {
    for (int id = 0; id < rows * VECTORS; id++) e.move(new Register(id), Constant.of(0));
  }

  private void addToTotal(int row, int vector, Register factor) {
    e.scaleAndAdd(sum(row, vector), factor, total(row, vector));
    e.spill(total(row, vector), sum(row, vector));
  }
}
