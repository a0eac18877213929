package dev.tenon.driver.lite;

import static dev.tenon.driver.lite.Graph.f32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.flatbuffers.FlexBuffersBuilder;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.LiteRt;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.Options;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

final class CustomOperatorsTest {
  private static final int SAME = 1;
  private static final int VALID = 2;

  private static Tensor bytes(MemorySegment data) {
    return Tensor.wrap(TensorType.of(DType.U8, data.byteSize()), data);
  }

  private static Tensor struct(long... fields) {
    return bytes(Tensor.vector(DType.I32, fields).bytes());
  }

  private static List<Tensor> onTenon(LiteModel model, Tensor... inputs) {
    return Models.onTenon(Models.read(model), List.of(List.of(inputs)));
  }

  @ParameterizedTest
  @CsvSource({
    "false, 1, false",
    "true, 1, false",
    "false, 2, false",
    "false, 1, true",
    "true, 1, true"
  })
  void detectsAsLiteRtDoes(boolean regular, int perBox, boolean quantized) {
    FlexBuffersBuilder options = new FlexBuffersBuilder();
    int map = options.startMap();
    Map.of(
            "max_detections",
            8,
            "max_classes_per_detection",
            perBox,
            "num_classes",
            3,
            "detections_per_class",
            4)
        .forEach(options::putInt);
    Map.of(
            "nms_score_threshold",
            0.1f,
            "nms_iou_threshold",
            0.3f,
            "y_scale",
            10f,
            "x_scale",
            9f,
            "h_scale",
            5f,
            "w_scale",
            4f)
        .forEach(options::putFloat);
    options.putBoolean("use_regular_nms", regular);
    options.endMap(null, map);
    UnaryOperator<TensorType> typed =
        type ->
            quantized
                ? new TensorType(DType.U8, type.shape(), Quantization.perTensor(1f / 64, 100))
                : type;
    Random random = new Random(0);
    Tensor anchors =
        Tensor.ofDoubles(
            typed.apply(f32(60, 4)),
            _ -> quantized ? random.nextInt(110, 200) : random.nextDouble(0.2, 1));
    Graph g = new Graph();
    List<Integer> operands =
        List.of(
            g.input(typed.apply(f32(1, 60, 4))),
            g.input(typed.apply(f32(1, 60, 4))),
            g.constant(anchors));
    List<Integer> results =
        g.custom(
            "TFLite_Detection_PostProcess",
            bytes(MemorySegment.ofBuffer(options.finish())),
            operands,
            f32(),
            f32(),
            f32(),
            f32());
    Models.assertAgreesWithLiteRt(g.model(results.toArray(Integer[]::new)));
  }

  @ParameterizedTest
  @CsvSource({"1, 2, 8", "2, 2, 8", "2, 3, 9"})
  void transposedConvolutionWithBiasIsTheBuiltin(int padding, int size, int extent) {
    Function<Boolean, LiteModel> model =
        custom -> {
          Graph g = new Graph();
          int x = g.input(f32(2, 4, 4, 3));
          int filter = g.random(5, size, size, 3);
          int bias = g.random(5);
          Options builtin =
              Options.of(Builtin.TRANSPOSE_CONV)
                  .with("padding", padding - 1)
                  .with("stride_h", 2)
                  .with("stride_w", 2);
          return g.model(
              custom
                  ? g.custom(
                          "Convolution2DTransposeBias",
                          struct(padding, 2, 2),
                          List.of(x, filter, bias),
                          f32())
                      .getFirst()
                  : g.op(builtin, f32(), g.integers(2, extent, extent, 5), filter, x, bias));
        };
    Tensor x = new Samples(0, 1).next(f32(2, 4, 4, 3));
    Models.assertClose(
        "the output",
        onTenon(model.apply(true), x),
        Models.onLiteRt(model.apply(false), LiteRt.Resolver.REFERENCE, List.of(List.of(x))),
        0);
  }

  /** Unpooling keeps each window's greatest element where it was, as builtins can with a mask. */
  @Test
  void poolingAndUnpoolingAreTheBuiltins() {
    TensorType image = f32(2, 4, 6, 3);
    Graph g = new Graph();
    List<Integer> pooled =
        g.custom(
            "MaxPoolingWithArgmax2D",
            struct(SAME, 3, 2, 3, 2, 0),
            List.of(g.input(image)),
            f32(),
            f32());
    LiteModel custom =
        g.model(
            pooled.getFirst(),
            g.custom("MaxUnpooling2D", struct(VALID, 3, 2, 3, 2, 0), pooled, f32()).getFirst());

    Graph h = new Graph();
    int x = h.input(image);
    int max =
        h.op(
            Options.of(Builtin.MAX_POOL_2D)
                .with("stride_w", 3)
                .with("stride_h", 2)
                .with("filter_width", 3)
                .with("filter_height", 2),
            f32(),
            x);
    int mask =
        h.op(
            Builtin.EQUAL,
            TensorType.of(DType.BOOL),
            x,
            h.op(Builtin.RESIZE_NEAREST_NEIGHBOR, f32(), max, h.integers(4, 6)));
    LiteModel builtin =
        h.model(
            max, h.op(Builtin.SELECT_V2, f32(), mask, x, h.constant(Tensor.scalar(DType.F32, 0))));

    Tensor input = new Samples(0, 1).next(image);
    Models.assertClose(
        "the outputs",
        onTenon(custom, input),
        Models.onLiteRt(builtin, LiteRt.Resolver.REFERENCE, List.of(List.of(input))),
        0);
    assertThat(Models.rewrite(custom).subgraphs().getFirst().operators())
        .extracting(Operator::name)
        .containsExactly("MaxPoolingWithArgmax2D", "MaxUnpooling2D");
  }

  @Test
  void aPositionOutsideItsWindowIsAnError() {
    Graph g = new Graph();
    int x = g.input(f32(1, 1, 1, 1));
    LiteModel model =
        g.model(
            g.custom("MaxUnpooling2D", struct(VALID, 2, 2, 2, 2), List.of(x, x), f32()).getFirst());
    assertThatThrownBy(() -> onTenon(model, Tensor.floats(Shape.of(1, 1, 1, 1), 4)))
        .hasMessageContaining("the index 4 is outside 0 to 3");
  }

  @ParameterizedTest
  @ValueSource(strings = {"Mystery", Operator.NEWER + 300})
  void anUnknownOperatorPassesThroughButDoesNotRun(String name) {
    Graph g = new Graph();
    LiteModel model =
        g.model(
            g.op(
                Builtin.RELU,
                f32(2),
                g.custom(name, struct(7), List.of(g.input(f32(2))), f32(2)).getFirst()));
    Operator written =
        Models.reparse(Models.rewrite(model)).subgraphs().getFirst().operators().getFirst();
    assertThat(written.name()).isEqualTo(name);
    assertThat(written.customOptions()).isEqualTo(struct(7));
    assertThatThrownBy(() -> onTenon(model, Tensor.floats(Shape.of(2), 1, 2)))
        .hasMessageContaining(name)
        .hasMessageContaining("hint:");
  }
}
