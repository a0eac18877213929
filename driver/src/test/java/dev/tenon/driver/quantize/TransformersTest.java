package dev.tenon.driver.quantize;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.compiler.Passes;
import dev.tenon.compiler.quantize.Boundary;
import dev.tenon.compiler.quantize.Precision;
import dev.tenon.compiler.quantize.Quantizer;
import dev.tenon.compiler.quantize.Recipe;
import dev.tenon.compiler.quantize.Target;
import dev.tenon.compiler.quantize.calibrate.Host;
import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.text.IrPrinter;
import dev.tenon.driver.LiteRt;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.numpy.Npz;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.Random;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What trained transformers have and 8 bits cannot hold, on the real LiteRT and on the engine. */
final class TransformersTest {
  /** A block whose stream has one channel, and one token, this many times louder than the rest. */
  private static Specimen block(double channel, double token) {
    return Specimen.of(
        """
        (%%x: f32[1,8,32]) {
          %%e = nn.fully_connected %%x, #f32[32,32], #f32[32]  %%c = nn.add %%e, f32[32][%s%s]
          %%s = nn.mul %%c, f32[8,1][1, 1, 1, 1, 1, 1, 1, %s]
          %%n = nn.layer_norm %%s, f32[32][1], f32[32][0], epsilon=0.00001
          %%g = nn.mul %%n, f32[32][%s%s]
          %%y = nn.fully_connected %%g, #f32[32,32], #f32[32]  return %%y }\
        """
            .formatted(channel, ", 0".repeat(31), token, 1 / channel, ", 1".repeat(31)));
  }

  private static boolean hasWideTensors(Program program) {
    return Specimen.tensors(program).stream().anyMatch(type -> type.dtype() == DType.I16);
  }

  private static void assertAccurate(Specimen specimen, double most) {
    Quantizer.Result result = specimen.quantize(Precision.INT8);
    assertThat(result.fallbacks()).isEmpty();
    assertThat(specimen.errorOnLiteRt(result.program())).isLessThan(most);
    assertThat(specimen.errorOnEngine(Specimen.readBack(result.program()))).isLessThan(most);
    result
        .program()
        .bodies()
        .getFirst()
        .walk(
            operation -> {
              if (operation.op() instanceof Quantized q && q.op() instanceof Weighted)
                assertThat(q.storage()).isEqualTo(DType.I8);
            });
  }

  @Test
  void anOutlyingChannelLeavesTheOthersTheirLevels() {
    assertAccurate(block(60, 1), 0.04);
  }

  @ParameterizedTest
  @ValueSource(doubles = {30, 100})
  void aLoudTokenLeavesTheOthersTheirNorm(double token) {
    assertAccurate(block(1, token), 0.04);
  }

  @Test
  void aClassTokenJoinsTheWideStream() {
    assertAccurate(
        Specimen.of(
            """
            (%x: f32[1,3,32]) { %e = nn.fully_connected %x, #f32[32,32], #f32[32]
              %token = nn.reshape #f32[32], i32[3][1, 1, 32]
              %s = nn.mul %e, f32[3,1][1, 1, 40]  %k = nn.concat data=[%token, %s], axis=1
              %n = nn.layer_norm %k, f32[32][1], f32[32][0], epsilon=0.00001
              %y = nn.fully_connected %n, #f32[32,32], #f32[32]  return %y }\
            """),
        0.04);
  }

  @Test
  void aTameStreamStaysInEightBits() {
    Specimen tame =
        Specimen.of(
            """
            (%x: f32[1,8,64]) { %n = nn.layer_norm %x, f32[64][1], f32[64][0], epsilon=0.001
              %y = nn.fully_connected %n, #f32[32,64], #f32[32]  return %y }\
            """);
    assertThat(hasWideTensors(tame.quantize(Precision.INT8).program())).isFalse();
  }

  @Test
  void attentionOverAFewKeysStaysInEightBits() {
    Specimen specimen =
        Specimen.of(
            """
            (%s: f32[1,2,128], %v: f32[1,128,4]) { %t = nn.mul %s, f32[][0.3]  %p = nn.softmax %t
              %y = nn.matmul %p, %v, transposeLhs=false, transposeRhs=false  return %y }\
            """);
    assertThat(hasWideTensors(specimen.quantize(Precision.INT8).program())).isFalse();
  }

  @Test
  void thinAttentionKeepsItsProbabilities() {
    assertAccurate(
        Specimen.of(
            """
            (%s: f32[1,2,600], %v: f32[1,600,4]) {
              %t = nn.mul %s, f32[][0.5]  %p = nn.softmax %t
              %nan = nn.not_equal %p, %p  %q = nn.select %nan, f32[][0], %p
              %y = nn.matmul %q, %v, transposeLhs=false, transposeRhs=false  return %y }\
            """),
        0.04);
  }

  /** The keys share an offset, which moves each row of logits as a whole. */
  private static Specimen attention(double offset) {
    return Specimen.of(
        """
        (%%q: f32[1,8,2], %%x: f32[1,8,2], %%v: f32[1,8,4]) {
          %%k = nn.add %%x, f32[][%s]
          %%s = nn.matmul %%q, %%k, transposeLhs=false, transposeRhs=true
          %%m = nn.add %%s, f32[8][0, 0, 0, 0, 0, 0, 0, -128]  %%p = nn.softmax %%m
          %%y = nn.matmul %%p, %%v, transposeLhs=false, transposeRhs=false  return %%y }\
        """
            .formatted(offset));
  }

  @Test
  void logitsOfAWideRangeKeepTheirDifferences() {
    assertAccurate(attention(20), 0.06);
    assertThat(hasWideTensors(attention(0).quantize(Precision.INT8).program())).isFalse();
  }

  /** The first neuron has this bias, and the others seldom fire. */
  private static Specimen feedForward(double loudness) {
    return Specimen.of(
        """
        (%%x: f32[1,8,32]) {
          %%e = nn.fully_connected %%x, #f32[32,32], #f32[32]  %%s = nn.add %%e, f32[32][1500%s]
          %%w = nn.tanh %%x
          %%h = nn.fully_connected %%w, #f32[32,32], f32[32][%s%s]  %%a = nn.gelu %%h
          %%f = nn.fully_connected %%a, #f32[32,32], #f32[32]  %%t = nn.add %%s, %%f
          %%y = nn.layer_norm %%t, f32[32][1], f32[32][0], epsilon=0.00001  return %%y }\
        """
            .formatted(", 0".repeat(31), loudness, ", -2".repeat(31)));
  }

  @ParameterizedTest
  @CsvSource({"25, false", "-2, true"})
  void onlyAnActivationWithALoudNeuronBecomesAWideTable(double loudness, boolean staysNarrow) {
    Specimen specimen = feedForward(loudness);
    assertAccurate(specimen, 0.04);
    assertThat(
            IrPrinter.print(specimen.quantize(Precision.INT8).program().bodies().getFirst())
                .contains("nn.gelu"))
        .isEqualTo(staysNarrow);
  }

  @Test
  void integerPortsKeepTheirWidth() {
    Specimen specimen =
        Specimen.of(
            """
            (%%x: f32[1,8,32]) { %%s = nn.mul %%x, f32[32][60%s]  %%t = nn.add %%s, %%x
              %%y = nn.layer_norm %%t, f32[32][1.5], #f32[32], epsilon=0.001  return %%y }\
            """
                .formatted(", 1".repeat(31)));
    Boundary.Types bytes = new Boundary.Types(DType.I8, DType.I8);
    Quantizer quantizer = new Quantizer(specimen.model(), Specimen.LITERT, bytes);
    Program program =
        Boundary.apply(
            specimen.quantize(Recipe.uniform(Precision.INT8), quantizer).program(), bytes);
    assertThat(hasWideTensors(program)).isTrue();
    assertThat(Specimen.tensors(program)).noneMatch(type -> type.dtype().isFloat());
  }

  private static Quantizing quantizing(
      Specimen specimen, Target target, QuantizeOptions options, Path folder) {
    Boundary.Types floats = new Boundary.Types(DType.F32, DType.F32);
    return new Quantizing(
        new Quantizing.Source(specimen.model(), false),
        Passes.optimize(specimen.model()),
        options,
        new Quantizing.Destination(
            folder.resolve("out.tflite"),
            target,
            program -> LiteRt.bytes(program).length,
            floats,
            true),
        Host.REFERENCE);
  }

  private static QuantizeOptions options(
      Specimen specimen, String mode, OptionalDouble limit, boolean smallest, Path folder) {
    Signature signature = specimen.model().signatures().getFirst();
    Path data = folder.resolve("data");
    Disk.makeFolder(data);
    for (int i = 0; i < specimen.calls().size(); i++)
      Npz.write(
          data.resolve(i + ".npz"),
          Map.of(signature.inputs().getFirst(), specimen.calls().get(i).getFirst()));
    return new QuantizeOptions(
        mode,
        null,
        false,
        data,
        List.of(),
        limit,
        false,
        null,
        null,
        QuantizeOptions.Progress.NONE,
        Photos.UNREADABLE,
        smallest,
        List.of(),
        false);
  }

  @Test
  void aUselessResultInEightBitsIsRefusedUnlessItIsAllowed(@TempDir Path folder) {
    Specimen specimen = block(1, 100);
    Target bytes =
        new Target(
            Target.LITERT,
            Specimen.LITERT.legalize(),
            op -> op.inferAll().getFirst().dtype() != DType.I16 && Specimen.LITERT.runs().test(op));
    Quantizing plain =
        quantizing(
            specimen,
            bytes,
            options(specimen, "int8", OptionalDouble.empty(), false, folder),
            folder);
    assertThatThrownBy(() -> plain.finish(plain::program, 0))
        .hasMessageContaining("only in 8 bits");
    Quantizing allowed =
        quantizing(
            specimen,
            bytes,
            options(specimen, "int8", OptionalDouble.of(9), false, folder),
            folder);
    assertThat(allowed.finish(allowed::program, 0).fidelity().orElseThrow().error())
        .isGreaterThan(0.25);
  }

  @Test
  void aSearchOfALargeModelPrefersSpeedUnlessSizeIsAskedFor(@TempDir Path folder) {
    Builder b = new Builder();
    Random random = new Random(1);
    Tensor filter =
        Tensor.ofDoubles(TensorType.of(DType.F32, 1025, 1024), _ -> random.nextGaussian());
    Value x = b.parameter(TensorType.of(DType.F32, 1, 1024));
    Value y = b.emit(new FullyConnected(x, Value.of(filter), b.zeros(DType.F32, Shape.of(1025))));
    List<List<Tensor>> calls =
        Stream.generate(() -> List.of(Tensor.ofDoubles(x.type(), _ -> random.nextGaussian())))
            .limit(4)
            .toList();
    Specimen specimen = new Specimen(Program.of(b.finish(List.of(y))), calls);
    for (boolean smallest : List.of(false, true)) {
      QuantizeOptions options = options(specimen, "auto", OptionalDouble.of(0.5), smallest, folder);
      assertThat(quantizing(specimen, Specimen.LITERT, options, folder).finish(null, 0).mix())
          .containsOnlyKeys(smallest ? Precision.WEIGHTS_INT4 : Precision.INT8);
    }
  }

  @Test
  void tiedWeightsAreStoredOnceInEightBits() {
    Specimen specimen =
        Specimen.of(
            """
            (%ids: i32[1,4]) { %w = nn.reshape #f32[256,4,16], i32[2][256, 64]
              %e = nn.gather %w, %ids, axis=0, batchAxes=0  %t = nn.tanh %e
              %y = nn.fully_connected %t, %w, f32[256][0]  return %y }\
            """);
    for (Precision precision :
        List.of(Precision.WEIGHTS_INT4, Precision.WEIGHTS_INT8, Precision.DYNAMIC)) {
      Program program = specimen.quantize(precision).program();
      assertThat(specimen.errorOnLiteRt(program)).as("%s", precision).isLessThan(0.015);
      assertThat(LiteRt.bytes(program).length).as("%s", precision).isLessThan(256 * 64 * 3 / 2);
    }
  }

  /** Rounding that treats all the columns alike has an error of about 0.08. */
  @Test
  void fourBitsFavourTheColumnsThatMeetLoudInputs() {
    Specimen plain =
        Specimen.of(
            "(%x: f32[4,64]) { %y = nn.fully_connected %x, #f32[1100,64], #f32[1100]  return %y }");
    UnaryOperator<Tensor> loud =
        x -> Tensor.ofDoubles(x.type(), i -> x.getDouble(i) * (i % 32 == 0 ? 20 : 1));
    Specimen specimen =
        new Specimen(
            plain.model(),
            plain.calls().stream().map(call -> List.of(loud.apply(call.getFirst()))).toList());
    assertThat(specimen.errorOnLiteRt(specimen.quantize(Precision.WEIGHTS_INT4).program()))
        .isLessThan(0.06);
  }
}
