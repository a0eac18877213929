package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Operand.Constant;
import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Word;
import dev.tenon.engine.kernel.PanelGemm.Columns;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One block of keys and values, and its two products with a tile of queries.
 *
 * <p>For many queries the block is packed first, which transposes the keys. That costs as much as
 * several queries do, so a few, as in decoding, read the block where it is.
 *
 * @param scratch the address of the thread's memory
 * @param count how many keys the block has
 */
record AttentionBlock(
    Emitter e,
    AttentionScratch layout,
    Word scratch,
    Word count,
    StridedRows keys,
    StridedRows values) {
  /** The most queries that read a block in place. */
  static final int FEW_QUERIES = 4;

  /** The most values that any number of queries read in place. They fit the cache at any stride. */
  static final int FEW_VALUES = 32;

  private static final Register X = new Register(0);

  /** The same block, of which only so many keys are used. */
  AttentionBlock first(Word fewer) {
    return new AttentionBlock(e, layout, scratch, fewer, keys, values);
  }

  void packKeys() {
    StridedRows group = keys.copy(e);
    Word panel = address(layout.keys());
    OpenTiling.blocks(
        e,
        count,
        e.lanes(),
        (_, rows) -> {
          transposeSquares(group, rows, panel);
          group.advance(e, e.lanes());
          e.add(panel, layout.keyPanelStride());
        });
  }

  private void transposeSquares(StridedRows group, Word rows, Word panel) {
    StridedRows square = group.pointer(e);
    Word to = e.pointer(panel);
    e.repeat(
        layout.depthVectors(),
        () -> {
          StridedRows from = square.pointer(e);
          Word left = e.pointer(rows);
          for (int row = 0; row < e.lanes(); row++) {
            if (row > 0) from.advanceWithin(e, left);
            e.move(new Register(row), from.at(0));
          }
          TransposeKernel.inRegisters(e);
          for (int row = 0; row < e.lanes(); row++)
            e.store(to.at(layout.vectors(row)), new Register(row), Element.F32, e.lanes());
          e.add(square.start(), layout.vectors(1));
          e.add(to, layout.vectors(e.lanes()));
        });
  }

  void packValues() {
    StridedRows value = values.pointer(e);
    Word row = e.pointer(address(layout.values()));
    e.repeat(
        count,
        () -> {
          Word from = e.pointer(value.start());
          Word to = e.pointer(row);
          Columns.fixed(e, layout.widthVectors())
              .cover(
                  Tiling.UNROLLED_VECTORS,
                  vectors -> {
                    for (int i = 0; i < vectors; i++) {
                      e.move(X, from.at(layout.vectors(i)));
                      e.store(to.at(i * layout.valuePanelStride()), X, Element.F32, e.lanes());
                    }
                    e.add(from, layout.vectors(vectors));
                    e.add(to, vectors * layout.valuePanelStride());
                  });
          value.advance(e, 1);
          e.add(row, layout.vectors(1));
        });
  }

  /** Each lane gets a share of the sum of the squares of all the keys and values. */
  void sumSquares(Register sum) {
    e.move(sum, Constant.of(0));
    e.scope(() -> addSquares(sum, keys.pointer(e), layout.depth()));
    e.scope(() -> addSquares(sum, values.pointer(e), layout.width()));
  }

  /** Each row has a sum of its own first, so that rows do not wait for each other. */
  private void addSquares(Register sum, StridedRows row, int length) {
    Register ofRow = new Register(sum.id() + 1);
    e.repeat(
        count,
        () -> {
          e.move(ofRow, Constant.of(0));
          Tiling.vectors(
              e,
              length,
              List.of(row.start()),
              (places, lanes) -> {
                loadPadded(X, places.getFirst(), lanes);
                e.addProduct(ofRow, X, X);
              });
          e.apply(Lanewise.ADD, sum, sum, ofRow);
          row.advance(e, 1);
        });
  }

  /** Copies a tile's queries to the scratch memory, with zeros up to a whole vector. */
  void takeQueries(Word rows, StridedRows queries) {
    StridedRows from = queries.pointer(e);
    Word to = e.pointer(address(layout.queries()));
    e.repeat(
        rows,
        () -> {
          Tiling.vectors(
              e,
              layout.depth(),
              List.of(from.start(), to),
              (places, lanes) -> {
                loadPadded(X, places.getFirst(), lanes);
                e.store(places.getLast(), X, Element.F32, e.lanes());
              });
          from.advance(e, 1);
          e.add(to, layout.queryStride());
        });
  }

  void multiplyPackedKeys(Word rows) {
    new PanelGemm(
            e, layout.queryStride(), layout.keyPanelStride(), null, layout.scoreStride(), false)
        .multiply(
            rows,
            OpenTiling.constant(e, layout.depth()),
            Columns.open(e, count),
            address(layout.queries()),
            address(layout.keys()),
            address(layout.scores()));
  }

  void multiplyKeysInPlace(Word rows) {
    StridedRows group = keys.copy(e);
    Word scores = address(layout.scores());
    OpenTiling.blocks(
        e,
        count,
        e.lanes(),
        (_, length) -> {
          Word query = e.pointer(address(layout.queries()));
          Word score = e.pointer(scores);
          e.repeat(
              rows,
              () -> {
                dotProducts(e.lanes(), X, query, group.pointer(e), e.pointer(length));
                e.store(score.at(0), X, Element.F32, e.lanes());
                e.add(query, layout.queryStride());
                e.add(score, layout.scoreStride());
              });
          group.advance(e, e.lanes());
          e.add(scores, layout.vectors(1));
        });
  }

  /**
   * Multiplies a query with the next so many keys. Lane {@code i} gets a share of the product with
   * key {@code i % number}, which is all of it once there are as many keys as lanes.
   */
  private void dotProducts(int number, Register sums, Word query, StridedRows key, Word keysLeft) {
    Register other = new Register(sums.id() + 1);
    if (number == 1) {
      e.move(sums, Constant.of(0));
      Tiling.vectors(
          e,
          layout.depth(),
          List.of(key.start(), query),
          (places, lanes) -> {
            loadPadded(other, places.getFirst(), lanes);
            e.addProduct(sums, other, places.getLast());
          });
      key.advanceWithin(e, keysLeft);
      return;
    }
    int half = number / 2;
    dotProducts(half, sums, query, key, keysLeft);
    dotProducts(half, other, query, key, keysLeft);
    Register exchanged = new Register(sums.id() + 2);
    e.apply(Lanewise.XOR, exchanged, sums, other);
    e.apply(
        Lanewise.AND, exchanged, exchanged, Constant.mask(e.lanes(), lane -> (lane & half) != 0));
    e.apply(Lanewise.XOR, sums, sums, exchanged);
    e.apply(Lanewise.XOR, other, other, exchanged);
    e.swapLanes(other, other, half);
    e.apply(Lanewise.ADD, sums, sums, other);
  }

  void addPackedValues(Word rows, Word states) {
    addValues(rows, states, address(layout.values()), layout.valuePanelStride(), null);
  }

  void addValuesInPlace(Word rows, Word states) {
    addValues(rows, states, values.start(), layout.vectors(1), values.stride());
  }

  private void addValues(
      Word rows, Word states, Word from, long vectorStride, @Nullable Word stride) {
    new PanelGemm(e, layout.scoreStride(), vectorStride, stride, layout.stateStride(), true)
        .multiply(
            rows,
            count,
            Columns.fixed(e, layout.widthVectors()),
            address(layout.scores()),
            from,
            states);
  }

  /** What follows a row in memory may be a NaN, which a factor of 0 would not remove. */
  private void loadPadded(Register to, Memory from, int lanes) {
    e.move(to, from);
    if (lanes < e.lanes())
      e.apply(Lanewise.AND, to, to, Constant.mask(e.lanes(), lane -> lane < lanes));
  }

  private Word address(long offset) {
    Word address = OpenTiling.copy(e, scratch);
    e.add(address, offset);
    return address;
  }
}
