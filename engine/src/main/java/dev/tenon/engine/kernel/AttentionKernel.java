package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Word;
import java.util.List;

/**
 * Attention over floats for a run of heads, at any lengths and strides. A band of queries meets the
 * keys a block at a time, and each tile of the band goes through both products and an {@link
 * OnlineSoftmax} while its scores are in the first cache. No more scores than those ever exist.
 *
 * <p>The arguments are:
 *
 * <ol>
 *   <li>the thread's memory, as {@link AttentionScratch} lays it out;
 *   <li>the numbers of heads, queries and keys, each at least 1;
 *   <li>the number of queries in the whole operation. It chooses the order of the sums, which must
 *       not depend on how the queries are shared among threads;
 *   <li>for the query, key, value, bias and result in turn: the address, the bytes between heads,
 *       and the bytes between rows. Elements of a row are adjacent.
 * </ol>
 *
 * @param depth the length of a query and of a key
 * @param width the length of a value
 * @param biasPerKey whether a row of the bias has a number for each key, rather than one for all
 * @param safe whether a row whose softmax is NaN gets weights of 0
 */
public record AttentionKernel(int depth, int width, float scale, boolean biasPerKey, boolean safe)
    implements KernelSpec {
  /** The longest query or value. The scratch memory grows with them, to about 110 MB. */
  public static final int MOST_WIDTH = 1 << 16;

  /** One of the five tensors, at the head at hand. */
  private record Heads(Word headStride, StridedRows rows) {
    static Heads arguments(Emitter e) {
      Word start = e.argument();
      return new Heads(e.argument(), new StridedRows(start, e.argument()));
    }
  }

  @Override
  public void emit(Emitter e) {
    new Loops(e, this).heads();
  }

  /** The loop nest, from the outside in. */
  private static final class Loops {
    private final Emitter e;
    private final AttentionKernel kernel;
    private final AttentionScratch layout;
    private final OnlineSoftmax softmax;
    private final MaskScan scan;
    private final Word scratch;
    private final Word headCount;
    private final Word queryCount;
    private final Word keyCount;
    private final Word packsKeys;
    private final Word packsValues;
    private final Heads query;
    private final Heads key;
    private final Heads value;
    private final Heads bias;
    private final Heads result;

    Loops(Emitter e, AttentionKernel kernel) {
      this.e = e;
      this.kernel = kernel;
      scratch = e.argument();
      headCount = e.argument();
      queryCount = e.argument();
      keyCount = e.argument();
      Word allQueries = e.argument();
      query = Heads.arguments(e);
      key = Heads.arguments(e);
      value = Heads.arguments(e);
      bias = Heads.arguments(e);
      result = Heads.arguments(e);
      packsKeys = OpenTiling.constant(e, 0);
      packsValues = OpenTiling.constant(e, 0);
      e.ifAtLeast(
          allQueries,
          AttentionBlock.FEW_QUERIES + 1,
          () -> {
            e.assign(packsKeys, 1);
            e.ifAtLeast(keyCount, AttentionBlock.FEW_VALUES + 1, () -> e.assign(packsValues, 1));
          });
      layout = new AttentionScratch(e.machine(), kernel.depth, kernel.width);
      softmax = new OnlineSoftmax(e, layout, scratch, kernel.safe);
      Word scores = OpenTiling.copy(e, scratch);
      e.add(scores, layout.scores());
      scan = new MaskScan(e, scores);
    }

    void heads() {
      e.loop(
          headCount,
          _ -> {
            e.scope(this::bands);
            for (Heads tensor : List.of(query, key, value, bias, result))
              e.add(tensor.rows.start(), tensor.headStride, 1);
          });
    }

    private void bands() {
      StridedRows queries = query.rows.copy(e);
      StridedRows biases = bias.rows.copy(e);
      StridedRows results = result.rows.copy(e);
      OpenTiling.blocks(
          e,
          queryCount,
          AttentionScratch.BAND,
          (_, rows) -> {
            e.scope(() -> softmax.start(rows));
            e.scope(() -> blocks(rows, queries, biases));
            e.scope(() -> softmax.finish(rows, results));
            for (StridedRows each : List.of(queries, biases, results))
              each.advance(e, AttentionScratch.BAND);
          });
    }

    private void blocks(Word rows, StridedRows queries, StridedRows bandBiases) {
      StridedRows keys = key.rows.copy(e);
      StridedRows values = value.rows.copy(e);
      OpenTiling.blocks(
          e,
          keyCount,
          layout.blockKeys(),
          (keysBefore, count) -> {
            AttentionBlock block = new AttentionBlock(e, layout, scratch, count, keys, values);
            ifPacked(packsKeys, block::packKeys, () -> {});
            ifPacked(packsValues, block::packValues, () -> {});
            StridedRows biases = bandBiases.copy(e);
            if (kernel.biasPerKey) e.add(biases.start(), keysBefore, Float.BYTES);
            tiles(rows, queries.copy(e), biases, block, keysBefore);
            keys.advance(e, layout.blockKeys());
            values.advance(e, layout.blockKeys());
          });
    }

    private void tiles(
        Word bandRows,
        StridedRows queries,
        StridedRows biases,
        AttentionBlock block,
        Word keysBefore) {
      Word states = OpenTiling.copy(e, scratch);
      e.add(states, layout.states());
      Word tame = OpenTiling.constant(e, 0);
      OpenTiling.blocks(
          e,
          bandRows,
          layout.tileRows(),
          (_, rows) -> {
            Word used =
                kernel.biasPerKey
                    ? scan.keysToUse(rows, block, keysBefore, biases, tame)
                    : block.count();
            e.ifAtLeast(
                used, 1, () -> tile(rows, queries, biases, block.first(used), keysBefore, states));
            queries.advance(e, layout.tileRows());
            biases.advance(e, layout.tileRows());
            e.add(states, layout.tileRows() * layout.stateStride());
          });
    }

    private void tile(
        Word rows,
        StridedRows queries,
        StridedRows biases,
        AttentionBlock block,
        Word keysBefore,
        Word states) {
      e.scope(() -> block.takeQueries(rows, queries));
      ifPacked(
          packsKeys, () -> block.multiplyPackedKeys(rows), () -> block.multiplyKeysInPlace(rows));
      e.scope(
          () ->
              softmax.score(
                  rows,
                  block.count(),
                  keysBefore,
                  states,
                  kernel.scale,
                  biases,
                  kernel.biasPerKey));
      e.scope(() -> softmax.weigh(rows, block.count(), states));
      ifPacked(
          packsValues,
          () -> block.addPackedValues(rows, states),
          () -> block.addValuesInPlace(rows, states));
    }

    private void ifPacked(Word packs, Runnable packed, Runnable inPlace) {
      e.ifAtLeast(packs, 1, packed);
      e.scope(
          () -> {
            Word opposite = OpenTiling.constant(e, 1);
            e.add(opposite, packs, -1);
            e.ifAtLeast(opposite, 1, inPlace);
          });
    }
  }
}
