package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Operand.Constant;
import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Operand.Slot;
import dev.tenon.engine.emit.Word;
import java.util.List;
import java.util.stream.IntStream;

/**
 * One tile of a {@link BlockGemmKernel} on bytes, for {@link Machine.Dot#SIGNED_BYTES}. A dot
 * product is so cheap there that unpacking and scaling set the pace. So the tile takes one vector
 * of channels at a time, unpacks each chunk once for many rows, and keeps their totals in
 * registers.
 */
record SignedBlockMicrokernel(
    Emitter e, BlockGemmKernel kernel, BlockGemmKernel.Place place, int rows) {
  static final int MOST_ROWS = 16;

  /** The registers before these hold the totals, and the eight after them a chunk's weights. */
  private static final Register SUM = new Register(MOST_ROWS);

  private static final Register INPUT = new Register(MOST_ROWS + 1);
  private static final Register SCALED = new Register(MOST_ROWS + 2);
  private static final Register SCALE = new Register(MOST_ROWS + 3);
  private static final Register NEGATED_ZERO = new Register(MOST_ROWS + 4);

  /**
   * Adding an integer below 2^22 to the bits of this float adds it to the float's value. A sum that
   * starts from it therefore needs no conversion, which would take as long as two other
   * instructions.
   */
  private static final float BIAS = 0x1.8p23f;

  private static final Constant SIGNS = new Constant(List.of(0x8080_8080));

  void emit() {
    for (int first = 0; first < kernel.columns(); first += e.lanes()) {
      int channel = first;
      for (int row = 0; row < rows; row++) e.move(new Register(row), Constant.of(0));
      e.scope(() -> accumulate(channel));
      e.scope(() -> finish(channel));
    }
  }

  private void finish(int channel) {
    int lanes = Math.min(e.lanes(), kernel.columns() - channel);
    place
        .cursor(e, kernel)
        .finishRows(
            IntStream.range(0, rows)
                .mapToObj(row -> Cursor.Spot.at(new Register(row), lanes, row, channel))
                .toList(),
            Cursor.registersFrom(e, rows));
  }

  private void accumulate(int channel) {
    BlockPanels panels = kernel.right();
    RoundBlocksKernel rounding = kernel.rounding();
    Word b = place.firstBlock(e, kernel);
    Word a = place.firstRow(e, kernel);
    Slot scaledBias = e.slot();
    e.repeat(
        panels.blocks(),
        () -> {
          if (channel == 0) kernel.prefetch(e, b, rows);
          loadParameters(b, channel, scaledBias);
          e.add(b, panels.wordsOffset());
          e.repeat(
              panels.blockSize() / rounding.chunk(),
              () -> {
                unpack(b.at((long) channel * Integer.BYTES));
                Word inputs = e.pointer(a);
                for (int row = 0; row < rows; row++) {
                  if (row > 0) e.add(inputs, kernel.rowBytes());
                  addChunk(new Register(row), inputs.at(0), scaledBias);
                }
                e.add(a, rounding.chunkBytes());
                e.add(b, (long) rounding.chunk() / panels.perWord() * panels.wordStride());
              });
        });
  }

  /** The product of the bias with a scale of so few digits is exact, and can be taken off later. */
  private boolean scalesBias() {
    return rows > 1 && kernel.right().scales() == Element.F16;
  }

  private void loadParameters(Word b, long channel, Slot scaledBias) {
    BlockPanels panels = kernel.right();
    e.load(SCALE, b.at(channel * panels.scales().bytes()), panels.scales());
    if (scalesBias()) {
      e.apply(Lanewise.MUL, SCALED, SCALE, Constant.of(-BIAS));
      e.spill(scaledBias, SCALED);
    }
    // Making whole bytes signed takes 128 off each weight, and so off its zero point.
    int shift = panels.bits() == Byte.SIZE ? 128 : 0;
    if (panels.sharedZero().isPresent()) {
      e.move(NEGATED_ZERO, Constant.of((float) (shift - panels.sharedZero().getAsInt())));
    } else {
      e.load(NEGATED_ZERO, b.at(panels.zerosOffset() + channel * Element.F16.bytes()), Element.F16);
      if (shift != 0) e.apply(Lanewise.ADD, NEGATED_ZERO, NEGATED_ZERO, Constant.of((float) shift));
    }
  }

  private static Register weights(int position) {
    return new Register(NEGATED_ZERO.id() + 1 + position / Integer.BYTES);
  }

  private void unpack(Memory words) {
    BlockPanels panels = kernel.right();
    boolean nibbles = panels.bits() < Byte.SIZE;
    e.move(INPUT, nibbles ? Emitter.LOW_NIBBLES : SIGNS);
    for (int at = 0; at < kernel.rounding().chunk(); at += panels.perWord()) {
      Register low = weights(at);
      e.load(low, words.plus((long) (at / panels.perWord()) * panels.wordStride()), Element.F32);
      if (nibbles) e.highNibbles(weights(at + Integer.BYTES), low);
      e.apply(nibbles ? Lanewise.AND : Lanewise.XOR, low, low, INPUT);
    }
  }

  private void addChunk(Register total, Memory inputs, Slot scaledBias) {
    int chunk = kernel.rounding().chunk();
    e.move(SUM, Constant.of(BIAS));
    for (int at = 0; at < chunk; at += Integer.BYTES) {
      int lane = at / Integer.BYTES % e.lanes();
      if (lane == 0) e.load(INPUT, inputs.plus(at), Element.F32);
      e.dotSignedBytes(SUM, INPUT, lane, weights(at));
    }
    e.loadFactor(INPUT, inputs.plus((long) chunk + Float.BYTES));
    e.addMultiple(SUM, INPUT, NEGATED_ZERO);
    if (scalesBias()) {
      e.move(SCALED, scaledBias);
      e.addProduct(SCALED, SUM, SCALE);
    } else {
      e.apply(Lanewise.SUB, SUM, SUM, Constant.of(BIAS));
      e.apply(Lanewise.MUL, SCALED, SUM, SCALE);
    }
    e.loadFactor(INPUT, inputs.plus(chunk));
    e.addMultiple(total, INPUT, SCALED);
  }
}
