package dev.tenon.driver.hlo;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.compiler.Passes;
import dev.tenon.core.build.Assertions;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.driver.LiteRt;
import dev.tenon.driver.run.Executable;
import dev.tenon.driver.run.Execution;
import dev.tenon.driver.run.Kernels;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.numpy.Npz;
import dev.tenon.formats.stablehlo.bytecode.Version;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.GraphDef;

/**
 * Holds reading, raising and writing to the results of the real JAX. make_jax_cases.py writes the
 * cases.
 */
final class JaxTest {
  private static final Map<String, byte[]> FILES = JaxCases.FILES;
  private static final Tolerance CLOSE = new Tolerance(1e-4, 1e-4);

  /** A scatter that applies any function has no builtin. */
  private static final String NOT_CONVERTIBLE = "applied_update";

  @TempDir static Path folder;

  static List<String> cases() {
    return FILES.keySet().stream()
        .map(path -> path.substring(0, path.indexOf('/')))
        .distinct()
        .toList();
  }

  private static byte[] file(String name, String file) {
    return requireNonNull(FILES.get(name + "/" + file));
  }

  private static List<Tensor> arrays(String name, String file) throws IOException {
    return List.copyOf(
        Npz.read(Files.write(Files.createTempFile(folder, name, file), file(name, file))).values());
  }

  @ParameterizedTest
  @MethodSource("cases")
  void agreesWithJax(String name) throws IOException {
    List<Tensor> inputs = arrays(name, "inputs.npz");
    List<Tensor> expected = arrays(name, "expected.npz");
    Program read = Modules.read(file(name, "model.mlir"));
    check(name + " as read", Modules.evaluate(read, inputs), expected);
    Program optimized = Passes.optimize(Modules.read(file(name, "model.mlirbc")));
    check(name + " optimized", Modules.evaluate(optimized, inputs), expected);
    try (Executable tuned = new Executable(optimized, Kernels.AUTO, Map.of());
        Execution engine = tuned.open(1)) {
      Map<String, Tensor> named =
          IntStream.range(0, inputs.size())
              .boxed()
              .collect(Collectors.toMap(i -> "arg" + i, inputs::get));
      check(name + " on the engine", List.copyOf(engine.call(named).values()), expected);
    }
    check(
        name + " as text",
        Modules.evaluate(Modules.read(Modules.text(optimized)), inputs),
        expected);
    check(
        name + " as an artifact",
        Modules.evaluate(Modules.read(Modules.artifact(read, Version.DEFAULT)), inputs),
        expected);
    Program plain = Assertions.removed(optimized);
    if (name.equals(NOT_CONVERTIBLE))
      assertThatThrownBy(() -> LiteRt.bytes(plain))
          .hasMessageContaining("stablehlo.scatter cannot be written");
    else check(name + " on LiteRT", LiteRt.run(plain, inputs), expected);
  }

  private static void check(String stage, List<Tensor> actual, List<Tensor> expected) {
    assertThat(actual).as(stage).hasSameSizeAs(expected).isNotEmpty();
    for (int i = 0; i < expected.size(); i++)
      assertThat(CLOSE.mismatch(actual.get(i), expected.get(i)))
          .as("%s, result %d", stage, i)
          .isEmpty();
  }

  @ParameterizedTest
  @CsvSource({
    "resnet_open, conv, 3",
    "resnet_open, mul, 0",
    "resnet_open, softmax, 1",
    "mobilenet, depthwise_conv, 1",
    "mobilenet, hard_swish, 1",
    "channels_first, transpose, 2",
    "channels_first_open, transpose, 2",
    "encoder, layer_norm, 2",
    "encoder, gelu, 1",
    "encoder, attention, 1",
    "encoder_open, layer_norm, 2",
    "encoder_open, attention, 1",
    "llama, rms_norm, 2",
    "experts, top_k, 1",
    "greedy, arg_max, 1",
    "cached_open, broadcast_to, 0",
    "average_pool, mul, 0",
    "running_open, if, 0",
    "unet, transposed_conv, 1"
  })
  void raisesToLayers(String name, String op, int count) {
    assertThat(Modules.ops(Passes.optimize(Modules.read(file(name, "model.mlir")))))
        .filteredOn(("nn." + op)::equals)
        .hasSize(count);
  }

  @Test
  void sharesTheSizesThatJaxAssertsEqual() {
    List<TensorType> types =
        Modules.read(file("take_along_open", "model.mlir")).bodies().getFirst().parameterTypes();
    assertThat(types.get(1).shape().slice(0, 2)).isEqualTo(types.get(0).shape().slice(0, 2));
    assertThat(types.get(0).shape().dim(0)).isNotEqualTo(types.get(0).shape().dim(1));
  }

  @Test
  void refusesSizesThatBreakJaxsAssertions() {
    Program program = Modules.read(file("slices_open", "model.mlir"));
    assertThatThrownBy(
            () ->
                Modules.evaluate(program, List.of(Tensor.zeros(TensorType.of(DType.F32, 1, 2, 4)))))
        .hasMessageContaining("Expected value >= 1 for dimension variable 't'");
  }

  @Test
  void keepsOpenSizesInTheFile() {
    Program program =
        Assertions.removed(Passes.optimize(Modules.read(file("bert_open", "model.mlir"))));
    try (LiteRt runtime = new LiteRt(LiteRt.bytes(program), LiteRt.Resolver.STOCK)) {
      for (int size : List.of(1, 4, 2)) {
        List<Tensor> ids =
            List.of(Tensor.ofLongs(TensorType.of(DType.I32, size, 2 * size + 1), i -> (i + 1) % 4));
        check(
            "a batch of " + size,
            runtime.call("serving_default", ids),
            Modules.evaluate(program, ids));
      }
    }
  }

  @Test
  void readsTheModuleInAnXlaCallModule() throws IOException {
    GraphDef.Builder graph = GraphDef.newBuilder();
    graph
        .addNodeBuilder()
        .setName("x")
        .setOp("Placeholder")
        .putAttr(
            "dtype",
            AttrValue.newBuilder().setType(org.tensorflow.proto.DataType.DT_FLOAT).build());
    graph
        .addNodeBuilder()
        .setName("y")
        .setOp("XlaCallModule")
        .addInput("x")
        .putAttr(
            "module",
            AttrValue.newBuilder()
                .setS(com.google.protobuf.ByteString.copyFrom(file("resnet_open", "model.mlirbc")))
                .build());
    List<Tensor> inputs = arrays("resnet_open", "inputs.npz");
    Program program =
        ModelFile.find(Files.write(folder.resolve("call.pb"), graph.build().toByteArray()))
            .read(
                new ReadOptions(
                    List.of(),
                    true,
                    List.of("x"),
                    List.of("y"),
                    Map.of(),
                    Map.of("x", inputs.getFirst().shape())));
    check(
        "in a GraphDef", Modules.evaluate(program, inputs), arrays("resnet_open", "expected.npz"));
  }

  /** A change may leave a valid module. It must never cause anything but a refusal. */
  @ParameterizedTest
  @CsvSource({
    "greedy, model.mlirbc",
    "resnet_open, model.mlirbc",
    "greedy, model.mlir",
    "average_pool_open, model.mlir"
  })
  void refusesDamageCleanly(String name, String file) {
    byte[] whole = file(name, file);
    Random random = new Random(0);
    int refused = 0;
    for (int trial = 0; trial < 300; trial++) {
      byte[] damaged =
          Arrays.copyOf(whole, trial % 10 == 0 ? 1 + random.nextInt(whole.length) : whole.length);
      damaged[random.nextInt(damaged.length)] ^= (byte) (1 << random.nextInt(Byte.SIZE));
      try {
        Modules.read(damaged);
      } catch (Refusal expected) {
        refused++;
      }
    }
    assertThat(refused).isGreaterThan(75);
  }
}
