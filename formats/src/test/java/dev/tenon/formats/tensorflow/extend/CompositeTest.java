package dev.tenon.formats.tensorflow.extend;

import static dev.tenon.formats.tensorflow.Graphs.run;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.core.ir.Program;
import dev.tenon.formats.io.Extensions;
import dev.tenon.formats.tensorflow.Graphs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@SuppressWarnings("NullAway.Init") // JUnit sets the folder.
final class CompositeTest {
  private static final String LIBRARY =
      """
      op Same(x: T) -> (y: T) { y = x }
      op Twice(x: T) -> (y: T) { y = AddV2(x, x) }
      op Nested(x: T) -> (y: T) { y = Twice(Twice(Same(x))) }
      op Scale[by = 2.0](x: T) -> (y: T) { y = Mul(x, by) }
      op Narrow[out_type](x: f32) -> (y: out_type) { y = Cast[DstT = out_type](x) }
      op Total(first: T, rest: N * T) -> (y: T) {
        y = first
        for each in rest { y = AddV2(y, each) }
      }
      op Halves[count = 2](x: T) -> (sum: T, parts: count * T) {
        parts = Split[num_split = count](0, x)
        sum = AddN(parts[:1], parts[-1])
      }
      op Ends(x: T) -> (y: T) {
        values, indices = TopKV2(x, 1)
        y = Reshape(ConcatV2([values, T(indices)], 0), [-1, 1])
      }
      op ActivationRange[act, scale, zero]() -> (low: i32, high: i32) {
        low = zero
        if act == "RELU6" { high = AddV2(zero, i32(Round(RealDiv(6.0, scale)))) }
        else if act == "RELU" { high = 127 }
      }
      op Forever(x: T) -> (y: T) { y = Forever(x) }
      op Wrong(x: T) -> (y: T) { y = Shape(x) }
      op Pair(a: T, b: T) -> (y: T) { y = a }
      """;

  @TempDir Path folder;

  private Program read(String file, String graph, String outputs) throws IOException {
    Extensions extensions =
        new Extensions(
            List.of(Files.writeString(folder.resolve("ops.txt"), file)),
            Extensions.Flex.OFF,
            false);
    return Graphs.read(Graphs.parse(graph), Graphs.outputs(outputs).with(extensions));
  }

  private Program call(String node, String outputs) throws IOException {
    return read("tenon.composites 1\n" + LIBRARY, "x: f32[2]\ny = " + node, "x " + outputs);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      Same x                                       | y         | f32[2][1, 3]
      Twice x T=f32 _output_shapes=(<2>)           | y         | f32[2][2, 6]
      Nested x _tpu_replicate="g"                  | y         | f32[2][4, 12]
      Scale x                                      | y         | f32[2][2, 6]
      Scale f64[][4] by=0.5                        | y         | f64[][2]
      Narrow f64[][2.5] out_type=i32               | y         | i32[][2]
      Total x x i32[][10]                          | y         | f32[2][12, 16]
      Halves x                                     | y y:1 y:2 | f32[1][4], f32[1][1], f32[1][3]
      Ends x                                       | y         | f32[2,1][3, 1]
      ActivationRange act="RELU6" scale=0.1 zero=42 | y y:1    | i32[][42], i32[][102]
      """)
  void expandsAnOp(String node, String outputs, String expected) throws IOException {
    run(call(node, outputs)).gives("f32[2][1, 3]", "f32[2][1, 3], " + expected);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
      Twice x other=1                              | the attribute 'other', which its definition does not declare
      Twice x x                                    | takes 1 inputs, not 2
      Twice x _output_shapes=(<3>)                 | not the shape [3]
      Narrow x                                     | 'out_type' has no value
      ActivationRange act="TANH" scale=0.1 zero=42 | 'high' has no value
      Forever x                                    | uses itself without end
      Wrong x                                      | gives [i32[1]] for 'y', not [f32]
      Pair x i32[][1]                              | the input 'b' of Pair is i32[], but T is f32
      """)
  void refusesANodeThatDoesNotFit(String node, String message) {
    assertThatThrownBy(() -> call(node, "y")).hasMessageContainingAll(message, "in node y");
  }

  @Test
  void functionsFindAListResultByName() throws IOException {
    run(read(
            "tenon.composites 1\n" + LIBRARY,
            "def f x -> h:parts:1\nh = Halves x\nend\nx: f32[2]\ny = f x",
            "y"))
        .gives("f32[2][1, 3]", "f32[1][3]");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
      2 | op A() -> ()                    | version 2
      1 | op A(x: T) -> (y: U) { y = x }  | 'U' in the result 'y' is neither an attribute nor bound
      1 | op A(x: T) -> (y: T) { y = z }  | 'z' is not defined
      1 | op A(x: T) -> (y: T) { y = x    | but found the end
      1 | op A[k = 1.2.3]() -> ()         | a literal is malformed
      """)
  void namesTheLineOfAFault(int version, String text, String message) {
    assertThatThrownBy(() -> read("\ntenon.composites " + version + " " + text, "x: f32[]", "x"))
        .hasMessageContainingAll(message, "ops.txt:2");
  }

  @Test
  void theManualsExampleWorks() throws IOException {
    Path manual =
        Stream.of("docs", "../docs")
            .map(docs -> Path.of(docs, "reference/composites.md"))
            .filter(Files::exists)
            .findFirst()
            .orElseThrow();
    String example = Files.readString(manual).split("```(text)?\n", -1)[1];
    run(read(example, "a: f32[2]\nb: f32[2]\ny = FusedMean a b activation=\"relu\"", "y"))
        .gives("f32[2][1, -4], f32[2][3, 2]", "f32[2][2, 0]");
  }
}
