package dev.tenon.driver.device;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.core.device.Release;
import dev.tenon.core.diagnostic.Diagnostic;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.rewrite.Trace;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.core.text.IrParser;
import dev.tenon.driver.LiteRt;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tflite.micro.CSource;
import dev.tenon.formats.tflite.micro.TensorArena;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.write.KernelHistory;
import dev.tenon.formats.tflite.write.LiteWriter;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What is written for a target, and that the real runtime gives the source's results from it. */
final class TargetTest {
  private static final String GRID = "{scales=[0.5], zeroPoints=[0], axis=-1, blockSize=0}";
  private static final String LOOP =
      """
      (%x: f32[3,2]) {
        %n, %y = nn.while initial=[i32[][0], f32[3,2][0]],
          condition=(%i: i32[], %a: f32[3,2]) { %c = nn.less %i, i32[][3]  return %c },
          body=(%j: i32[], %b: f32[3,2]) {
            %k = nn.add %j, i32[][1]  %at = nn.pack data=[%j, i32[][0]], axis=0  %one = nn.reshape %j, i32[1][1]
            %row = nn.gather %x, %one, axis=0, batchAxes=0  %t = nn.tanh %row  %u = nn.update_slice %b, %t, %at  return %k, %u }
        return %y }""";

  /** The target is a release or a device. */
  private static WriteOptions options(String target) {
    boolean release = Character.isDigit(target.charAt(0));
    return new WriteOptions(
        null,
        release ? Release.parse(target) : null,
        release ? null : new Catalog(List.of()).find("target", target),
        WriteOptions.Quantized.AS_FOUND);
  }

  private static Program program(String text) {
    return Program.of(
        IrParser.parseBlock(text.replace("]Q", "] quantized" + GRID).replace("GRID", GRID)));
  }

  private static LiteModel write(Program source, String target) {
    WriteOptions options = options(target);
    Program fixed = Targeting.withFixedShapes(source, options);
    LiteModel model =
        LiteWriter.write(
            Targeting.pipeline(options.hardware()).apply(fixed, Trace.NONE, (_, _) -> {}), options);
    Block body = fixed.bodies().getFirst();
    List<Tensor> inputs = body.parameterTypes().stream().map(new Samples(1, 2)::next).toList();
    List<Tensor> expected = new Evaluator(new State(List.of())).run(body, inputs);
    try (LiteRt runtime = new LiteRt(LiteRt.bytes(model), LiteRt.Resolver.BUILTIN)) {
      List<Tensor> actual = runtime.call(Signature.DEFAULT, inputs);
      for (int i = 0; i < expected.size(); i++)
        assertThat(Tolerance.F32.mismatch(actual.get(i), expected.get(i))).isEmpty();
    }
    if (options.minRuntime() != null)
      assertThat(KernelHistory.newest(model.subgraphs()).since())
          .isLessThanOrEqualTo(options.minRuntime());
    return model;
  }

  private static List<String> operators(LiteModel model) {
    return model.subgraphs().stream()
        .flatMap(graph -> graph.operators().stream())
        .map(LiteModel.Operator::name)
        .toList();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      2.7 | f32[?,9] | gelu %x | GELU
      2.3 | f32[2,1] | broadcast_to %x, i32[3][4, 2, 3] | BROADCAST_TO
      2.7 | f32[9] | sign %x | SIGN
      gpu | f32[?,3] | pack data=[%x, %x], axis=1 | PACK
      gpu | f32[?,3] | reverse %x, axes=[1] | REVERSE_V2
      gpu | f32[?,3] | log_softmax %x | LOG_SOFTMAX
      micro | f32[?,3] | tile %x, i32[2][1, 3] | TILE
      micro | f32[1,4,4,1] | space_to_batch %x, i32[2,2][1], block=[2, 2] | SPACE_TO_BATCH_ND""")
  void replacesWhatTheTargetLacks(String target, String input, String op, String lacking) {
    Program source = program("(%x: " + input + ") { %y = nn." + op + " return %y }");
    assertThat(operators(write(source, "2.19"))).contains(lacking);
    assertThat(operators(write(source, target))).doesNotContain(lacking);
    assertThat(Targeting.warnings(source, options(target))).isEmpty();
  }

  @Test
  void anOldRuntimeBroadcastsAtLowRanks() {
    LiteModel model =
        write(
            program("(%x: f32[2,2,2,2,2,3]) { %y = nn.add %x, f32[3][1, 2, 3] return %y }"), "2.7");
    assertThat(operators(model)).containsExactly("RESHAPE", "ADD", "RESHAPE");
  }

  @Test
  void aLoopIsKeptForAnOldRuntimeAndUnrolledForTheGpu() {
    assertThat(operators(write(program(LOOP), "2.7")))
        .contains("WHILE")
        .doesNotContain("DYNAMIC_UPDATE_SLICE");
    assertThat(operators(write(program(LOOP), "gpu")))
        .contains("CONCATENATION")
        .doesNotContain("WHILE", "DYNAMIC_UPDATE_SLICE");
    String counted =
        LOOP.replace(
                "(%x: f32[3,2]) {", "(%x: f32[3,2], %m: i32[]) { %end = nn.minimum %m, i32[][3]")
            .replace("%i, i32[][3]", "%i, %end");
    assertThat(operators(write(program(counted), "gpu"))).contains("WHILE");
  }

  @Test
  void aRefusalNamesEveryOperatorAndTheLeastRuntime() {
    Program source =
        program(
            """
        (%x: f32[4], %i: i32[4]) {
          %y = nn.atan2 %x, f32[][2] @ layer{name="angle", node=node{path="a"}}
          %z = nn.bitcast %i, to=f32 @ layer{name="bits", node=node{path="b"}}
          return %y, %z }""");
    assertThatThrownBy(() -> write(source, "2.7"))
        .hasMessageContainingAll(
            "ATAN2 needs runtime 2.10.0",
            "layer 'angle'",
            "BITCAST needs runtime 2.13.0",
            "layer 'bits'");
    assertThatThrownBy(() -> write(source, "micro"))
        .hasMessageContainingAll("micro cannot run ATAN2", "micro cannot run BITCAST");
    assertThat(Targeting.warnings(source, options("gpu")))
        .extracting(Diagnostic::message)
        .containsExactly(
            "GPU cannot run ATAN2: there is no such operator",
            "GPU cannot run BITCAST: there is no such operator");
  }

  @Test
  void knowsWhatOldKernelsGotWrong() {
    assertThatThrownBy(
            () -> write(program("(%x: f32[4]) { %y = nn.cast %x, to=i16 return %y }"), "2.3"))
        .hasMessageContaining("CAST of i16 needs runtime 2.7.0");
    assertThatThrownBy(
            () -> write(program("(%x: i16[4]Q) { %y = nn.dequantize %x return %y }"), "2.3"))
        .hasMessageContaining("DEQUANTIZE of qi16 needs runtime 2.7.0");
    String window =
        "window={strides=[2, 2, 2], dilations=[1, 1, 1], before=[0, 0, 0], after=[0, 0, 0], same=false}";
    Program volume =
        program(
            "(%x: f32[1,2,2,2,2]) { %y = nn.transposed_conv %x, f32[3,2,2,2,2][1], f32[3][1, 2, 3], i32[5][1, 4, 4, 4, 3], "
                + window
                + " return %y }");
    assertThat(operators(write(volume, "2.7"))).contains("CONV_3D_TRANSPOSE", "ADD");
  }

  @Test
  void anOldRuntimeHasScalesPerChannelOnlyInConvolutions() {
    String perChannel = " quantized{scales=[%s], zeroPoints=[0, 0], axis=0, blockSize=0}";
    Program source =
        program(
            "(%x: i8[3,2]Q) { %y = nn.quantized op=(nn.fully_connected %x, i8[2,2]"
                + perChannel.formatted("1.0, 2.0")
                + "[1, 0, 0, -1], i32[2]"
                + perChannel.formatted("0.5, 1.0")
                + "[4, 1]), low=-Infinity, high=Infinity, storage=i8, quantization=GRID return %y }");
    assertThat(operators(write(source, "2.7"))).containsExactly("RESHAPE", "CONV_2D", "RESHAPE");
    assertThat(operators(write(source, "2.11"))).containsExactly("FULLY_CONNECTED");
  }

  @Test
  void eightBitsWidenToSixteenWithoutACast() {
    Program source =
        program("(%x: i8[9]Q) { %y = nn.requantize %x, storage=i16, quantization=GRID return %y }");
    for (String target : List.of("2.7", "micro"))
      assertThat(operators(write(source, target))).containsExactly("DEQUANTIZE", "QUANTIZE");
  }

  @Test
  void theGpuTakesConstantsOfAnyTypeAndRank() {
    Program source =
        program(
            """
        (%x: i8[1,2]Q, %z: f32[1,2,2]) {
          %y = nn.quantized op=(nn.fully_connected %x, i8[1,2]Q[1, 3], i32[1] quantized{scales=[0.25], zeroPoints=[0], axis=-1, blockSize=0}[4]), low=-Infinity, high=Infinity, storage=i8, quantization=GRID
          %p = nn.pad %z, i32[3,2][0, 0, 1, 1, 0, 0], f32[][7]
          return %y, %p }""");
    assertThat(Targeting.warnings(source, options("gpu"))).isEmpty();
  }

  @Test
  void saysWhenAQuantizedOperatorBecomesAFloatOne() {
    Program source =
        program(
            "(%x: f32[1,2]) { %y = nn.hybrid op=(nn.fully_connected %x, i8[1,2]Q[1, 3], f32[1][4]), asymmetric=false return %y }");
    assertThat(Targeting.warnings(source, options("micro")))
        .extracting(Diagnostic::message)
        .singleElement()
        .asString()
        .startsWith("FULLY_CONNECTED is written in floats");
    assertThat(Targeting.warnings(source, options("2.7"))).isEmpty();
  }

  @Test
  void microNeedsStaticShapesButForTheBatch() {
    assertThatThrownBy(() -> write(program("(%x: f32[?,?]) { %y = nn.exp %x return %y }"), "micro"))
        .hasMessageContaining(Setting.INPUT_SHAPE.to("arg0=SIZES"));
  }

  @Test
  void microFinishesOneBranchBeforeItBeginsTheNext() {
    Program source =
        program(
            """
        (%x: f32[1,4]) {
          %a = nn.pad %x, i32[2,2][0, 0, 0, 996], f32[][1]
          %b = nn.pad %x, i32[2,2][0, 0, 996, 0], f32[][2]
          %c = nn.reduce_max %a, axes=[1], keepDims=true
          %d = nn.reduce_mean %b, axes=[1], keepDims=true
          return %c, %d }""");
    // Beside one long tensor there is room for the input and one result, at 16 bytes each.
    assertThat(TensorArena.of(write(source, "micro")).activations()).isEqualTo(4032);
    assertThat(TensorArena.of(write(source, "2.19")).activations()).isGreaterThan(8000);
  }

  @Test
  void theCSourceHasTheBytesAndTheResolver() throws IOException {
    LiteModel model =
        write(
            program(
                "(%x: f32[1,2,2]) { %m = nn.matmul %x, %x, transposeLhs=false, transposeRhs=false  %y = nn.sigmoid %m return %y }"),
            "micro");
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    CSource.write("3-d", model, MemorySegment.ofArray(new byte[] {1, -1}), out);
    assertThat(out.toString(UTF_8))
        .contains(
            "MicroMutableOpResolver<2>",
            "resolver.AddBatchMatMul()",
            "resolver.AddLogistic()",
            "model_3_d_size = 2;",
            "0x01, 0xff,");
  }
}
