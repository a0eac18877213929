package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Constant;
import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Word;
import dev.tenon.engine.formula.Formula;
import dev.tenon.engine.formula.FormulaCode;
import dev.tenon.engine.formula.Functions;
import dev.tenon.engine.formula.Terms;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.LongConsumer;
import java.util.function.ObjIntConsumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * A softmax that sees its scores a block at a time (Milakov and Gimelshein, arXiv 1805.02867). Each
 * weight is the exponential of a score less the greatest so far. When that grows, the sums so far
 * shrink to match, and at the end they are divided by the total of the weights.
 *
 * <p>No method changes the words that it is given.
 *
 * @param scratch the address of the thread's memory
 * @param safe whether a row whose softmax is NaN gets weights of 0. Its total then takes the NaN,
 *     but its sums do not, and at the end they are multiplied by 0
 */
record OnlineSoftmax(Emitter e, AttentionScratch layout, Word scratch, boolean safe) {
  private static final Constant NO_SCORE = Constant.of(Float.NEGATIVE_INFINITY);

  /**
   * With a finite maximum to start from, a block that is all masked with -inf has weights of 0. A
   * row that is all masked ends as 0 / 0, which is the NaN that a plain softmax gives.
   */
  private static final Constant FIRST_MAXIMUM = Constant.of(-Float.MAX_VALUE);

  private static final Register TOTAL = new Register(0);
  private static final Register X = new Register(1);
  private static final Register Y = new Register(2);
  private static final Register SCALE = new Register(3);
  private static final Register MASK = new Register(4);

  /** Clears the states of a band. */
  void start(Word rows) {
    Word masks = pointer(layout.masks());
    e.move(X, Constant.mask(e.lanes(), _ -> true));
    store(masks.at(0), X);
    e.move(X, Constant.of(0));
    store(masks.at(layout.vectors(1)), X);
    e.move(Y, FIRST_MAXIMUM);
    Word state = pointer(layout.states());
    e.repeat(
        rows,
        () -> {
          forEachSum(state, (sum, _) -> store(sum, X));
          store(state.at(layout.maximumInState()), Y);
          store(state.at(layout.totalInState()), X);
          e.add(state, layout.stateStride());
        });
  }

  /**
   * Turns a tile's products into scores, and brings its states up to their new maxima.
   *
   * @param keysBefore how many keys the states have seen
   * @param biasPerKey whether a row of the bias has a number for each key, rather than one for all
   */
  void score(
      Word rows,
      Word keys,
      Word keysBefore,
      Word states,
      float scale,
      StridedRows biases,
      boolean biasPerKey) {
    Word scores = pointer(layout.scores());
    Word state = e.pointer(states);
    StridedRows bias = biases.pointer(e);
    e.repeat(
        rows,
        () -> {
          e.move(TOTAL, state.at(layout.maximumInState()));
          e.scope(() -> scoreRow(keys, scores, scale, bias.start(), biasPerKey));
          acrossLanes(Lanewise.MAX);
          e.ifAtLeast(keysBefore, 1, () -> rescale(state));
          store(state.at(layout.maximumInState()), TOTAL);
          e.add(scores, layout.scoreStride());
          e.add(state, layout.stateStride());
          bias.advance(e, 1);
        });
  }

  /** The maximum passes over a NaN, which still reaches the result through its own weight. */
  private void scoreRow(Word keys, Word scores, float scale, Word biases, boolean biasPerKey) {
    Word score = e.pointer(scores);
    Word bias = e.pointer(biases);
    Word left = e.pointer(keys);
    e.move(SCALE, Constant.of(scale));
    if (!biasPerKey) e.broadcast(Y, bias.at(0), Element.F32);
    LongConsumer load =
        offset -> {
          e.move(X, score.at(offset));
          e.scaleAndAdd(X, SCALE, biasPerKey ? bias.at(offset) : Y);
        };
    LongConsumer keep =
        offset -> {
          store(score.at(offset), X);
          e.apply(Lanewise.MAX, TOTAL, X, TOTAL);
        };
    for (int vectors : batches()) {
      e.whileAtLeast(
          left,
          vectors * e.lanes(),
          () -> {
            for (int i = 0; i < vectors; i++) load.andThen(keep).accept(layout.vectors(i));
            e.add(score, layout.vectors(vectors));
            e.add(bias, layout.vectors(vectors));
            e.add(left, (long) -vectors * e.lanes());
          });
    }
    e.ifAtLeast(
        left,
        1,
        () -> {
          Word mask = pointer(layout.masks() + layout.vectors(1));
          e.add(mask, left, -Float.BYTES);
          e.move(MASK, mask.at(0));
          load.accept(0);
          e.apply(Lanewise.AND, X, X, MASK);
          e.apply(Lanewise.AND_NOT, MASK, MASK, NO_SCORE);
          e.apply(Lanewise.OR, X, X, MASK);
          keep.accept(0);
        });
  }

  /** Shrinks the sums and the total, which come from a maximum that is no longer the greatest. */
  private void rescale(Word state) {
    exponentials(List.of(state.at(layout.maximumInState())), TOTAL, (_, x) -> e.move(Y, x));
    dropNaN(Y);
    ObjIntConsumer<Memory> shrink =
        (sum, _) -> {
          e.apply(Lanewise.MUL, X, Y, sum);
          store(sum, X);
        };
    forEachSum(state, shrink);
    shrink.accept(state.at(layout.totalInState()), e.lanes());
  }

  /** Turns a tile's scores into weights, and adds those to the totals. */
  void weigh(Word rows, Word keys, Word states) {
    Word scores = pointer(layout.scores());
    Word state = e.pointer(states);
    e.repeat(
        rows,
        () -> {
          weighRow(keys, e.pointer(scores), state);
          e.add(scores, layout.scoreStride());
          e.add(state, layout.stateStride());
        });
  }

  private void weighRow(Word keys, Word score, Word state) {
    e.move(TOTAL, state.at(layout.totalInState()));
    OpenTiling.cover(
        e,
        keys,
        e.lanes(),
        batches(),
        vectors -> {
          exponentials(
              IntStream.range(0, vectors).mapToObj(i -> score.at(layout.vectors(i))).toList(),
              state.at(layout.maximumInState()),
              (place, weight) -> {
                e.apply(Lanewise.ADD, TOTAL, TOTAL, weight);
                dropNaN(weight);
                store(place, weight);
              });
          e.add(score, layout.vectors(vectors));
        });
    store(state.at(layout.totalInState()), TOTAL);
  }

  /** Stores the results of a band. */
  void finish(Word rows, StridedRows results) {
    Word state = pointer(layout.states());
    StridedRows result = results.pointer(e);
    e.repeat(
        rows,
        () -> {
          e.move(TOTAL, state.at(layout.totalInState()));
          acrossLanes(Lanewise.ADD);
          e.move(Y, Constant.of(1));
          e.apply(Lanewise.DIV, Y, Y, TOTAL);
          if (safe) {
            e.move(X, Constant.of(0));
            e.apply(Lanewise.LESS, X, X, TOTAL);
            e.apply(Lanewise.AND, Y, Y, X);
          }
          Tiling.vectors(
              e,
              layout.width(),
              List.of(state, result.start()),
              (places, lanes) -> {
                e.apply(Lanewise.MUL, X, Y, places.getFirst());
                e.store(places.getLast(), X, Element.F32, lanes);
              });
          e.add(state, layout.stateStride());
          result.advance(e, 1);
        });
  }

  /** Gives {@code exp(x - maximum)} for the vector at each place, in a register after the total. */
  private void exponentials(
      List<Memory> places, Operand maximum, BiConsumer<Memory, Register> use) {
    Terms terms = new Terms();
    Formula formula = terms.finish(Functions.roughExpBelow(terms.leaf(0).minus(terms.leaf(1))));
    List<FormulaCode.Job> jobs = new ArrayList<>();
    for (Memory place : places) {
      FormulaCode.Sources sources =
          new FormulaCode.Sources() {
            @Override
            public Operand leaf(int tensor, Supplier<Register> newRegister) {
              if (tensor == 0) return place;
              if (!(maximum instanceof Register)) return maximum;
              // A formula frees the registers of its leaves, so it gets a copy.
              Register copy = newRegister.get();
              e.move(copy, maximum);
              return copy;
            }

            @Override
            public Operand perRow(int node) {
              throw new IllegalStateException("an exponential combines no row");
            }
          };
      jobs.add(new FormulaCode.Job(sources, null, result -> use.accept(place, result)));
    }
    e.scope(
        () ->
            FormulaCode.emit(e, formula, formula.result(), jobs, Cursor.registersFrom(e, X.id())));
  }

  /** How many vectors of a row are in flight at once. An exponential is one long chain. */
  private List<Integer> batches() {
    return OpenTiling.halving(8);
  }

  private void dropNaN(Register weight) {
    if (safe) e.apply(Lanewise.MAX, weight, weight, Constant.of(0));
  }

  private void acrossLanes(Lanewise op) {
    for (int distance = e.lanes() / 2; distance > 0; distance /= 2) {
      e.swapLanes(X, TOTAL, distance);
      e.apply(op, TOTAL, TOTAL, X);
    }
  }

  private void forEachSum(Word state, ObjIntConsumer<Memory> body) {
    Tiling.vectors(
        e,
        layout.width(),
        List.of(state),
        (places, lanes) -> body.accept(places.getFirst(), lanes));
  }

  private Word pointer(long offset) {
    Word pointer = e.pointer(scratch);
    e.add(pointer, offset);
    return pointer;
  }

  private void store(Memory to, Register from) {
    e.store(to, from, Element.F32, e.lanes());
  }
}
