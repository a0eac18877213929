package dev.tenon.driver;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.build.Builder;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Tables.Lookup;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.text.IrParser;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import dev.tenon.formats.tflite.write.LiteWriter;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Branches, loops, variables and tables, written to .tflite and run on the real LiteRT. */
final class FlowOnLiteRtTest {
  private static List<Tensor> tensors(String literals) {
    return IrParser.parseBlock("() { return " + literals + " }").results().stream()
        .map(Value::tensor)
        .toList();
  }

  private static List<String> describe(List<Tensor> tensors) {
    return tensors.stream()
        .map(
            each ->
                each.type()
                    + LongStream.range(0, each.count()).mapToObj(each::format).toList().toString())
        .toList();
  }

  private static void check(Program program, String inputs, String expected) {
    assertThat(
            describe(
                new Evaluator(new State(program.globals()))
                    .run(program.bodies().getFirst(), tensors(inputs))))
        .isEqualTo(describe(tensors(expected)));
    assertThat(describe(LiteRt.run(program, tensors(inputs))))
        .isEqualTo(describe(tensors(expected)));
  }

  private static Program block(String text) {
    return Program.of(IrParser.parseBlock(text));
  }

  @Test
  void capturedValuesBecomeOperandsAndConstantsDoNot() {
    Program program =
        block(
            """
            (%i: i32[], %n: i32[], %step: i32[]) {
              %r = nn.while initial=[%i], condition=(%a: i32[]) { %p = nn.less %a, %n return %p },
                body=(%b: i32[]) { %c = nn.add %b, %step %d = nn.mul %c, i32[][2] return %d }
              return %r }""");
    List<Subgraph> graphs = LiteWriter.write(program, WriteOptions.DEFAULT).subgraphs();
    assertThat(graphs).extracting(graph -> graph.inputs().size()).containsExactly(3, 3, 3);
    assertThat(graphs.getLast().outputs())
        .endsWith(graphs.getLast().inputs().get(1), graphs.getLast().inputs().get(2));
    check(program, "i32[][0], i32[][10], i32[][1]", "i32[][14]");
  }

  @Test
  void aLoopMaySwapRepeatAndReplaceItsValues() {
    check(
        block(
            """
            (%x: f32[?], %y: f32[?]) {
              %a, %b, %c, %d, %e = nn.while initial=[i32[][0], %x, %y, %x, i32[][0]],
                condition=(%i: i32[], %p: f32[?], %q: f32[?], %r: f32[?], %s: i32[]) { %go = nn.less %i, i32[][3] return %go },
                body=(%j: i32[], %t: f32[?], %u: f32[?], %v: f32[?], %w: i32[]) { %n = nn.add %j, i32[][1] return %n, %u, %t, %u, i32[][7] }
              return %b, %c, %d, %e }"""),
        "f32[1][1], f32[1][2]",
        "f32[1][2], f32[1][1], f32[1][2], i32[][7]");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {"0 | i32[0][]", "1 | i32[1][0]", "3 | i32[3][0, 1, 2]"})
  void aLoopMayGrowFromNothingByOneRow(int steps, String expected) {
    check(
        block(
            """
            (%n: i32[]) {
              %a, %b = nn.while initial=[i32[][0], i32[0][]], condition=(%i: i32[], %p: i32[?]) { %go = nn.less %i, %n return %go },
                body=(%j: i32[], %q: i32[?]) {
                  %m = nn.add %j, i32[][1] %row = nn.reshape %j, i32[1][1] %r = nn.concat data=[%q, %row], axis=0 return %m, %r }
              return %b }"""),
        "i32[][" + steps + "]",
        expected);
  }

  @Test
  void aBranchMayBeInvalidForTheShapesThatAvoidIt() {
    Program program =
        block(
            """
            (%x: f32[?]) {
              %s = nn.shape_of %x, indexType=i32 %n = nn.squeeze %s, axes=[0] %p = nn.equal %n, i32[][3]
              %y = nn.if %p, then=() { %z = nn.add %x, f32[3][1, 2, 3] return %z }, otherwise=() { return %x }
              return %y }""");
    check(program, "f32[2][5, 6]", "f32[2][5, 6]");
    check(program, "f32[3][1, 1, 1]", "f32[3][2, 3, 4]");
  }

  @ParameterizedTest
  @CsvSource({"0, 10", "1, 11", "2, -2", "-1, 1"})
  void aCaseBecomesBranches(int index, int expected) {
    String text =
        "(%k: i32[]) { %y = nn.case %k, branches=[() { return i32[][10] }, () { return i32[][11] }, () { %n = nn.neg %k return %n }] return %y }";
    check(block(text), "i32[][" + index + "]", "i32[][" + expected + "]");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      string[3]["a","b","a"] | i64[3][1,2,3]      | i64[][-1]     | string[2] | ["a","?"] | i64[2][3, -1]
      string[2]["a","b"]     | f32[2][1,2]        | f32[][0.5]    | string[2] | ["b","?"] | f32[2][2, 0.5]
      i64[2][7,0]            | string[2]["a","b"] | string[]["?"] | i64[1,2]  | [0,1]     | string[1,2]["b", "?"]
      i32[3][7,3,7]          | i32[3][1,2,3]      | i32[][9]      | i32[3]    | [0,3,7]   | i32[3][9, 2, 3]
      """)
  void looksUpAnyKindOfTable(
      String keys, String values, String otherwise, String type, String queries, String expected) {
    check(
        block(
            "(%q: "
                + type
                + ") { %y = nn.lookup "
                + keys
                + ", "
                + values
                + ", %q, "
                + otherwise
                + " return %y }"),
        type + queries,
        expected);
  }

  @Test
  void searchesALargeTable() {
    Builder b = new Builder();
    Value keys =
        Value.of(Tensor.ofLongs(TensorType.of(DType.I64, 100), i -> i * 37 % 101 * 2 - 50));
    Value values = Value.of(Tensor.ofLongs(TensorType.of(DType.I32, 100), i -> i));
    Tensor queries = Tensor.ofLongs(TensorType.of(DType.I64, 220), i -> i - 60);
    Program program =
        Program.of(
            b.finish(
                List.of(
                    b.emit(new Lookup(keys, values, b.parameter(queries.type()), b.index(-1))))));
    assertThat(describe(LiteRt.run(program, List.of(queries))))
        .isEqualTo(
            describe(
                new Evaluator(new State(List.of()))
                    .run(program.bodies().getFirst(), List.of(queries))));
  }

  @Test
  void signaturesShareVariablesThatAreInitializedOnce() {
    String text =
        """
        tenon.ir 1
        global "log" : i64[?] = i64[1][5]
        signature "get" [] -> ["y"] () { %v = nn.read_variable name="log", type=i64[?] return %v }
        signature "put" ["x"] -> ["y"] (%x: string[1]) {
          %v = nn.read_variable name="log", type=i64[?]
          %id = nn.lookup string[1]["a"], i64[1][8], %x, i64[][-1]
          %w = nn.concat data=[%v, %id], axis=0
          nn.write_variable %w, name="log"
          return %id }
        """;
    try (LiteRt runtime =
        new LiteRt(LiteRt.bytes(IrParser.parse(text, "test")), LiteRt.Resolver.STOCK)) {
      runtime.call("put", tensors("string[1][\"a\"]"));
      assertThat(describe(runtime.call("get", List.of()))).containsExactly("i64[2][5, 8]");
      runtime.call("put", tensors("string[1][\"b\"]"));
      assertThat(describe(runtime.call("get", List.of()))).containsExactly("i64[3][5, 8, -1]");
    }
  }

  @Test
  void siluOfAMaskedLogitIsZero() {
    check(
        block("(%x: f32[3]) { %s = nn.sigmoid %x %y = nn.mul %x, %s %z = nn.abs %y return %z }"),
        "f32[3][-1e30, 0, 1e30]",
        "f32[3][0, 0, 1e30]");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
    %m = nn.select %p, %x, f32[][-1e30] %y = nn.sigmoid %m      | true
    %s = nn.sigmoid %x %y = nn.mul %s, %x                       | true
    %m = nn.select %p, %x, f32[][-1e9] %y = nn.sigmoid %m       | false
    %t = nn.tanh %x %s = nn.sigmoid %t %y = nn.mul %t, %s       | false
    """)
  void clampsOnlyTheSigmoidsThatAMaskMayReach(String body, boolean clamped) {
    Program program = block("(%x: f32[3], %p: bool[3]) { " + body + " return %y }");
    assertThat(
            LiteWriter.write(program, WriteOptions.DEFAULT)
                .subgraphs()
                .getFirst()
                .operators()
                .stream()
                .anyMatch(operator -> operator.builtin() == Builtin.MINIMUM))
        .isEqualTo(clamped);
  }

  @Test
  void transposesAScalarByARunTimePermutation() {
    check(
        block("(%x: i64[], %p: i32[0]) { %y = nn.dynamic_transpose %x, %p return %y }"),
        "i64[][-7], i32[0][]",
        "i64[][-7]");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {"i32[1][4] | i32[][4], i32[][4]", "i32[6][1, 2, 3, 4, 9, 5] | i32[][24], i32[][9]"})
  void reducesAnOpenLengthWithAnyFunction(String input, String expected) {
    check(
        block(
            """
      (%x: i32[?]) {
        %s, %m = stablehlo.reduce inputs=[%x, %x], initial=[i32[][0], i32[][-9]], dimensions=[0],
          body=(%a: i32[], %b: i32[], %c: i32[], %d: i32[]) { %e = nn.add %a, %c %f = nn.maximum %b, %d return %e, %f }
        return %s, %m }"""),
        input,
        expected);
  }

  @Test
  void sortsAnOpenLengthWithAnyComparator() {
    check(
        block(
            """
      (%x: i32[?]) {
        %y = stablehlo.sort inputs=[%x], dimension=0,
          comparator=(%a: i32[], %b: i32[]) { %c = nn.abs %a %d = nn.abs %b %p = nn.less %c, %d return %p }
        return %y }"""),
        "i32[4][-3, 2, -2, 1]",
        "i32[4][1, 2, -2, -3]");
  }
}
