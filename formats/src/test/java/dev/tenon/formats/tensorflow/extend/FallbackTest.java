package dev.tenon.formats.tensorflow.extend;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.flatbuffers.ArrayReadWriteBuf;
import com.google.flatbuffers.FlexBuffers;
import com.google.protobuf.TextFormat;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Program;
import dev.tenon.formats.io.Extensions;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tensorflow.Graphs;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.write.LiteWriter;
import dev.tenon.formats.tflite.write.RuntimeNeeds;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.tensorflow.proto.MetaGraphDef;
import org.tensorflow.proto.NodeDef;

/** Flex ops and custom operators. */
final class FallbackTest {
  private static List<Operator> written(Program program) {
    return LiteWriter.write(program, WriteOptions.DEFAULT).subgraphs().getFirst().operators();
  }

  private static Program read(String graph, Extensions.Flex mode) {
    return Graphs.read(
        Graphs.parse(
            "x: f32[1,2]\nlayer = MatMul x f32[2,2][1,2,3,4]\n" + graph.replace(" / ", "\n")),
        Graphs.outputs("y").with(new Extensions(List.of(), mode, false)));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      NEEDED         | r = Relu layer / y = Softmax r                         |
      DEFAULT        | r = Relu layer / y = Softmax r                         | FlexSoftmax
      LEGACY_INTEGER | r = Relu layer / y = Softmax r                         |
      LEGACY_INTEGER | y = Tanh layer                                         | FlexTanh
      NEEDED         | wide = Cast x DstT=f64 / y = Sin wide                  | FlexSin
      DEFAULT        | a = Maximum layer f32[][-1] / y = Minimum a f32[][1]   |
      DEFAULT        | a = Minimum layer f32[][1] / y = Maximum a f32[][-1]   |
      DEFAULT        | a = Minimum layer f32[][2] / y = Maximum a f32[][-1]   | FlexMinimum FlexMaximum
      DEFAULT        | y = AddV2 layer f32[2][1,2]                            |
      DEFAULT        | y = Sub layer f32[2][1,2]                              |
      DEFAULT        | y = AddV2 layer f32[1,2][1,2]                          | FlexAddV2
      DEFAULT        | y = AddV2 x f32[2][1,2]                                | FlexAddV2
      DEFAULT        | y = Identity layer                                     |
      """)
  void keepsWhatTheModeAllows(Extensions.Flex mode, String graph, @Nullable String flex) {
    String names =
        written(read(graph, mode)).stream()
            .map(Operator::customName)
            .filter(name -> !name.isEmpty())
            .collect(joining(" "));
    assertThat(names).isEqualTo(flex == null ? "" : flex);
  }

  private static FlexBuffers.Reference options(Operator operator) {
    byte[] bytes = operator.customOptions().bytes().toArray(JAVA_BYTE);
    return FlexBuffers.getRoot(new ArrayReadWriteBuf(bytes, bytes.length));
  }

  @Test
  void aFlexOpCarriesItsNodeAndIsReported() {
    Program program = read("y = LeakyRelu layer alpha=-0.3 _class=1", Extensions.Flex.DEFAULT);
    Operator operator = written(program).getLast();
    NodeDef node =
        NodeDef.newBuilder()
            .setName("y")
            .setOp("LeakyRelu")
            .addInput("")
            .putAttr("alpha", Graphs.attribute("-0.3"))
            .build();
    assertThat(options(operator).asVector().size()).isEqualTo(2);
    assertThat(options(operator).asVector().get(0).asString()).isEqualTo("LeakyRelu");
    assertThat(operator.customOptions().bytes().toArray(JAVA_BYTE))
        .containsSequence(node.toByteArray());
    assertThat(RuntimeNeeds.of(program))
        .singleElement()
        .asString()
        .contains("FlexLeakyRelu", "in node y", "Flex delegate");
  }

  @Test
  void anUnknownOpTakesItsTypesFromTheSavedModel(@TempDir Path folder) throws IOException {
    MetaGraphDef.Builder meta =
        Graphs.signature(
            Graphs.serving(
                "x: f32[?]\ny = Odd x T=f32 sizes=(1;2) mode=\"a\" _output_shapes=(<?,3>;<>)"),
            "f",
            "x",
            "y");
    TextFormat.merge(
        "op { name: 'Odd' input_arg { name: 'x' type_attr: 'T' } output_arg { name: 'y' type_attr: 'T' } output_arg { name: 'n' type: DT_INT64 } attr { name: 'rate' default_value { f: 0.5 } } }",
        meta.getMetaInfoDefBuilder().getStrippedOpListBuilder());
    Program custom =
        Graphs.save(
            meta,
            folder,
            ReadOptions.WHOLE.with(new Extensions(List.of(), Extensions.Flex.OFF, true)));
    assertThat(custom.bodies().getFirst().operations().getFirst().resultTypes())
        .hasToString("[f32[?,3], i64[]]");
    assertThat(options(written(custom).getFirst()))
        .hasToString("{ \"T\" : 0, \"mode\" : \"a\", \"rate\" : 0.5, \"sizes\" : [ 1, 2 ] }");
    Program flex =
        Graphs.save(
            meta,
            folder,
            ReadOptions.WHOLE.with(new Extensions(List.of(), Extensions.Flex.NEEDED, false)));
    assertThat(written(flex)).extracting(Operator::name).containsExactly("FlexOdd");
  }

  @Test
  void inAGraphDefItNeedsADeclaration(@TempDir Path folder) throws IOException {
    assertThatThrownBy(() -> read("y = Odd x", Extensions.Flex.NEEDED))
        .hasMessageContainingAll(
            "does not say what types Odd gives", Setting.COMPOSITES.toString());
    Path file =
        Files.writeString(
            folder.resolve("ops.txt"), "tenon.composites 1 op Odd(x: T) -> (y: bool[?, 3])");
    Program program =
        Graphs.read(
            Graphs.parse("x: f32[]\ny = Odd x"),
            Graphs.outputs("y").with(new Extensions(List.of(file), Extensions.Flex.OFF, true)));
    assertThat(program.bodies().getFirst().resultTypes()).hasToString("[bool[?,3]]");
  }
}
