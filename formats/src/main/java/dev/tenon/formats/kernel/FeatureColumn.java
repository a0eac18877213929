package dev.tenon.formats.kernel;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.strings.ByteStrings;
import dev.tenon.core.ir.Check;
import dev.tenon.core.nn.Payloads.Feature;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * One feature of a batch of examples, which it lays out in the forms that ParseExamples gives.
 *
 * @param batch a scalar's shape for one example, or else a vector's
 * @param examples for each example that has the feature, a vector of values for each step
 */
record FeatureColumn(
    Feature feature, Shape batch, boolean isList, List<Optional<List<Tensor>>> examples) {
  Tensor dense(Tensor otherwise) {
    if (!feature.shape().isStatic()) return padded(otherwise);
    long width = feature.shape().count();
    Check.that(
        otherwise.dtype() == feature.dtype()
            && (otherwise.count() == 0 || otherwise.count() == width),
        "the default %s does not suit its feature",
        otherwise.type());
    TensorBuffer out = buffer(feature.shape());
    for (int i = 0; i < examples.size(); i++) {
      if (examples.get(i).isEmpty() && otherwise.count() == 0) throw missing(i);
      out.copy(i * width, whole(steps(i).isEmpty() ? otherwise : steps(i).getFirst(), i), 0, width);
    }
    return out.freeze();
  }

  private Tensor padded(Tensor pad) {
    Check.that(
        pad.dtype() == feature.dtype() && pad.count() == 1,
        "the padding %s does not suit its feature",
        pad.type());
    long stride = Math.max(1, feature.shape().from(1).count());
    long width = widest();
    TensorBuffer out = buffer(feature.shape().with(0, Dim.of(Math.ceilDiv(width, stride))));
    for (long at = 0; at < out.count(); at++) out.copy(at, pad, 0);
    for (int i = 0; i < examples.size(); i++) {
      for (Tensor values : steps(i)) {
        if (values.count() % stride != 0 || values.count() > out.count())
          throw wrongCount(values, i);
        out.copy(i * (out.count() / examples.size()), values, 0, values.count());
      }
    }
    return out.freeze();
  }

  List<Tensor> denseSteps() {
    long width = feature.shape().count();
    long longest = longest();
    TensorBuffer out = buffer(feature.shape().insert(0, Dim.of(longest)));
    for (int i = 0; i < examples.size(); i++) {
      if (examples.get(i).isEmpty() && !feature.optional()) throw missing(i);
      for (int step = 0; step < steps(i).size(); step++)
        out.copy((i * longest + step) * width, whole(steps(i).get(step), i), 0, width);
    }
    return List.of(
        out.freeze(), Tensor.ofLongs(new TensorType(DType.I64, batch), i -> steps((int) i).size()));
  }

  List<Tensor> sparse() {
    Tensor values = values();
    LongStream.Builder coordinates = LongStream.builder();
    for (int i = 0; i < examples.size(); i++) {
      for (int step = 0; step < steps(i).size(); step++) {
        for (long at = 0; at < steps(i).get(step).count(); at++)
          ownAxes(i, step, at).forEach(coordinates);
      }
    }
    long[] box = ownAxes(examples.size(), longest(), widest()).toArray();
    return List.of(
        Tensor.vector(DType.I64, coordinates.build().toArray())
            .reshape(Shape.of(values.count(), box.length)),
        values,
        Tensor.vector(DType.I64, box));
  }

  /** Leaves out the axes that this column does not have. */
  private LongStream ownAxes(long example, long step, long value) {
    return LongStream.of(isList ? new long[] {example, step, value} : new long[] {example, value})
        .skip(1 - batch.rank());
  }

  List<Tensor> ragged() {
    IntStream rows = IntStream.range(0, examples.size());
    return isList
        ? List.of(
            values(),
            splits(rows.mapToLong(i -> steps(i).size())),
            splits(allSteps().mapToLong(Tensor::count)))
        : List.of(
            values(),
            splits(rows.mapToLong(i -> steps(i).isEmpty() ? 0 : steps(i).getFirst().count())));
  }

  private static Tensor splits(LongStream lengths) {
    long[] splits = LongStream.concat(LongStream.of(0), lengths).toArray();
    for (int i = 1; i < splits.length; i++) splits[i] += splits[i - 1];
    return Tensor.vector(DType.I64, splits);
  }

  private Tensor values() {
    TensorBuffer out =
        new TensorBuffer(TensorType.of(feature.dtype(), allSteps().mapToLong(Tensor::count).sum()));
    long at = 0;
    for (Tensor step : allSteps().toList()) {
      out.copy(at, step, 0, step.count());
      at += step.count();
    }
    return out.freeze();
  }

  private List<Tensor> steps(int example) {
    return examples.get(example).orElse(List.of());
  }

  private Stream<Tensor> allSteps() {
    return examples.stream().flatMap(Optional::stream).flatMap(List::stream);
  }

  /** The most steps in an example. */
  private long longest() {
    return examples.stream().flatMap(Optional::stream).mapToLong(List::size).max().orElse(0);
  }

  /** The most values in a step. */
  private long widest() {
    return allSteps().mapToLong(Tensor::count).max().orElse(0);
  }

  private TensorBuffer buffer(Shape each) {
    return new TensorBuffer(new TensorType(feature.dtype(), batch.concat(each)));
  }

  private Tensor whole(Tensor values, int example) {
    if (values.count() != feature.shape().count()) throw wrongCount(values, example);
    return values;
  }

  private Refusal wrongCount(Tensor values, int example) {
    return Code.BAD_INPUT.refuse(
        "in example %d the feature %s has %d values, which do not fit the shape %s",
        example, ByteStrings.quote(feature.key()), values.count(), feature.shape());
  }

  private Refusal missing(int example) {
    return Code.BAD_INPUT.refuse(
        "example %d lacks the required feature %s", example, ByteStrings.quote(feature.key()));
  }
}
