package dev.tenon.formats.kernel;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Parser;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.eval.strings.ByteStrings;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Payloads;
import dev.tenon.core.nn.Payloads.ParseExamples;
import dev.tenon.core.nn.Payloads.ParseTensor;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tensorflow.data.Protos;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.tensorflow.proto.Example;
import org.tensorflow.proto.Feature;
import org.tensorflow.proto.FeatureList;
import org.tensorflow.proto.SequenceExample;
import org.tensorflow.proto.TensorProto;

/** Reference kernels that read TensorFlow's messages for examples and tensors. */
final class ExampleKernels {
  private ExampleKernels() {}

  @Evaluates
  static Tensor parseTensor(ParseTensor op, TensorType unused) {
    Tensor tensor =
        Protos.tensor(parse(TensorProto.parser(), op.input().tensor().getString(0), "the tensor"));
    if (tensor.dtype() != op.to() || (op.rank() >= 0 && tensor.shape().rank() != op.rank()))
      throw Code.BAD_INPUT.refuse(
          "the serialized tensor is %s, but the model expects %s",
          tensor.type(), op.rank() < 0 ? op.to() : op.infer());
    // One value may stand for any number of them.
    Limit.TENSOR_BYTES.check(tensor.type().byteSize(), tensor.type());
    return op.rank() < 0 ? tensor.reshape(Shape.of(tensor.count())) : tensor;
  }

  private static <T> T parse(Parser<T> parser, String stored, String what) {
    try {
      return parser.parseFrom(ByteStrings.bytes(stored));
    } catch (InvalidProtocolBufferException e) {
      throw Code.BAD_INPUT
          .refuse("%s cannot be parsed", what)
          .hint("give the bytes that SerializeToString() returns");
    }
  }

  @Evaluates
  static List<Tensor> parseExamples(ParseExamples op, List<TensorType> unused) {
    List<String> serialized = ByteStrings.all(op.input().tensor());
    List<Function<String, Optional<List<Feature>>>> examples =
        IntStream.range(0, serialized.size())
            .mapToObj(i -> steps(serialized.get(i), "example " + i, op.lists()))
            .toList();
    Iterator<Value> defaults = op.defaults().iterator();
    List<Tensor> results = new ArrayList<>();
    for (Payloads.Feature wanted : op.features()) {
      String key = ByteStrings.decode(wanted.key());
      FeatureColumn column =
          new FeatureColumn(
              wanted,
              op.input().shape(),
              op.lists(),
              examples.stream()
                  .map(
                      each ->
                          each.apply(key)
                              .map(
                                  steps ->
                                      steps.stream().map(step -> values(step, wanted)).toList()))
                  .toList());
      results.addAll(
          switch (wanted.form()) {
            case DENSE ->
                op.lists() ? column.denseSteps() : List.of(column.dense(defaults.next().tensor()));
            case SPARSE -> column.sparse();
            case RAGGED -> column.ragged();
          });
    }
    return results;
  }

  /** Gives the steps of a feature by its key. A feature that is no list has one step. */
  private static Function<String, Optional<List<Feature>>> steps(
      String stored, String name, boolean lists) {
    if (lists) {
      Map<String, FeatureList> all =
          parse(SequenceExample.parser(), stored, name).getFeatureLists().getFeatureListMap();
      return key -> Optional.ofNullable(all.get(key)).map(FeatureList::getFeatureList);
    }
    Map<String, Feature> all = parse(Example.parser(), stored, name).getFeatures().getFeatureMap();
    return key ->
        Optional.ofNullable(all.get(key))
            .filter(each -> each.getKindCase() != Feature.KindCase.KIND_NOT_SET)
            .map(List::of);
  }

  private static Tensor values(Feature step, Payloads.Feature wanted) {
    Tensor values =
        switch (step.getKindCase()) {
          case BYTES_LIST ->
              ByteStrings.vector(
                  step.getBytesList().getValueList().stream()
                      .map(each -> each.toString(ISO_8859_1))
                      .toList());
          case FLOAT_LIST ->
              Tensor.ofDoubles(
                  TensorType.of(DType.F32, step.getFloatList().getValueCount()),
                  i -> step.getFloatList().getValue((int) i));
          case INT64_LIST ->
              Tensor.ofLongs(
                  TensorType.of(DType.I64, step.getInt64List().getValueCount()),
                  i -> step.getInt64List().getValue((int) i));
          case KIND_NOT_SET -> new TensorBuffer(TensorType.of(wanted.dtype(), 0)).freeze();
        };
    if (values.dtype() != wanted.dtype())
      throw Code.BAD_INPUT.refuse(
          "the feature %s holds %s, but the model expects %s",
          ByteStrings.quote(wanted.key()), values.dtype(), wanted.dtype());
    return values;
  }
}
