package dev.tenon.core.eval.nn;

import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.GatherNd;
import dev.tenon.core.nn.Indexing.OneHot;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.stream.LongStream;

/** Reference kernels of the ops that pick elements by position. */
final class IndexingKernels {
  private IndexingKernels() {}

  @Evaluates
  static Tensor slice(Slice op, TensorType type) {
    long[] strides = Strides.of(op.input().shape());
    return op.input()
        .tensor()
        .strided(type.shape(), Strides.offset(op.begin().tensor().toLongs(), strides), strides);
  }

  @Evaluates
  static Tensor stridedSlice(StridedSlice op, TensorType type) {
    List<StridedSlice.Span> spans = op.spans();
    long[] strides = Strides.of(op.input().shape());
    long first = 0;
    for (int axis = 0; axis < strides.length; axis++) {
      first += spans.get(axis).first().size() * strides[axis];
      strides[axis] *= spans.get(axis).stride().size();
    }
    Shape box = Shape.generate(spans.size(), axis -> spans.get(axis).length());
    return op.input().tensor().strided(box, first, strides).reshape(type.shape());
  }

  @Evaluates
  static Tensor gather(Gather op, TensorType type) {
    Shape x = op.input().shape();
    long extent = x.size(op.axis());
    long inner = x.from(op.axis() + 1).count();
    long rowsPerBatch = x.slice(op.batchAxes(), op.axis()).count();
    long picks = op.indices().shape().from(op.batchAxes()).count();
    TensorBuffer out = new TensorBuffer(type);
    for (long i = 0; i * inner < out.count(); i++) {
      long row = i / picks;
      long index = op.indices().tensor().getLong(row / rowsPerBatch * picks + i % picks);
      out.copy(
          i * inner,
          op.input().tensor(),
          (row * extent + Check.index(index, extent)) * inner,
          inner);
    }
    return out.freeze();
  }

  @Evaluates
  static Tensor oneHot(OneHot op, TensorType type) {
    long depth = type.shape().size(op.axis());
    long inner = type.shape().from(op.axis() + 1).count();
    TensorBuffer out = new TensorBuffer(type);
    for (long i = 0; i < out.count(); i++) {
      long index = op.indices().tensor().getLong(i / inner / depth * inner + i % inner);
      out.copy(i, (index == i / inner % depth ? op.on() : op.off()).tensor(), 0);
    }
    return out.freeze();
  }

  @Evaluates
  static Tensor gatherNd(GatherNd op, TensorType type) {
    long[] slices = sliceNumbers(op.indices(), op.input().shape());
    TensorBuffer out = new TensorBuffer(type);
    long length = type.shape().from(op.indices().rank() - 1).count();
    for (int i = 0; i < slices.length; i++)
      out.copy(i * length, op.input().tensor(), slices[i] * length, length);
    return out.freeze();
  }

  /** For each row of leading coordinates, the row-major number of the slice that it picks. */
  static long[] sliceNumbers(Value indices, Shape of) {
    int depth = (int) indices.shape().size(-1);
    return LongStream.range(0, indices.shape().slice(0, indices.rank() - 1).count())
        .map(
            row -> {
              long number = 0;
              for (int axis = 0; axis < depth; axis++) {
                number =
                    number * of.size(axis)
                        + Check.index(indices.tensor().getLong(row * depth + axis), of.size(axis));
              }
              return number;
            })
        .toArray();
  }
}
