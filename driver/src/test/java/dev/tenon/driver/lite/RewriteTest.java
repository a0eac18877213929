package dev.tenon.driver.lite;

import static dev.tenon.driver.lite.Graph.f32;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.flatbuffers.ArrayReadWriteBuf;
import com.google.flatbuffers.FlexBuffers;
import dev.tenon.compiler.Passes;
import dev.tenon.core.device.Release;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.LiteRt;
import dev.tenon.driver.convert.Conversion;
import dev.tenon.driver.convert.ConvertOptions;
import dev.tenon.driver.verify.Verdict;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.FlexWriter;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Ranges;
import dev.tenon.formats.tflite.schema.LiteModel.Role;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import dev.tenon.formats.tflite.schema.Options;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A converted .tflite keeps the parts that only a delegate or a driver understands. */
final class RewriteTest {
  private static final int PAGE = 4096;
  private static final ReadOptions RESIZED =
      new ReadOptions(
          List.of(), false, List.of(), List.of(), Map.of("t0", Shape.of(5, 3)), Map.of());

  @TempDir Path folder;

  private Conversion.Report convert(byte[] source, ReadOptions read, WriteOptions write)
      throws IOException {
    return Conversion.convert(
        Files.write(folder.resolve("a.tflite"), source),
        folder.resolve("b.tflite"),
        new ConvertOptions(read, write, Passes.standard(), true, Map.of(), null, null, null));
  }

  private byte[] rewritten(byte[] source) throws IOException {
    convert(source, ReadOptions.WHOLE, WriteOptions.DEFAULT);
    return Files.readAllBytes(folder.resolve("b.tflite"));
  }

  private LiteModel written() {
    return ModelFile.find(folder.resolve("b.tflite")).lite();
  }

  private static List<String> names(Subgraph graph) {
    return graph.operators().stream().map(Operator::name).toList();
  }

  private static byte[] noise(int length) {
    byte[] bytes = new byte[length];
    new Random(length).nextBytes(bytes);
    return bytes;
  }

  private static byte[] withBytesAt(byte[] file, int offset, byte[] more) {
    byte[] longer = Arrays.copyOf(file, offset + more.length);
    System.arraycopy(more, 0, longer, offset, more.length);
    return longer;
  }

  /** The writer refuses a DISPATCH_OP with no bytecode, so it gets its name afterwards. */
  private static byte[] compiled() {
    Graph g = new Graph();
    int x = g.op(Builtin.ADD, f32(2, 3), g.input(f32(2, 3)), g.constant(Tensor.zeros(f32(3))));
    for (List<Integer> part : List.of(List.of(3, 5000), List.of(5, 700), List.of(3, 5000))) {
      Tensor options =
          new FlexWriter()
              .integer("bytecode_size", part.getLast())
              .integer("bytecode_offset", (long) part.getFirst() * PAGE)
              .string("name", "partition" + x)
              .asMap();
      x = g.custom("DISPATCH_0P", options, List.of(x), f32(2, 3)).getFirst();
    }
    byte[] file =
        new String(LiteRt.bytes(g.model(x)), StandardCharsets.ISO_8859_1)
            .replace("DISPATCH_0P", "DISPATCH_OP")
            .getBytes(StandardCharsets.ISO_8859_1);
    return withBytesAt(withBytesAt(file, 3 * PAGE, noise(5000)), 5 * PAGE, noise(700));
  }

  @Test
  void eachDispatchOpStillFindsItsBytecode() throws IOException {
    byte[] file = rewritten(compiled());
    List<Operator> operators = written().subgraphs().getFirst().operators();
    assertThat(operators).extracting(Operator::name).containsOnly("DISPATCH_OP").hasSize(3);
    for (Operator operator : operators) {
      byte[] bytes = operator.customOptions().bytes().toArray(JAVA_BYTE);
      FlexBuffers.Map options =
          FlexBuffers.getRoot(new ArrayReadWriteBuf(bytes, bytes.length)).asMap();
      int offset = options.get("bytecode_offset").asInt();
      int size = options.get("bytecode_size").asInt();
      assertThat(offset % PAGE).isZero();
      assertThat(Arrays.copyOfRange(file, offset, offset + size)).isEqualTo(noise(size));
    }
    assertThat(file).as("the shared bytecode is there once").hasSize(3 * PAGE + 700);
  }

  @Test
  void compiledCodeCannotBeResized() {
    assertThatThrownBy(() -> convert(compiled(), RESIZED, WriteOptions.DEFAULT))
        .hasMessageContaining("compiled for fixed sizes");
  }

  private static Subgraph negation() {
    Graph g = new Graph();
    return g.finish(g.op(Builtin.NEG, f32(2, 3), g.input(f32(2, 3))));
  }

  @Test
  void dataOnTheEndStaysThere() throws IOException {
    byte[] plain = LiteRt.bytes(Graph.model(negation()));
    assertThat(rewritten(withBytesAt(plain, plain.length, noise(300)))).endsWith(noise(300));
  }

  @Test
  void whatWouldBeLostIsCopiedOrRefused() throws IOException {
    Graph g = new Graph();
    byte[] custom =
        LiteRt.bytes(
            g.model(
                g.custom("Npu", Operator.NO_BYTES, List.of(g.input(f32(2, 3))), f32(2, 3))
                    .getFirst()));
    for (byte[] source :
        List.of(
            withBytesAt(custom, PAGE, noise(300)),
            LiteRt.bytes(Graph.model(negation(), negation())))) {
      assertThat(rewritten(source)).isEqualTo(source);
      assertThatThrownBy(() -> convert(source, RESIZED, WriteOptions.DEFAULT))
          .hasMessageContaining("a rewrite would lose");
    }
  }

  @Test
  void anInputKeepsItsCalibratedRange() throws IOException {
    Ranges ranges = new Ranges(List.of(-1.0), List.of(2.0), List.of(0.5), List.of(7L));
    Graph g = new Graph();
    int x = g.input(g.add(new Slot("x", f32(3), Role.PLAIN, null).with(ranges)));
    rewritten(LiteRt.bytes(g.model(g.op(Builtin.NEG, f32(3), x))));
    Subgraph graph = written().subgraphs().getFirst();
    assertThat(graph.tensors().get(graph.inputs().getFirst()).ranges()).isEqualTo(ranges);
  }

  private static Options composite(String name, int subgraph) {
    return Options.of(Builtin.STABLEHLO_COMPOSITE)
        .with("name", name)
        .with("attributes", List.of(0L, 200L, 36L, 1L))
        .with("version", 2)
        .with("subgraph", subgraph);
  }

  /** One composite holds another, and gets its axes as an input. */
  private static LiteModel nested() {
    Graph main = new Graph();
    int y =
        main.op(
            composite("odml.outer", 1),
            f32(2, 3),
            main.input(f32(2, 3)),
            main.random(3),
            main.integers(1));
    Graph outer = new Graph();
    int x = outer.input(f32(2, 3));
    int scaled = outer.op(Builtin.MUL, f32(2, 3), x, outer.input(f32(3)));
    int mean =
        outer.op(
            Options.of(Builtin.MEAN).with("keep_dims", true),
            f32(2, 1),
            outer.op(composite("vendor.inner", 2), f32(2, 3), scaled),
            outer.input(TensorType.of(DType.I32, 1)));
    return Graph.model(
        main.finish(y), outer.finish(outer.op(Builtin.ADD, f32(2, 3), x, mean)), negation());
  }

  @Test
  void compositesKeepTheirNamesAttributesAndDecompositions() throws IOException {
    Conversion.Report report =
        convert(LiteRt.bytes(nested()), ReadOptions.WHOLE, WriteOptions.DEFAULT);
    assertThat(report.verdict()).isInstanceOf(Verdict.Agrees.class);
    List<Subgraph> graphs = written().subgraphs();
    Operator outer = graphs.getFirst().operators().getFirst();
    assertThat(outer.options()).isEqualTo(composite("odml.outer", 1));
    assertThat(outer.inputs()).hasSize(3);
    assertThat(names(graphs.get(1))).containsExactly("MUL", "STABLEHLO_COMPOSITE", "MEAN", "ADD");
    assertThat(graphs.get(1).operators().get(1).options()).isEqualTo(composite("vendor.inner", 2));
    assertThat(names(graphs.get(2))).containsExactly("NEG");
    Models.assertAgreesWithLiteRt(nested());
  }

  @Test
  void aDecompositionFollowsAResize() throws IOException {
    convert(LiteRt.bytes(nested()), RESIZED, WriteOptions.DEFAULT);
    assertThat(written().subgraphs())
        .hasSize(3)
        .allMatch(graph -> graph.tensors().getFirst().type().equals(f32(5, 3)));
  }

  @Test
  void aRuntimeWithoutCompositesGetsTheirDecompositionsAndAWarning() throws IOException {
    WriteOptions old =
        new WriteOptions(null, Release.parse("2.14"), null, WriteOptions.Quantized.AS_FOUND);
    assertThat(convert(LiteRt.bytes(nested()), ReadOptions.WHOLE, old).warnings())
        .anyMatch(warning -> warning.contains("odml.outer"));
    assertThat(written().subgraphs()).hasSize(1);
  }
}
