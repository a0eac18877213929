package dev.tenon.formats.tflite.read;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import com.google.flatbuffers.ArrayReadWriteBuf;
import com.google.flatbuffers.FlexBuffers;
import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Audio.Mfcc;
import dev.tenon.core.nn.Audio.Spectrogram;
import dev.tenon.core.nn.Detections.Detect;
import dev.tenon.core.nn.Detections.KnownCustom;
import dev.tenon.core.nn.Detections.PoolPosition;
import dev.tenon.core.nn.Detections.Unpool;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.Foreign.Custom;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Activation;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.Bytecode;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Role;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.ToIntFunction;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** Decoders of custom operators. Those that Tenon does not know pass through. */
final class CustomDecoders {
  /** MediaPipe's options are a C struct of integers, of which the padding is the first. */
  private static final int SAME = 1;

  private CustomDecoders() {}

  /** After a resize the file's sizes no longer hold. */
  @Decodes(Builtin.CUSTOM)
  static List<Value> unknown(LiteNode node, Builder b) {
    Operator operator = node.operator();
    if (Stream.concat(operator.inputs().stream(), operator.outputs().stream())
        .anyMatch(index -> index < 0 || node.graph().slot(index).role() != Role.PLAIN)) {
      throw Code.UNSUPPORTED_OP.refuse(
          "the custom operator %s has state, a resource, a variant or an omitted input",
          operator.name());
    }
    if (node.graph().isResized() && operator.name().equals(Bytecode.OPERATOR))
      throw Code.UNSUPPORTED_OP.refuse(
          "%s runs code that was compiled for fixed sizes", operator.name());
    List<TensorType> types =
        node.declared().stream()
            .map(
                type ->
                    node.graph().isResized() ? type.with(Shape.unknown(type.shape().rank())) : type)
            .toList();
    return b.emitAll(
        new Custom(node.inputs(), operator.customName(), operator.customOptions(), types));
  }

  @Decodes(custom = "TFLite_Detection_PostProcess")
  static List<Value> detect(LiteNode node, Builder b) {
    Map<String, Double> o = options(node);
    Function<String, Double> get = name -> o.getOrDefault(name, 0.0);
    int perClass =
        get.apply("use_regular_nms") == 0
            ? 0
            : o.getOrDefault("detections_per_class", 100.0).intValue();
    Check.that(
        get.apply("use_regular_nms") == 0 || perClass > 0, "detections_per_class must be positive");
    return known(
        node,
        b,
        inner -> {
          IntFunction<Value> input =
              i ->
                  node.input(i).type().isQuantized()
                      ? inner.emit(new Dequantize(node.input(i)))
                      : node.input(i);
          return inner.emitAll(
              new Detect(
                  input.apply(0),
                  input.apply(1),
                  input.apply(2),
                  Stream.of("y_scale", "x_scale", "h_scale", "w_scale").map(get).toList(),
                  get.apply("num_classes").intValue(),
                  get.apply("max_detections").intValue(),
                  perClass,
                  get.apply("max_classes_per_detection").intValue(),
                  get.apply("nms_score_threshold"),
                  get.apply("nms_iou_threshold")));
        });
  }

  /** With SAME, what is cropped depends on the input's size, not on the output's as is usual. */
  @Decodes(custom = "Convolution2DTransposeBias")
  static List<Value> transposedConv(LiteNode node, Builder b) {
    List<Integer> o = struct(node, 3);
    Window window = Window.of(List.of(o.get(2), o.get(1)), List.of(1, 1), o.getFirst() == SAME);
    Shape x = Check.rank(node.input(0), 4);
    Shape filter = Check.rank(node.input(1), 4);
    Window padded = window.explicit(x.slice(1, 3), filter.slice(1, 3));
    long[] sizes = {0, 0, filter.size(0)};
    for (int axis = 0; axis < 2; axis++) {
      sizes[axis] =
          window.strides().get(axis) * (x.size(axis + 1) - 1)
              + filter.size(axis + 1)
              - padded.before().get(axis)
              - padded.after().get(axis);
    }
    return known(
        node,
        b,
        inner ->
            List.of(
                inner.emit(
                    new TransposedConv(
                        node.input(0),
                        node.input(1),
                        node.input(2),
                        inner.vector(inner.extent(node.input(0), List.of(0)), inner.indices(sizes)),
                        padded))));
  }

  /** Positions are floats, with a tenth added so that they survive truncation. */
  @Decodes(custom = "MaxPoolingWithArgmax2D")
  static List<Value> poolWithPositions(LiteNode node, Builder b) {
    List<Integer> o = struct(node, 6);
    Window window = Window.of(List.of(o.get(2), o.get(1)), List.of(1, 1), o.getFirst() == SAME);
    PoolPosition op = new PoolPosition(node.input(0), Shape.of(o.get(4), o.get(3)), window);
    Check.that(
        o.get(5) >= 0 && o.get(5) < Activation.values().length,
        "the activation %d is not a clamp",
        o.get(5));
    return known(
        node,
        b,
        inner ->
            List.of(
                Activation.values()[o.get(5)].apply(inner, inner.emit(op.pool())),
                inner.add(inner.cast(inner.emit(op), DType.F32), 0.1)));
  }

  @Decodes(custom = "MaxUnpooling2D")
  static List<Value> unpool(LiteNode node, Builder b) {
    List<Integer> o = struct(node, 5);
    return known(
        node,
        b,
        inner ->
            List.of(
                inner.emit(
                    new Unpool(
                        node.input(0),
                        inner.cast(node.input(1), DType.I32),
                        Shape.of(o.get(4), o.get(3)),
                        List.of(o.get(2), o.get(1))))));
  }

  @Decodes(custom = "AudioSpectrogram")
  static Value spectrogram(LiteNode node, Builder b) {
    Map<String, Double> o = options(node);
    ToIntFunction<String> get = name -> o.getOrDefault(name, 0.0).intValue();
    return b.emit(
        new Spectrogram(
            node.input(0),
            get.applyAsInt("window_size"),
            get.applyAsInt("stride"),
            get.applyAsInt("magnitude_squared") != 0));
  }

  @Decodes(custom = "Mfcc")
  static Value mfcc(LiteNode node, Builder b) {
    Map<String, Double> o = options(node);
    ToIntFunction<String> get = name -> o.getOrDefault(name, 0.0).intValue();
    return b.emit(
        new Mfcc(
            node.input(0),
            node.scalar(b, 1),
            get.applyAsInt("lower_frequency_limit"),
            get.applyAsInt("upper_frequency_limit"),
            get.applyAsInt("filterbank_channel_count"),
            get.applyAsInt("dct_coefficient_count")));
  }

  private static List<Value> known(
      LiteNode node, Builder b, Function<Builder, List<Value>> meaning) {
    Block region = Regions.block(b, List.of(), (inner, _) -> meaning.apply(inner));
    return b.emitAll(
        new KnownCustom(
            node.inputs(), node.operator().customName(), node.operator().customOptions(), region));
  }

  /** The numbers and booleans of a FlexBuffers map. */
  private static Map<String, Double> options(LiteNode node) {
    byte[] bytes = node.operator().customOptions().bytes().toArray(JAVA_BYTE);
    Map<String, Double> numbers = new HashMap<>();
    try {
      FlexBuffers.Map map = FlexBuffers.getRoot(new ArrayReadWriteBuf(bytes, bytes.length)).asMap();
      for (int i = 0; i < Math.min(map.size(), bytes.length); i++) {
        FlexBuffers.Reference value = map.get(i);
        numbers.put(
            map.keys().get(i).toString(),
            value.isBoolean() ? (value.asBoolean() ? 1.0 : 0.0) : (float) value.asFloat());
      }
    } catch (RuntimeException e) {
      throw Code.DAMAGED_FILE.refuse("the options of %s are damaged", node.operator().name());
    }
    return numbers;
  }

  private static List<Integer> struct(LiteNode node, int count) {
    MemorySegment bytes = node.operator().customOptions().bytes();
    long size = (long) count * Integer.BYTES;
    if (bytes.byteSize() < size)
      throw Code.DAMAGED_FILE.refuse("the options of %s are cut short", node.operator().name());
    return LongStream.of(
            Tensor.wrap(TensorType.of(DType.I32, count), bytes.asSlice(0, size)).toLongs())
        .mapToObj(Limit::narrow)
        .toList();
  }
}
