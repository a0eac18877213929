package dev.tenon.engine.run;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.engine.plan.Output;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Runs a batch of any size as pieces of a few fixed sizes. It serves a block that has no plan for
 * all sizes, as one with images has not, and the pieces keep every fusion that a fixed shape gets.
 */
final class BatchSplit {
  /** The sizes of the pieces are powers of this. */
  private static final int BASE = 4;

  private static final int MOST_ITEMS = 64;

  /** Larger pieces would gain nothing from sharing the weights, and would leave the cache. */
  private static final long MOST_ELEMENTS = 1 << 18;

  private final Block block;
  private final List<Value> inputs;

  /** The inputs of the last batch that was looked at, with its size left open. */
  private List<TensorType> items = List.of();

  private long firstSize;

  /** The types of the results for such items, once they are known to be separate. */
  private @Nullable List<TensorType> results;

  private boolean examined;

  BatchSplit(Block block) {
    this.block = block;
    inputs = block.inputs();
  }

  /**
   * Whether to split this call, for which there is no plan. The first size gets a plan of its own,
   * since a caller who keeps to one size is served best by that.
   */
  boolean takes(List<Tensor> tensors) {
    long size = size(tensors);
    if (size < 1) return false;
    List<TensorType> types = new ArrayList<>();
    for (int i = 0; i < inputs.size(); i++) {
      TensorType type = tensors.get(i).type();
      types.add(isBatched(i) ? withItems(type, BatchAxis.SIZE) : type);
    }
    if (!types.equals(items)) {
      items = types;
      firstSize = size;
      results = null;
      examined = false;
    }
    if (!examined && size != firstSize) {
      examined = true;
      results = separateResults();
    }
    return results != null;
  }

  private boolean isBatched(int input) {
    return inputs.get(input).rank() > 0 && !inputs.get(input).dim(0).isStatic();
  }

  /** That of the batch, or 0 if the inputs do not agree on one. */
  private long size(List<Tensor> tensors) {
    long size = -1;
    for (int i = 0; i < inputs.size(); i++) {
      Tensor tensor = tensors.get(i);
      if (!inputs.get(i).type().mayEqual(tensor.type()) || tensor.dtype() == DType.STRING) return 0;
      if (!isBatched(i)) continue;
      if (size >= 0 && size != tensor.shape().size(0)) return 0;
      size = tensor.shape().size(0);
    }
    return size;
  }

  private @Nullable List<TensorType> separateResults() {
    try {
      Specializer specializer = new Specializer();
      for (int i = 0; i < inputs.size(); i++)
        specializer.assume(inputs.get(i), items.get(i).shape());
      block.operations().forEach(specializer::add);
      Block open = specializer.finish(block.results());
      return BatchAxis.separates(open)
              && open.results().stream().noneMatch(result -> result.dtype() == DType.STRING)
          ? open.results().stream().map(Value::type).toList()
          : null;
    } catch (Refusal needsFixedSizes) {
      return null;
    }
  }

  /** For a call that it has just {@link #takes taken}. */
  List<Tensor> run(List<Tensor> tensors, Function<List<Tensor>, List<Output>> runPiece) {
    long size = size(tensors);
    List<TensorBuffer> whole =
        Objects.requireNonNull(results).stream()
            .map(type -> new TensorBuffer(withItems(type, Dim.of(size))))
            .toList();
    long elements = 0;
    for (int i = 0; i < inputs.size(); i++)
      elements += isBatched(i) ? tensors.get(i).count() / size : 0;
    long piece = MOST_ITEMS;
    for (long done = 0; done < size; done += piece) {
      while (piece > 1 && (piece > size - done || piece * elements > MOST_ELEMENTS)) piece /= BASE;
      List<Tensor> part = new ArrayList<>(tensors);
      for (int i = 0; i < part.size(); i++) {
        if (!isBatched(i)) continue;
        TensorType type = withItems(items.get(i), Dim.of(piece));
        part.set(i, Tensor.wrap(type, slice(tensors.get(i).bytes(), size, done, piece)));
      }
      List<Output> outputs = runPiece.apply(part);
      for (int i = 0; i < outputs.size(); i++)
        outputs.get(i).copyTo(slice(whole.get(i).bytes(), size, done, piece));
    }
    return whole.stream().map(TensorBuffer::freeze).toList();
  }

  private static TensorType withItems(TensorType type, Dim size) {
    return type.with(type.shape().with(0, size));
  }

  private static MemorySegment slice(MemorySegment all, long size, long first, long count) {
    long each = all.byteSize() / size;
    return all.asSlice(first * each, count * each);
  }
}
