package dev.tenon.formats.tensorflow;

import static dev.tenon.formats.tensorflow.Graphs.run;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.TextFormat;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.ReadOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.tensorflow.proto.GraphDef;

@SuppressWarnings("NullAway.Init") // JUnit sets the folder.
final class GraphDefReaderTest {
  private static final GraphDef GRAPH =
      Graphs.parse(
          "x: f32[?,2]\nunused: f32[]\nhidden = Neg x T=f32\npair = Split i32[][1] hidden num_split=2\ny = Sub pair pair:1");

  @TempDir Path folder;

  private Program read(String name, byte[] content) throws IOException {
    return ModelFile.find(Files.write(folder.resolve(name), content)).read(ReadOptions.WHOLE);
  }

  @Test
  void readsBothEncodingsAndFindsTheEnds() throws IOException {
    for (Program program :
        List.of(
            read("m.pb", GRAPH.toByteArray()),
            read("m.pbtxt", TextFormat.printer().printToString(GRAPH).getBytes(UTF_8)))) {
      assertThat(program.signatures().getFirst())
          .extracting(Signature::inputs, Signature::outputs)
          .containsExactly(List.of("x"), List.of("y"));
      run(program).gives("f32[1,2][1, 5]", "f32[1,1][4]");
    }
  }

  @Test
  void aFailedSideEffectHidesNoOtherProblem() {
    GraphDef graph =
        Graphs.parse("x: f32[2]\nscript = PyFunc x\nodd = Svd x\ny = Identity odd ^script");
    assertThatThrownBy(() -> Graphs.read(graph, Graphs.outputs("y")))
        .hasMessageContainingAll("Python function", "Svd is not supported");
  }

  @Test
  void cutsAtAnyTensor() {
    Function<Map<String, Shape>, ReadOptions> cut =
        shapes ->
            new ReadOptions(
                List.of(), false, List.of("hidden:0"), List.of("pair:1"), shapes, Map.of());
    run(Graphs.read(GRAPH, cut.apply(Map.of("hidden", Shape.of(1, 2)))))
        .gives("f32[1,2][1, 5]", "f32[1,1][5]");
    assertThatThrownBy(() -> Graphs.read(GRAPH, cut.apply(Map.of())))
        .hasMessageContainingAll(
            "rank of the input 'hidden'", Setting.INPUT_SHAPE.to("hidden=SIZE,SIZE,..."));
    assertThatThrownBy(() -> Graphs.read(GRAPH, Graphs.outputs("z")))
        .hasMessageContainingAll("no tensor 'z'", "ends at [y]");
    assertThatThrownBy(() -> Graphs.read(GRAPH, Graphs.outputs("pair:2")))
        .hasMessageContaining("the output pair:2 is not available");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      dtype: DT_FLOAT float_val: [1, 2]          | f32[3][1, 2, 2]
      dtype: DT_INT64                            | i64[3][0, 0, 0]
      dtype: DT_HALF half_val: 15360             | f16[3][1, 1, 1]
      dtype: DT_BOOL bool_val: [true, false]     | bool[3][true, false, false]
      dtype: DT_UINT8 tensor_content: "\\001\\002\\377" | u8[3][1, 2, 255]
      dtype: DT_COMPLEX64 scomplex_val: [1, 2]   | c64[3][(1, 2)]
      """)
  void readsEachFormOfConstant(String fields, String expected) throws IOException {
    String text =
        "node { name: 'c' op: 'Const' attr { key: 'value' value { tensor { tensor_shape { dim { size: 3 } } %s } } } } node { name: 'y' op: 'Identity' input: 'c' }";
    run(read("m.pbtxt", text.formatted(fields).getBytes(UTF_8))).gives("", expected);
  }

  @Test
  void refusesBadFiles() {
    byte[] whole = GRAPH.toByteArray();
    assertThatThrownBy(() -> read("cut.pb", Arrays.copyOf(whole, whole.length - 1)))
        .hasMessageContainingAll("cut.pb", "cut short");
    assertThatThrownBy(() -> read("empty.pb", new byte[0])).hasMessageContaining("is empty");
    assertThatThrownBy(() -> read("bad.pbtxt", "node {\n name 5 }".getBytes(UTF_8)))
        .hasMessageContaining("see line 2");
    assertThatThrownBy(() -> read("lost.pb", Graphs.parse("y = Neg x").toByteArray()))
        .hasMessageContaining("'x' is used but not defined");
    assertThatThrownBy(
            () -> read("call.pb", Graphs.parse("y = PartitionedCall f=@g").toByteArray()))
        .hasMessageContaining("g is called but not saved");
  }

  @Test
  void readsAVeryDeepGraph() {
    String chain =
        IntStream.range(1, 20_000)
            .mapToObj(i -> "n" + i + " = Identity n" + (i - 1) + "\n")
            .collect(joining("", "n0: i32[]\n", ""));
    run(Graphs.read(chain, "n19999")).gives("i32[][4]", "i32[][4]");
  }
}
