package dev.tenon.driver.lite;

import static dev.tenon.driver.lite.Graph.f32;
import static dev.tenon.formats.tflite.schema.Builtin.ADD;
import static dev.tenon.formats.tflite.schema.Builtin.AVERAGE_POOL_2D;
import static dev.tenon.formats.tflite.schema.Builtin.FULLY_CONNECTED;
import static dev.tenon.formats.tflite.schema.Builtin.RESHAPE;
import static dev.tenon.formats.tflite.schema.Builtin.RESIZE_BILINEAR;
import static dev.tenon.formats.tflite.schema.Builtin.SLICE;
import static dev.tenon.formats.tflite.schema.Builtin.SPLIT;
import static dev.tenon.formats.tflite.schema.Builtin.STRIDED_SLICE;
import static dev.tenon.formats.tflite.schema.Builtin.SUB;
import static dev.tenon.formats.tflite.schema.Builtin.TANH;
import static dev.tenon.formats.tflite.schema.Builtin.TRANSPOSE;
import static dev.tenon.formats.tflite.schema.Builtin.TRANSPOSE_CONV;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.compiler.quantize.Boundary;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.LiteRt;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.tflite.read.LiteReader;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.Options;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Changes to a model whose source is lost: its input size, its ends and its boundary type. */
final class EditTest {

  /** Each builds the same model for any [batch, side, side, 4] input, with all sizes baked in. */
  private interface Family {
    int build(Graph g, int x, long n, long s);
  }

  private static int reshape(Graph g, int x, long... sizes) {
    return g.op(RESHAPE, f32(sizes), x, g.integers(sizes));
  }

  private static final Map<String, Family> FAMILIES =
      Map.of(
          "anchors", (g, x, n, s) -> reshape(g, x, n, s * s * 2, 2),
          "open axis", (g, x, n, s) -> g.op(RESHAPE, f32(n, s * s, 4), x, g.integers(n, -1, 4)),
          "merged and restored",
              (g, x, n, s) ->
                  reshape(
                      g, g.op(TANH, f32(n * s * s, 4), reshape(g, x, n * s * s, 4)), n, s, s, 4),
          "batch in the middle",
              (g, x, n, s) ->
                  reshape(
                      g,
                      g.op(
                          TANH,
                          f32(s * n, s, 4),
                          reshape(
                              g,
                              g.op(TRANSPOSE, f32(s, n, s, 4), x, g.integers(1, 0, 2, 3)),
                              s * n,
                              s,
                              4)),
                      s,
                      n,
                      s,
                      4),
          "dense rows",
              (g, x, n, s) ->
                  reshape(
                      g,
                      g.op(FULLY_CONNECTED, f32(n * s * s, 3), x, g.random(3, 4), -1),
                      n,
                      s,
                      s,
                      3),
          "global pool",
              (g, x, n, s) ->
                  reshape(
                      g,
                      g.op(
                          Options.of(AVERAGE_POOL_2D)
                              .with("padding", 1)
                              .with("stride_h", 1)
                              .with("stride_w", 1)
                              .with("filter_height", s)
                              .with("filter_width", s),
                          f32(n, 1, 1, 4),
                          x),
                      n,
                      4),
          "upsampled",
              (g, x, n, s) ->
                  g.op(RESIZE_BILINEAR, f32(n, 2 * s, 2 * s, 4), x, g.integers(2 * s, 2 * s)),
          "transposed convolution",
              (g, x, n, s) ->
                  g.op(
                      Options.of(TRANSPOSE_CONV).with("stride_h", 2).with("stride_w", 2),
                      f32(n, 2 * s, 2 * s, 2),
                      g.integers(n, 2 * s, 2 * s, 2),
                      g.random(2, 3, 3, 4),
                      x),
          "slice",
              (g, x, n, s) ->
                  g.op(SLICE, f32(n, s, s, 2), x, g.integers(0, 0, 0, 1), g.integers(n, s, s, 2)),
          "strided slice",
              (g, x, n, s) ->
                  g.op(
                      STRIDED_SLICE,
                      f32(n, s, s, 2),
                      x,
                      g.integers(0, 0, 0, 0),
                      g.integers(n, s, s, 4),
                      g.integers(1, 1, 1, 2)));

  private static LiteModel model(Family family, long batch, long side) {
    Graph g = new Graph();
    return g.model(family.build(g, g.input(f32(batch, side, side, 4)), batch, side));
  }

  private static Program read(
      LiteModel model, List<String> inputs, List<String> outputs, Map<String, Shape> shapes) {
    return LiteReader.read(
        model, new ReadOptions(List.of(), false, inputs, outputs, shapes, Map.of()));
  }

  private static Program resized(LiteModel model, long... sizes) {
    return read(model, List.of(), List.of(), Map.of("t0", Shape.partial(sizes)));
  }

  static Stream<Arguments> sizes() {
    return new TreeSet<>(FAMILIES.keySet())
        .stream()
            .flatMap(
                name ->
                    Stream.of(
                        Arguments.of(name, 3, 6),
                        Arguments.of(name, 1, 10),
                        Arguments.of(name, 2, 4)));
  }

  @ParameterizedTest
  @MethodSource("sizes")
  void aResizedModelIsTheOneBuiltForThatSize(String name, int batch, int side) {
    Family family = Objects.requireNonNull(FAMILIES.get(name));
    List<Tensor> input = List.of(new Samples(0, 1).next(f32(batch, side, side, 4)));
    Models.assertClose(
        name,
        LiteRt.run(resized(model(family, 1, 6), batch, side, side, 4), input),
        Models.onLiteRt(model(family, batch, side), LiteRt.Resolver.REFERENCE, List.of(input)),
        0);
  }

  @ParameterizedTest
  @ValueSource(strings = {"anchors", "dense rows", "global pool", "slice"})
  void theBatchCanBeOpened(String name) {
    Family family = Objects.requireNonNull(FAMILIES.get(name));
    List<Tensor> input = List.of(new Samples(0, 1).next(f32(5, 6, 6, 4)));
    Models.assertClose(
        name,
        LiteRt.run(resized(model(family, 1, 6), -1, 6, 6, 4), input),
        Models.onLiteRt(model(family, 5, 6), LiteRt.Resolver.REFERENCE, List.of(input)),
        0);
  }

  @Test
  void whatDependsOnTheOldSizeIsRefused() {
    LiteModel flattened =
        model(
            (g, x, n, s) -> g.op(FULLY_CONNECTED, f32(n, 3), x, g.random(3, s * s * 4), -1), 1, 2);
    assertThatThrownBy(() -> resized(flattened, 1, 4, 4, 4))
        .hasMessageContaining("weights for 16 numbers, but would get 64");
    LiteModel cropped =
        model(
            (g, x, n, s) ->
                g.op(SLICE, f32(n, 2, 2, 4), x, g.integers(0, 2, 2, 0), g.integers(n, 2, 2, 4)),
            1,
            6);
    assertThatThrownBy(() -> resized(cropped, 1, 8, 8, 4))
        .hasMessageContaining("fixed positions of an axis of 6");
  }

  @Test
  void aCutLeavesOutWhatCannotRun() {
    Graph g = new Graph();
    TensorType type = f32(1, 2, 2, 4);
    int before = g.custom("Before", Operator.NO_BYTES, List.of(g.input(type)), type).getFirst();
    int sum = g.op(ADD, type, before, g.input(type));
    LiteModel model = g.model(g.custom("After", Operator.NO_BYTES, List.of(sum), type).getFirst());
    Program cut = read(model, List.of("t" + before), List.of("t" + sum), Map.of());
    assertThat(cut.signatures().getFirst().inputs()).containsExactly("t1", "t2");
    Tensor one = Tensor.ofDoubles(type, _ -> 1);
    assertThat(LiteRt.run(cut, List.of(one, one)).getFirst().toDoubles()).containsOnly(2);
    assertThatThrownBy(() -> read(model, List.of(), List.of("nowhere"), Map.of()))
        .hasMessageContaining("there is no tensor 'nowhere'");
  }

  @Test
  void oneResultOfAnOperatorCanBecomeAnInput() {
    Graph g = new Graph();
    List<Integer> halves = List.of(g.tensor(f32(1)), g.tensor(f32(1)));
    g.op(Options.of(SPLIT).with("num_splits", 2), List.of(g.integers(0), g.input(f32(2))), halves);
    Program cut =
        read(
            g.model(g.op(SUB, f32(1), halves.getFirst(), halves.getLast())),
            List.of("t0"),
            List.of(),
            Map.of());
    assertThat(
            LiteRt.run(
                    cut, List.of(Tensor.floats(Shape.of(1), 10), Tensor.floats(Shape.of(2), 1, 2)))
                .getFirst()
                .toDoubles())
        .containsExactly(8);
  }

  @ParameterizedTest
  @CsvSource({
    "I8, I8, 1",
    "I8, U8, 3",
    "I8, F32, 3",
    "U8, I8, 1",
    "U8, F32, 3",
    "F32, I8, 1",
    "F32, U8, 3"
  })
  void theBoundaryTypeChangesAndTheNumbersStay(DType from, DType to, int operators) {
    Program core =
        Models.read(
            new SingleOperator("LEAKY_RELU alpha=0.3 : qi8:0.5:3[4] -> qi8:0.25:-7", 0).model());
    Program changed = Boundary.apply(Boundary.apply(core, from), to);
    assertThat(changed.bodies().getFirst().operations()).hasSize(operators);
    TensorType type = changed.bodies().getFirst().parameterTypes().getFirst();
    double[] real = {-10, 0, 1.5, 20};
    Tensor input =
        Tensor.ofDoubles(
            type,
            i -> to == DType.F32 ? real[(int) i] : Affine.of(type).quantize((float) real[(int) i]));
    Tensor output =
        LiteRt.run(changed, List.of(input))
            .getFirst()
            .as(changed.bodies().getFirst().resultTypes().getFirst());
    assertThat(output.dtype()).isEqualTo(to);
    assertThat(Evaluator.fold(new Dequantize(Value.of(output))).getFirst().toDoubles())
        .containsExactly(-3, 0, 1.5, 20);
  }

  @Test
  void aFloatModelHasNoIntegerBoundary() {
    Program floats = Models.read(new SingleOperator("TANH : f32[4] -> f32", 0).model());
    assertThatThrownBy(() -> Boundary.apply(floats, DType.I8))
        .hasMessageContaining("the input 't0' cannot be i8");
  }
}
