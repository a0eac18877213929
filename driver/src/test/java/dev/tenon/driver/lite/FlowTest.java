package dev.tenon.driver.lite;

import static dev.tenon.driver.lite.Graph.f32;
import static dev.tenon.formats.tflite.schema.Builtin.ADD;
import static dev.tenon.formats.tflite.schema.Builtin.ASSIGN_VARIABLE;
import static dev.tenon.formats.tflite.schema.Builtin.CALL;
import static dev.tenon.formats.tflite.schema.Builtin.CALL_ONCE;
import static dev.tenon.formats.tflite.schema.Builtin.CONCATENATION;
import static dev.tenon.formats.tflite.schema.Builtin.HASHTABLE;
import static dev.tenon.formats.tflite.schema.Builtin.HASHTABLE_FIND;
import static dev.tenon.formats.tflite.schema.Builtin.HASHTABLE_IMPORT;
import static dev.tenon.formats.tflite.schema.Builtin.HASHTABLE_SIZE;
import static dev.tenon.formats.tflite.schema.Builtin.IF;
import static dev.tenon.formats.tflite.schema.Builtin.LESS;
import static dev.tenon.formats.tflite.schema.Builtin.MUL;
import static dev.tenon.formats.tflite.schema.Builtin.READ_VARIABLE;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_ADD;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_COMPOSITE;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_MAXIMUM;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_REDUCE_WINDOW;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_SCATTER;
import static dev.tenon.formats.tflite.schema.Builtin.VAR_HANDLE;
import static dev.tenon.formats.tflite.schema.Builtin.WHILE;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Buffers;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Role;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import dev.tenon.formats.tflite.schema.Options;
import java.util.List;
import java.util.function.Function;
import org.junit.jupiter.api.Test;

/** The operators that need subgraphs or each other, held to the real LiteRT. */
final class FlowTest {
  private static final TensorType INDEX = TensorType.of(DType.I32);
  private static final TensorType FLAG = TensorType.of(DType.BOOL, 1);

  private static Subgraph binary(Builtin builtin, TensorType type, TensorType result) {
    Graph g = new Graph();
    return g.finish(g.op(builtin, result, g.input(type), g.input(type)));
  }

  private static int variable(Graph g) {
    int handle = g.handle();
    g.op(
        Options.of(VAR_HANDLE).with("container", "").with("shared_name", "v"),
        List.of(),
        List.of(handle));
    return handle;
  }

  private static void callOnce(Graph g, int subgraph) {
    g.op(Options.of(CALL_ONCE).with("init_subgraph_index", subgraph), List.of(), List.of());
  }

  @Test
  void branches() {
    Graph g = new Graph();
    int y =
        g.op(
            Options.of(IF).with("then_subgraph_index", 1).with("else_subgraph_index", 2),
            f32(3),
            g.input(FLAG),
            g.input(f32(3)),
            g.random(3));
    Models.assertAgreesWithLiteRt(
        Graph.model(g.finish(y), binary(ADD, f32(3), f32(3)), binary(MUL, f32(3), f32(3))));
  }

  @Test
  void aLoopCarriesAHandleAndAGrowingTensor() {
    TensorType open = new TensorType(DType.F32, Shape.unknown(1));
    Graph g = new Graph();
    callOnce(g, 3);
    List<Integer> results = List.of(g.tensor(INDEX), g.tensor(open), g.handle());
    g.op(
        Options.of(WHILE).with("cond_subgraph_index", 1).with("body_subgraph_index", 2),
        List.of(g.constant(Tensor.scalar(DType.I32, 0)), g.input(f32(1)), variable(g)),
        results);

    Graph condition = new Graph();
    int go =
        condition.op(
            LESS,
            TensorType.of(DType.BOOL),
            condition.input(INDEX),
            condition.constant(Tensor.scalar(DType.I32, 3)));
    condition.input(open);
    condition.input(condition.handle());

    Graph body = new Graph();
    int next = body.op(ADD, INDEX, body.input(INDEX), body.constant(Tensor.scalar(DType.I32, 1)));
    int list = body.input(open);
    int handle = body.input(body.handle());
    int value = body.op(ADD, f32(1), body.op(READ_VARIABLE, f32(1), handle), body.random(1));
    body.op(Options.of(ASSIGN_VARIABLE), List.of(handle, value), List.of());

    Graph init = new Graph();
    init.op(Options.of(ASSIGN_VARIABLE), List.of(variable(init), init.random(1)), List.of());
    Models.assertAgreesWithLiteRt(
        Graph.model(
            g.finish(results.get(1)),
            condition.finish(go),
            body.finish(next, body.op(CONCATENATION, open, list, value), handle),
            init.finish()));
  }

  @Test
  void aVariableMayChangeItsShape() {
    Graph g = new Graph();
    callOnce(g, 1);
    int handle = variable(g);
    int longer = g.op(CONCATENATION, f32(), g.op(READ_VARIABLE, f32(), handle), g.input(f32(2)));
    g.op(Options.of(ASSIGN_VARIABLE), List.of(handle, longer), List.of());
    Graph init = new Graph();
    init.op(Options.of(ASSIGN_VARIABLE), List.of(variable(init), init.random(1)), List.of());
    Models.assertAgreesWithLiteRt(Graph.model(g.finish(longer), init.finish()));
  }

  @Test
  void theFirstOfEqualKeysCounts() {
    Function<Graph, Integer> table =
        graph -> {
          int handle =
              graph.add(new Slot("table", TensorType.of(DType.I32, 1), Role.RESOURCE, null));
          graph.op(
              Options.of(HASHTABLE)
                  .with("table_id", 1)
                  .with("key_dtype", Buffers.code(DType.STRING))
                  .with("value_dtype", Buffers.code(DType.I64)),
              List.of(),
              List.of(handle));
          return handle;
        };
    Graph g = new Graph();
    callOnce(g, 1);
    int handle = table.apply(g);
    int found =
        g.op(
            HASHTABLE_FIND,
            TensorType.of(DType.I64, 9),
            handle,
            g.input(TensorType.of(DType.STRING, 9)),
            g.constant(Tensor.vector(DType.I64, -1)));
    int size = g.op(HASHTABLE_SIZE, TensorType.of(DType.I64, 1), handle);
    Graph init = new Graph();
    Tensor keys = Tensor.strings(Shape.of(3), List.of("word0", "word1", "word0"));
    init.op(
        Options.of(HASHTABLE_IMPORT),
        List.of(
            table.apply(init),
            init.constant(keys),
            init.constant(Tensor.vector(DType.I64, 5, 6, 7))),
        List.of());
    Models.assertAgreesWithLiteRt(Graph.model(g.finish(found, size), init.finish()));
  }

  @Test
  void aCompositeIsItsDecomposition() {
    Graph g = new Graph();
    int y =
        g.op(
            Options.of(STABLEHLO_COMPOSITE)
                .with("name", "test.add")
                .with("attributes", List.of(0))
                .with("subgraph", 1),
            f32(3),
            g.input(f32(3)),
            g.input(f32(3)));
    Models.assertAgreesWithLiteRt(Graph.model(g.finish(y), binary(ADD, f32(3), f32(3))));
  }

  @Test
  void windowsAndScattersCombineByASubgraph() {
    Graph g = new Graph();
    int x = g.input(f32(4, 6));
    List<Integer> ones = List.of(1, 1);
    Options window =
        Options.of(STABLEHLO_REDUCE_WINDOW)
            .with("window", List.of(2, 3))
            .with("strides", List.of(2, 1))
            .with("base_dilations", ones)
            .with("window_dilations", ones)
            .with("padding", List.of(0, 1, 1, 0))
            .with("body_subgraph_index", 1);
    int pooled =
        g.op(window, f32(2, 5), x, g.constant(Tensor.scalar(DType.F32, Double.NEGATIVE_INFINITY)));
    Options scatter =
        Options.of(STABLEHLO_SCATTER)
            .with("window_dims", List.of(1))
            .with("collapsed_dims", List.of(0))
            .with("index_map", List.of(0))
            .with("index_vector_dim", 1)
            .with("body_subgraph_index", 2);
    int added =
        g.op(scatter, f32(4, 6), x, g.input(TensorType.of(DType.I32, 3, 1)), g.random(3, 6));
    Models.assertAgreesWithLiteRt(
        Graph.model(
            g.finish(pooled, added),
            binary(STABLEHLO_MAXIMUM, f32(), f32()),
            binary(STABLEHLO_ADD, f32(), f32())));
  }

  @Test
  void aSubgraphThatCallsItselfIsRefused() {
    Graph g = new Graph();
    LiteModel model = g.model(g.op(CALL, f32(1), g.input(f32(1))));
    assertThatThrownBy(() -> Models.read(model)).hasMessageContaining("subgraph 0 calls itself");
  }

  @Test
  void aLongChainOfCallsIsRefused() {
    Subgraph[] chain = new Subgraph[200];
    for (int i = 0; i < chain.length; i++) {
      Graph g = new Graph();
      Options next = Options.of(CALL).with("subgraph", (i + 1) % chain.length);
      chain[i] = g.finish(g.op(next, f32(1), g.input(f32(1))));
    }
    assertThatThrownBy(() -> Models.read(Graph.model(chain)))
        .hasMessageContaining("a chain of calls between subgraphs needs 101 levels");
  }

  @Test
  void aVariableWithoutAValueIsRefused() {
    Graph g = new Graph();
    LiteModel model = g.model(g.op(READ_VARIABLE, f32(1), variable(g)));
    assertThatThrownBy(() -> Models.read(model))
        .hasMessageContaining("'v' is read, but nothing here gives it a value");
  }
}
