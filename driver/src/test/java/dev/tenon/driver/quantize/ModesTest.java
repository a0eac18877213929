package dev.tenon.driver.quantize;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.compiler.quantize.Boundary;
import dev.tenon.compiler.quantize.Precision;
import dev.tenon.compiler.quantize.Quantizer;
import dev.tenon.compiler.quantize.Recipe;
import dev.tenon.compiler.quantize.Recipe.Choice;
import dev.tenon.compiler.quantize.Target;
import dev.tenon.core.device.Release;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.write.LiteTarget;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Each mode on each kind of network, on the real LiteRT. */
final class ModesTest {
  private static final Map<Precision, Double> MOST_ERROR =
      Map.of(
          Precision.FP16, 0.001,
          Precision.DYNAMIC, 0.02,
          Precision.WEIGHTS_INT8, 0.02,
          Precision.WEIGHTS_INT4, 0.25,
          Precision.INT8, 0.06,
          Precision.INT16X8, 0.02);

  @Test
  void aRuntimeThatHasAKernelForBlocksGetsThem() {
    Specimen specimen =
        Specimen.of(
            "(%x: f32[3,64]) { %y = nn.fully_connected %x, #f32[24,64], #f32[24]  return %y }");
    for (String release : List.of("2.19", "2.20")) {
      LiteTarget lite = new LiteTarget(Release.parse(release), null);
      Target target = new Target(Target.LITERT, lite::legalize, lite::runs, lite.promisesBlocks());
      Program program = specimen.quantize(Recipe.uniform(Precision.WEIGHTS_INT4), target).program();
      assertThat(
              Specimen.tensors(program).stream()
                  .anyMatch(type -> type.isQuantized() && type.quantization().blockSize() == 32))
          .isEqualTo(release.equals("2.20"));
      assertThat(specimen.errorOnLiteRt(program)).isStrictlyBetween(1e-5, 0.15);
    }
  }

  @ParameterizedTest
  @EnumSource
  void everyModeStaysNearFloats(Networks network) {
    Specimen specimen = network.specimen();
    MOST_ERROR.forEach(
        (precision, most) -> {
          for (boolean perTensor : List.of(false, true)) {
            Quantizer.Result result =
                specimen.quantize(Recipe.uniform(new Choice(precision, perTensor)));
            Program program = result.program();
            String what = precision + (perTensor ? " per tensor" : "");
            assertThat(result.fallbacks()).as(what).isEmpty();
            assertThat(specimen.errorOnLiteRt(program)).as(what).isStrictlyBetween(1e-5, most);
            assertThat(specimen.error(Specimen.readBack(program))).as(what).isLessThan(most);
            if (perTensor)
              assertThat(Specimen.tensors(program)).noneMatch(ModesTest::hasManyScales);
          }
        });
  }

  private static boolean hasManyScales(TensorType type) {
    return type.quantization() != null && type.quantization().scales().size() > 1;
  }

  @ParameterizedTest
  @EnumSource
  void integerPortsLeaveNoFloats(Networks network) {
    Program narrow = network.specimen().quantize(Precision.INT8).program();
    Program wide = network.specimen().quantize(Precision.INT16X8).program();
    for (Program program :
        List.of(
            Boundary.apply(narrow, DType.I8),
            Boundary.apply(narrow, DType.U8),
            Boundary.apply(wide, DType.I16)))
      assertThat(Specimen.tensors(program)).noneMatch(type -> type.dtype().isFloat());
  }

  @Test
  void eachModeStoresItsOwnWeights() {
    Specimen specimen =
        Specimen.of(
            "(%x: f32[1,64]) { %y = nn.fully_connected %x, #f32[64,64], #f32[64]  return %y }");
    Map<Precision, DType> stored =
        Map.of(
            Precision.FP16,
            DType.F16,
            Precision.DYNAMIC,
            DType.I8,
            Precision.WEIGHTS_INT8,
            DType.I8,
            Precision.WEIGHTS_INT4,
            DType.I4,
            Precision.INT16X8,
            DType.I8);
    stored.forEach(
        (precision, type) ->
            assertThat(weights(specimen.quantize(precision).program(), 4096))
                .containsExactly(type));
  }

  /** The types of the constants that have so many elements. */
  private static List<DType> weights(Program program, long count) {
    Set<Tensor> constants = new LinkedHashSet<>();
    program
        .bodies()
        .getFirst()
        .walk(
            operation ->
                operation.operands().stream()
                    .filter(each -> each.isConstant() && each.shape().count() == count)
                    .forEach(each -> constants.add(each.tensor())));
    return constants.stream().map(Tensor::dtype).toList();
  }

  @Test
  void onlyLargeWeightsAreWorthStoringSmall() {
    String model =
        "(%%x: f32[1,%1$d]) { %%y = nn.fully_connected %%x, #f32[%2$d,%1$d], #f32[%2$d]  return %%y"
            + " }";
    assertThat(
            weights(
                Specimen.of(model.formatted(31, 33)).quantize(Precision.WEIGHTS_INT8).program(),
                1023))
        .containsExactly(DType.F32);
    assertThat(
            weights(
                Specimen.of(model.formatted(32, 32)).quantize(Precision.WEIGHTS_INT8).program(),
                1024))
        .containsExactly(DType.I8);
  }

  @Test
  void sharedWeightsBehindAReshapeAreStoredOnce() {
    Specimen specimen =
        Specimen.of(
            """
            (%x: f32[1,32]) {
              %w = nn.reshape #f32[32,4,8], i32[2][32, 32]  %a = nn.fully_connected %x, %w, #f32[32]
              %t = nn.tanh %a  %y = nn.fully_connected %t, %w, #f32[32]  return %y }\
            """);
    Program program = specimen.quantize(Precision.WEIGHTS_INT8).program();
    assertThat(weights(program, 1024)).containsExactly(DType.I8);
    assertThat(specimen.errorOnLiteRt(program)).isLessThan(0.02);
  }

  @Test
  void bfloatWeightsAreWidenedToBfloat() {
    Specimen specimen =
        Specimen.of(
            """
            (%x: f32[1,32]) {
              %h = nn.cast %x, to=bf16  %f = nn.fully_connected %h, #bf16[32,32], #bf16[32]
              %y = nn.cast %f, to=f32  return %y }\
            """);
    Program program =
        new Quantizer(specimen.model(), Target.ANY)
            .apply(Recipe.uniform(Precision.WEIGHTS_INT8))
            .program();
    assertThat(weights(program, 1024)).containsExactly(DType.I8);
    assertThat(specimen.error(program)).isLessThan(0.02);
    assertThat(specimen.errorOnLiteRt(specimen.quantize(Precision.WEIGHTS_INT8).program()))
        .isLessThan(0.02);
  }

  @Test
  void aRecipeMixesPrecisions() {
    Specimen specimen = Networks.TRANSFORMER.specimen();
    List<Precision> all = List.of(Precision.values());
    Random random = new Random(3);
    for (int trial = 0; trial < 12; trial++) {
      Recipe recipe = Recipe.uniform(Precision.INT8);
      for (var layer : specimen.quantizer().layers())
        recipe = recipe.with(layer.name(), new Choice(all.get(random.nextInt(all.size())), false));
      Quantizer.Result result = specimen.quantize(recipe);
      assertThat(result.fallbacks()).as(recipe.toString()).isEmpty();
      assertThat(specimen.errorOnLiteRt(result.program()))
          .as(recipe.toString())
          .isLessThan(recipe.precisions().contains(Precision.WEIGHTS_INT4) ? 0.2 : 0.06);
    }
  }
}
