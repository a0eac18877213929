package dev.tenon.driver;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.compiler.Passes;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.tensorflow.data.Protos;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.lower.Lowerings;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.URL;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.tensorflow.proto.CollectionDef;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.MetaGraphDef;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.SavedModel;
import org.tensorflow.proto.SignatureDef;
import org.tensorflow.proto.TensorInfo;
import org.tensorflow.proto.TensorShapeProto;

/**
 * Holds each stateless lowering to the real TensorFlow's results: as read, optimized, and converted
 * on the real LiteRT. make_tensorflow_cases.py and its neighbours write the cases.
 */
final class TensorFlowOpsTest {
  private static final Map<String, List<NodeDef>> CASES = load();

  /** The lowerings of control flow, state and embedded programs, which have tests of their own. */
  private static final Set<String> NOT_STATELESS =
      Set.of("ResourceGather", "VariableShape", "XlaCallModule");

  /** Each file holds one family of ops. A case is the nodes of one name scope. */
  private static Map<String, List<NodeDef>> load() {
    URL known = requireNonNull(TensorFlowOpsTest.class.getResource("tensorflow-cases.pb"));
    Map<String, List<NodeDef>> cases = new TreeMap<>();
    try (DirectoryStream<Path> files =
        Files.newDirectoryStream(Path.of(URI.create(known.toString())).getParent(), "*-cases.pb")) {
      for (Path file : files) {
        for (NodeDef node : GraphDef.parseFrom(Files.readAllBytes(file)).getNodeList())
          cases
              .computeIfAbsent(
                  node.getName().split("/", 2)[0] + " in " + file.getFileName(),
                  _ -> new ArrayList<>())
              .add(node);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return cases;
  }

  static Set<String> cases() {
    return CASES.keySet();
  }

  @ParameterizedTest
  @MethodSource("cases")
  void agreesWithTensorFlow(String name, @TempDir Path folder) throws IOException {
    List<NodeDef> nodes = requireNonNull(CASES.get(name));

    Function<String, List<NodeDef>> named =
        pattern ->
            nodes.stream()
                .filter(node -> node.getName().matches("[^/]+/" + pattern))
                .sorted(Comparator.comparing(NodeDef::getName))
                .toList();
    Function<String, List<String>> names =
        pattern -> named.apply(pattern).stream().map(NodeDef::getName).toList();
    Function<String, List<Tensor>> data =
        pattern ->
            named.apply(pattern + "_data").stream()
                .map(node -> Protos.tensor(node.getAttrOrThrow("value").getTensor()))
                .toList();
    List<Tensor> inputs = data.apply("x\\d");
    Map<String, Shape> shapes =
        IntStream.range(0, inputs.size())
            .boxed()
            .collect(Collectors.toMap(names.apply("x\\d")::get, i -> inputs.get(i).shape()));
    GraphDef graph = GraphDef.newBuilder().addAllNode(nodes).build();
    List<String> from = names.apply("x\\d");
    List<String> to = names.apply("y\\d");
    List<String> init = names.apply("init");
    Program read =
        init.isEmpty()
            ? ModelFile.find(Files.write(folder.resolve("case.pb"), graph.toByteArray()))
                .read(new ReadOptions(List.of(), true, from, to, Map.of(), shapes))
            : ModelFile.find(
                    Files.write(
                        folder.resolve("saved_model.pb"), savedModel(graph, from, to, init)))
                .read(ReadOptions.WHOLE);
    Program optimized = Passes.optimize(read);
    List<Tensor> expected = data.apply("y\\d");

    check(name, "as read", evaluate(read, inputs), expected);
    check(name, "optimized", evaluate(optimized, inputs), expected);
    // LiteRT has few operators for strings, so these cases need only run.
    if (name.startsWith("strings_")) return;
    if (nodes.stream()
        .allMatch(
            node ->
                requireNonNull(Lowerings.TABLE.get(node.getOp())).annotation().support()
                    == Lowers.Support.CONVERTS)) {
      check(name, "on LiteRT", LiteRt.run(optimized, inputs), expected);
    } else {
      assertThatThrownBy(() -> LiteRt.bytes(optimized)).hasMessageContaining("not-convertible");
    }
  }

  /** Only a SavedModel can say which node gives the variables their first values. */
  private static byte[] savedModel(
      GraphDef graph, List<String> inputs, List<String> outputs, List<String> init) {
    SignatureDef.Builder signature = SignatureDef.newBuilder();
    TensorShapeProto.Builder matrix = TensorShapeProto.newBuilder();
    for (int axis = 0; axis < 2; axis++) matrix.addDimBuilder().setSize(-1);
    TensorInfo.Builder info =
        TensorInfo.newBuilder().setDtype(DataType.DT_FLOAT).setTensorShape(matrix);
    inputs.forEach(name -> signature.putInputs(name, info.setName(name + ":0").build()));
    outputs.forEach(name -> signature.putOutputs(name, info.setName(name + ":0").build()));
    CollectionDef main =
        CollectionDef.newBuilder()
            .setNodeList(CollectionDef.NodeList.newBuilder().addAllValue(init))
            .build();
    MetaGraphDef.Builder meta =
        MetaGraphDef.newBuilder()
            .setGraphDef(graph)
            .putSignatureDef("serving_default", signature.build())
            .putCollectionDef("saved_model_main_op", main);
    return SavedModel.newBuilder().addMetaGraphs(meta).build().toByteArray();
  }

  private static List<Tensor> evaluate(Program program, List<Tensor> inputs) {
    return new Evaluator(new State(program.globals())).run(program.bodies().getFirst(), inputs);
  }

  private static void check(String name, String stage, List<Tensor> actual, List<Tensor> expected) {
    Tolerance tolerance =
        name.startsWith("extreme")
            ? new Tolerance(2e-5, 0)
            : name.startsWith("half") ? new Tolerance(1e-2, 1e-2) : Tolerance.F32;
    assertThat(actual).hasSameSizeAs(expected).isNotEmpty();
    for (int i = 0; i < expected.size(); i++) {
      assertThat(tolerance.mismatch(actual.get(i), expected.get(i)))
          .as("%s, output %d %s", name, i, stage)
          .isEmpty();
    }
  }

  @Test
  void everyStatelessOpHasACase() {
    Set<String> covered =
        CASES.values().stream()
            .flatMap(List::stream)
            .map(NodeDef::getOp)
            .collect(Collectors.toSet());
    assertThat(covered)
        .containsAll(
            Lowerings.stateless().stream().filter(op -> !NOT_STATELESS.contains(op)).toList());
  }
}
