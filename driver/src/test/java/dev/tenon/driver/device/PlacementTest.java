package dev.tenon.driver.device;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.tenon.compiler.place.OperatorFilter;
import dev.tenon.compiler.place.Partition;
import dev.tenon.compiler.place.Placement;
import dev.tenon.compiler.place.Placer;
import dev.tenon.core.device.Hardware;
import dev.tenon.core.device.Inference;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.core.text.IrParser;
import dev.tenon.core.verify.Verifier;
import dev.tenon.driver.LiteRt;
import dev.tenon.formats.tflite.write.LiteTarget;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

final class PlacementTest {
  private static final String WINDOW =
      "window={strides=[1, 1], dilations=[1, 1], before=[0, 0], after=[0, 0], same=true}";
  private static final String GRID = "{scales=[0.5], zeroPoints=[0], axis=-1, blockSize=0}";
  private static final String INTO_INT8 =
      "low=-Infinity, high=Infinity, storage=i8, quantization=" + GRID;

  private static Hardware device(String name) {
    return new Catalog(List.of()).find("device", name);
  }

  private static Hardware npu(String rest) {
    return HardwareFile.parse(
        "{\"tenon_hardware\": 1, \"name\": \"NPU\", " + rest.replace('\'', '"') + "}", "npu.json");
  }

  private static Block block(String text) {
    return IrParser.parseBlock(
        text.replace("WINDOW", WINDOW)
            .replace("INTO_INT8", INTO_INT8)
            .replace("]Q", "] quantized" + GRID));
  }

  /** Places the block, and holds the result to it on the real runtime. */
  private static Placement place(String text, Hardware device, OperatorFilter filter) {
    Block source = block(text);
    Placement placement =
        Placer.place(Program.of(source), List.of(device, device("CPU")), LiteTarget.STOCK, filter);
    Verifier.verify(placement.program());
    Verifier.verify(placement.outlined());
    List<Tensor> inputs = source.parameterTypes().stream().map(new Samples(1, 2)::next).toList();
    List<Tensor> expected = new Evaluator(new State(List.of())).run(source, inputs);
    List<Tensor> actual = LiteRt.run(placement.program(), inputs);
    for (int i = 0; i < expected.size(); i++)
      assertThat(Tolerance.F32.mismatch(actual.get(i), expected.get(i))).isEmpty();
    return placement;
  }

  private static List<String> layout(Placement placement) {
    return placement.partitions().stream()
        .map(each -> each.name() + each.operators().stream().map(Partition.Operator::name).toList())
        .toList();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      f32[256,32,32,3] | add %x, %x | 786432 | 157286.4
      f32[100] | pack data=[%x, %x], axis=0 | 100 | -1
      f32[200] | reshape %x, i32[2][2, 100] | 101 | 40.4
      f32[256,32,32,3] | conv %x, f32[16,3,3,3][1], f32[16][1], WINDOW | 230686720 | 46137344
      f32[3,4] | fully_connected %x, f32[5,4][1], f32[5][1] | 135 | 27
      f32[?,4] | mul %x, %x | 10000 | 10000
      f32[4] | tanh %x | 1000000 | 0
      f32[4] | ceil %x | 1000000 | -1
      i8[100]Q | quantized op=(nn.add %x, %x), INTO_INT8 | 30 | -1
      i8[100]Q | dequantize %x | 0 | 0""")
  void costsOneOperator(String input, String op, double cpu, double gpu) {
    Block block = block("(%x: " + input + ") { %y = nn." + op + " return %y }");
    // A filter keeps the operator as it is.
    OperatorFilter all =
        new OperatorFilter(List.of(Pattern.compile(".*")), List.of(), List.of(), List.of());
    Map<String, Double> costs =
        Placer.place(
                Program.of(block),
                new Catalog(List.of()).devices(List.of("GPU", "NNAPI")),
                LiteTarget.STOCK,
                all)
            .partitions()
            .getFirst()
            .operators()
            .getFirst()
            .costs();
    assertThat(costs.get("CPU")).isCloseTo(cpu, within(1e-6));
    assertThat(costs.getOrDefault("GPU", -1.0)).isCloseTo(gpu, within(1e-6));
    if (!input.contains("?")) assertThat(costs.get("NNAPI")).isCloseTo(cpu / 5, within(1e-6));
  }

  @Test
  void tellsTheArithmeticFromTheOperands() {
    Function<String, Inference> of =
        types -> Inference.of(block("(" + types + ") { return }").parameterTypes());
    assertThat(
            Stream.of(
                    "%a: i8[1]Q, %b: u8[1]Q",
                    "%a: f32[1], %b: i8[1]Q",
                    "%a: i8[1]Q, %b: i32[1]Q",
                    "%a: u8[1]Q",
                    "%a: i16[1]Q",
                    "%a: i8[1]")
                .map(of))
        .containsExactly(
            Inference.UNKNOWN,
            Inference.HYBRID,
            Inference.QUANTIZED_INT8,
            Inference.QUANTIZED_UINT8,
            Inference.FLOAT,
            Inference.FLOAT);
  }

  @Test
  void aTransferCanCostMoreThanItSaves() {
    Placement placement =
        place(
            "(%x: f32[1000]) { %a = nn.cast %x, to=i64  %b = nn.cast %a, to=f32  %y = nn.add %b, %b  return %y }",
            device("GPU"), OperatorFilter.NONE);
    assertThat(layout(placement))
        .containsExactly("func_0_CPU_FLOAT[CAST, CAST]", "func_1_CPU_FLOAT[ADD]");
    assertThat(placement.partitions().getLast().alternatives())
        .extracting(Partition.Alternative::total)
        .containsExactly(20210.0, 1000.0);
    assertThat(placement.partitions().getFirst().reason())
        .isEqualTo("not on GPU: CAST: the result is i64, not f32 or i32");
  }

  @Test
  void crossesOverWhereLittleIsPassed() {

    Hardware npu =
        npu(
            "'operators': [{'names': ['TANH']}, {'names': ['ADD', 'SLICE'], 'cost': 2}], 'transfer': {'per_byte': 1, 'fixed': 0}");

    String text =
        "(%x: f32[1000]) { %a = nn.tanh %x  %b = nn.add %a, %x  %c = nn.slice %b, i32[1][0], i32[1][10]  %y = nn.sin %c  return %y }";
    Placement placement = place(text, npu, OperatorFilter.NONE);
    assertThat(layout(placement))
        .containsExactly("func_0_NPU_FLOAT[TANH, ADD, SLICE]", "func_1_CPU_FLOAT[SIN]");
    assertThat(placement.cost()).isEqualTo(2000 + 20 + 40 + 1_000_000);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      pack data=[%x, %z], axis=1 | RESHAPE, RESHAPE, CONCATENATION
      sub %x, %z | MUL, ADD
      squared_difference %x, %z | MUL, ADD, MUL
      fully_connected %x, f32[2,3][1, 2, 3, 4, 5, 6], f32[2][1, 2] | RESHAPE, CONV_2D, RESHAPE
      slice %x, i32[2][0, 1], i32[2][2, 2] | RESHAPE, SLICE, RESHAPE""")
  void rewritesForADeviceWithFewOperators(String op, String operators) {
    Hardware npu =
        npu(
            "'operators': [{'names': ['RESHAPE', 'CONCATENATION', 'ADD', 'MUL', 'CONV_2D']}, {'names': ['SLICE'], 'rank': [4, 4]}]");
    assertThat(
            layout(
                place(
                    "(%x: f32[2,3], %z: f32[2,3]) { %y = nn." + op + " return %y }",
                    npu,
                    OperatorFilter.NONE)))
        .containsExactly("func_0_NPU_FLOAT[" + operators + "]");
  }

  @Test
  void nnapiPoolsInPlaceOfAMean() {
    assertThat(
            layout(
                place(
                    "(%x: f32[1,3,3,2]) { %y = nn.reduce_mean %x, axes=[1, 2], keepDims=true return %y }",
                    device("NNAPI"), OperatorFilter.NONE)))
        .containsExactly("func_0_NNAPI_FLOAT[AVERAGE_POOL_2D]");
  }

  @Test
  void aQuantizedPartHasAFloatView() {
    Placement placement =
        place(
            "(%x: f32[100]) { %q = nn.quantize %x, storage=i8, quantization="
                + GRID
                + " %s = nn.quantized op=(nn.add %q, %q), INTO_INT8  return %s }",
            device("GPU"),
            OperatorFilter.NONE);
    assertThat(layout(placement))
        .containsExactly(
            "func_0_GPU_FLOAT[QUANTIZE]", "func_1_GPU_FLOAT[DEQUANTIZE, ADD, QUANTIZE]");
    assertThat(placement.rounds()).isTrue();
    // On the CPU 100 bytes move, and in integers 100 elements also change their type.
    assertThat(placement.partitions().getLast().alternatives())
        .extracting(Partition.Alternative::total)
        .containsExactly(20.0, 30.0 + 510 + 200, 100.0 + 510);
  }

  @Test
  void searchesTheRegionsOfALoop() {
    Placement placement =
        place(
            """
        (%x: f32[4]) {
          %t = nn.tanh %x
          %n, %y = nn.while initial=[i64[][0], %x],
            condition=(%i: i64[], %a: f32[4]) { %c = nn.less %i, i64[][3]  return %c },
            body=(%j: i64[], %b: f32[4]) { %k = nn.add %j, i64[][1]  %p = nn.pack data=[%b, %t], axis=0
              %e = nn.reduce_sum %p, axes=[0], keepDims=false  return %k, %e }
          return %y }""",
            device("GPU"), OperatorFilter.NONE);
    assertThat(layout(placement))
        .containsExactly(
            "func_0_GPU_FLOAT[TANH]",
            "func_1_CPU_FLOAT[WHILE]",
            "func_2_CPU_FLOAT[LESS]",
            "func_3_CPU_FLOAT[ADD]",
            "func_4_GPU_FLOAT[RESHAPE, RESHAPE, CONCATENATION, SUM]");
  }

  @Test
  void keepsEffectsInOrder() {
    Program program =
        IrParser.parse(
            """
        tenon.ir 1
        global "v" : f32[2] = f32[2][0]
        signature "s" ["x"] -> ["y"] (%x: f32[2]) {
          %t = nn.tanh %x
          nn.write_variable %t, name="v"
          %r = nn.read_variable name="v", type=f32[2]
          %y = nn.add %r, %t
          return %y }""",
            "state.ir");
    Placement placement =
        Placer.place(
            program, List.of(device("GPU"), device("CPU")), LiteTarget.STOCK, OperatorFilter.NONE);
    assertThat(layout(placement))
        .containsExactly(
            "func_0_GPU_FLOAT[TANH]",
            "func_1_CPU_FLOAT[ASSIGN_VARIABLE, READ_VARIABLE]",
            "func_2_GPU_FLOAT[ADD]");
  }

  @Test
  void filtersKeepOperatorsOnTheCpu() {
    String text =
        "(%x: f32[4]) { %a = nn.tanh %x @ node{path=\"first\"}  %y = nn.sin %a  return %y }";
    Function<OperatorFilter, List<String>> devices =
        filter ->
            place(text, device("GPU"), filter).partitions().stream()
                .map(Partition::device)
                .toList();
    List<Pattern> none = List.of();
    List<Pattern> all = List.of(Pattern.compile("serving.*"));
    assertThat(devices.apply(new OperatorFilter(all, none, none, none))).containsExactly("CPU");
    assertThat(devices.apply(new OperatorFilter(all, all, none, none))).containsExactly("GPU");
    assertThat(devices.apply(new OperatorFilter(none, none, List.of(Pattern.compile("SIN")), none)))
        .containsExactly("GPU", "CPU");
    assertThat(
            devices.apply(new OperatorFilter(none, none, List.of(Pattern.compile("fir.t")), none)))
        .containsExactly("CPU", "GPU");
    assertThat(devices.apply(new OperatorFilter(none, none, none, List.of(Pattern.compile("SIN")))))
        .containsExactly("CPU", "GPU");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      qi8 qi8n qi32 qi8 | accumulate | -127 | 0.25 |
      qi8 qi8 qi32 qi8 | free | -128 | 0.3 |
      qi8 qi8n qi32 qi8 | free | -128 | 0.25 | there is no kernel for qi8 qi8 qi32 qi8
      qi8 qi8 qi32 qi8 | accumulate | 1 | 0.3 | the product of scales
      qi8 qi8 qi32 qi8 | same | 1 | 0.25 | one scale for all""")
  void aQuantizedOperatorNeedsAKernel(
      String slots, String scales, int weight, double biasScale, @Nullable String objection) {
    Hardware npu =
        npu(
            "'operators': [{'names': ['FULLY_CONNECTED'], 'signatures': [{'slots': '%s', 'scales': '%s'}]}]"
                .formatted(slots, scales));
    Block layer =
        block(
            "(%x: i8[1,2]Q) { %y = nn.quantized op=(nn.fully_connected %x, i8[1,2]Q["
                + weight
                + ", 3], i32[1] quantized"
                + GRID.replace("0.5", "" + biasScale)
                + "[4]), INTO_INT8 return %y }");
    Optional<String> found =
        npu.objection(LiteTarget.STOCK.instructions(layer).values().iterator().next());
    if (objection == null) assertThat(found).isEmpty();
    else assertThat(found.orElseThrow()).contains(objection);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
      {'names': ['CONV2D']} | "operators[0].names[0]" has the unknown operator 'CONV2D'
      {'names': ['ADD'], 'cots': 1} | "operators[0]" has the unknown key 'cots'
      {'names': ['ADD'], 'cost': -1} | "operators[0].cost" must be from 0
      {'names': ['ADD'], 'cost': '1'} | "operators[0].cost" must be a number
      {'cost': 1} | "operators[0]" lacks the key "names"
      {'names': ['ADD'], 'rank': [4, 1]} | "operators[0].rank" must be the least
      {'names': ['ADD'], 'types': ['float']} | has the unknown type 'float'
      {'names': ['ADD'], 'options': {'beta': [1]}} | "operators[0].options.beta" is not an option of ADD
      {'names': ['ADD'], 'signatures': [{'slots': 'qi8'}, {'slots': 'qi8'}]} | "operators[0].signatures[1].slots" repeats a signature
      {'names': ['ADD'],} | is not JSON""")
  void aBadHardwareFileNamesTheKeyAndLine(String row, String message) {
    assertThatThrownBy(() -> npu("'operators': [\n\n" + row + "]"))
        .isInstanceOf(Refusal.class)
        .hasMessageContainingAll(message, "npu.json:3");
  }

  @Test
  void aHardwareFileOfALaterVersionIsRefused() {
    assertThatThrownBy(() -> HardwareFile.parse("{\"tenon_hardware\": 2, \"new\": 1}", "npu.json"))
        .hasMessageContaining("reads version 1");
  }
}
