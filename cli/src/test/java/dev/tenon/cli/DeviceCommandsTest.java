package dev.tenon.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.jr.ob.JSON;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.model.ModelSource;
import dev.tenon.driver.run.Execution;
import dev.tenon.driver.run.Kernels;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntBinaryOperator;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

final class DeviceCommandsTest {
  private static final String MODEL =
      """
      tenon.ir 1
      signature "serving_default" ["x"] -> ["y"] (%x: f32[2,4]) {
        %t = nn.tanh %x @ layer{name="squash", node=node{path="a"}}
        %y = nn.atan2 %t, f32[][2] @ layer{name="angle", node=node{path="b"}}
        return %y
      }""";
  private static final String GRAPH =
      """
      node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "shape" value { shape { dim { size: 3 } } } } }
      node { name: "a" op: "Abs" input: "x" }
      node { name: "b" op: "Sqrt" input: "a" }
      node { name: "u" op: "Neg" input: "b" attr { key: "_XlaCompile" value { b: false } } }
      node { name: "c" op: "Mul" input: "u" input: "b" }
      node { name: "d" op: "Neg" input: "c" }""";

  @SuppressWarnings("NullAway.Init") // JUnit sets it.
  @TempDir
  Path folder;

  private record Outcome(int status, String out, String err) {}

  @BeforeEach
  void writeModels() throws IOException {
    Files.writeString(folder.resolve("model.ir"), MODEL);
    Files.writeString(folder.resolve("simple.ir"), MODEL.replace("atan2", "add"));
    Files.writeString(folder.resolve("graph.pbtxt"), GRAPH);
  }

  /** A word that begins with @ is a file in the folder. */
  private Outcome tenon(String line) {
    StringWriter out = new StringWriter();
    StringWriter err = new StringWriter();
    String[] words =
        Stream.of(line.split(" "))
            .map(word -> word.startsWith("@") ? folder.resolve(word.substring(1)).toString() : word)
            .toArray(String[]::new);
    int status = Main.run(new PrintWriter(out), new PrintWriter(err), words);
    return new Outcome(status, out.toString(), err.toString());
  }

  @Test
  void placePrintsPartitionsWithReasons() throws IOException {
    assertThat(tenon("place @model.ir --devices gpu").out)
        .contains(
            "func_0_GPU_FLOAT",
            "1 TANH from layer 'squash'",
            "func_1_CPU_FLOAT",
            "not on GPU: ATAN2: there is no such operator",
            "total cost 1,000,170.0",
            "are estimates");
    assertThat(JSON.std.mapFrom(tenon("place @model.ir --devices GPU,CPU --json").out))
        .containsEntry("cost", 1_000_170.0)
        .containsEntry("optimal", true)
        .containsEntry("estimated", List.of("GPU", "CPU"));
  }

  @Test
  void theMetadataNumbersDevicesInTheOrderOfTheirNames() throws IOException {
    assertThat(
            tenon(
                    "place @model.ir --devices GPU,CPU -o @out.tflite --rtmeta --partitions @parts.ir")
                .err)
        .startsWith("verified");
    assertThat(tenon("run @parts.ir --signature func_0_GPU_FLOAT --kernels reference").status)
        .isZero();
    ByteBuffer file =
        ByteBuffer.wrap(Files.readAllBytes(folder.resolve("out.rtmeta")))
            .order(ByteOrder.LITTLE_ENDIAN);
    IntUnaryOperator follow = at -> at + file.getInt(at);
    IntBinaryOperator field =
        (table, slot) -> table + file.getShort(table - file.getInt(table) + 4 + 2 * slot);
    IntBinaryOperator child = (table, slot) -> follow.applyAsInt(field.applyAsInt(table, slot));
    IntBinaryOperator item = (vector, index) -> follow.applyAsInt(vector + 4 + 4 * index);
    int root = follow.applyAsInt(0);
    int names = child.applyAsInt(child.applyAsInt(root, 0), 0);
    assertThat(
            IntStream.of(0, 1)
                .mapToObj(i -> new String(file.array(), item.applyAsInt(names, i) + 4, 3, UTF_8)))
        .containsExactly("GPU", "CPU");
    int second =
        item.applyAsInt(child.applyAsInt(item.applyAsInt(child.applyAsInt(root, 1), 0), 0), 1);
    assertThat(file.getInt(field.applyAsInt(second, 0))).isEqualTo(1);
    assertThat(file.get(field.applyAsInt(second, 1))).isEqualTo((byte) 1);
    int costs = child.applyAsInt(second, 2);
    assertThat(List.of(file.getFloat(costs + 4), file.getFloat(costs + 8)))
        .containsExactly(-1f, 1e6f);
  }

  @Test
  void aHardwareFileAddsADevice() throws IOException {
    Files.writeString(
        folder.resolve("npu.json"),
        "{\"tenon_hardware\": 1, \"name\": \"NPU\", \"operators\": [{\"names\": [\"ATAN2\", \"TANH\"], \"cost\": 3}]}");
    assertThat(tenon("place @model.ir --devices GPU,NPU --hardware @npu.json").out)
        .contains("func_1_NPU_FLOAT", "total cost 48.0");
    assertThat(tenon("convert @model.ir -o @out.tflite --target npu --hardware @npu.json").out)
        .contains("NPU takes every operator");
  }

  @Test
  void benchWritesCostsThatPlaceReads() {
    assertThat(tenon("bench @simple.ir --threads 1 --write-costs @cpu.json").status).isZero();
    assertThat(tenon("place @simple.ir --devices GPU --hardware @cpu.json").out)
        .contains("the costs of GPU are estimates");
  }

  @Test
  void convertReportsOnTheTarget() throws IOException {
    assertThat(tenon("convert @model.ir -o @out.tflite --target gpu").err)
        .contains("GPU cannot run ATAN2", "layer 'angle'");
    assertThat(tenon("convert @simple.ir -o @out.tflite --target micro --c-source @model.cc").out)
        .contains("arena, estimated");
    assertThat(Files.readString(folder.resolve("model.cc"))).contains("resolver.AddTanh()");
  }

  @Test
  void saysHowFarAHybridLayerMovesInFloats() throws IOException {
    String weights =
        "i8[2,4] quantized{scales=[0.5], zeroPoints=[0], axis=-1, blockSize=0}[90, -70, 50, 3, -120, 8, 77, 31]";
    Files.writeString(
        folder.resolve("hybrid.ir"),
        MODEL.replace(
            "atan2 %t, f32[][2]",
            "hybrid op=(nn.fully_connected %t, " + weights + ", f32[2][1]), asymmetric=false"));
    for (String line :
        List.of("place @hybrid.ir --devices GPU", "convert @hybrid.ir --target micro")) {
      Outcome outcome = tenon(line + " -o @out.tflite");
      assertThat(outcome.err).contains("partly verified", "from quantized to float operators");
      assertThat(outcome.status).isZero();
    }
  }

  @Test
  void clusterExplainsAndWrites() throws IOException {
    Outcome outcome = tenon("cluster @graph.pbtxt --min-size 2 -o @marked.pbtxt --stablehlo @hlo");
    assertThat(outcome.out)
        .contains("cluster_0: 2 nodes", "b -> c: another path", "u -> c: _XlaCompile is false");
    assertThat(Files.readString(folder.resolve("marked.pbtxt")))
        .contains("_XlaCluster", "cluster_1");

    Map<String, Tensor> values =
        new HashMap<>(
            Map.of("x", Tensor.ofDoubles(TensorType.of(DType.F32, 3), i -> -(i + 1) * (i + 1))));
    values.putAll(run("hlo/cluster_0.mlir", values));
    Tensor b = requireNonNull(values.get("b"));
    assertThat(b.toDoubles()).containsExactly(1, 2, 3);
    assertThat(
            requireNonNull(
                    run(
                            "hlo/cluster_1.mlir",
                            Map.of("b", b, "u", Tensor.ofDoubles(b.type(), i -> -b.getDouble(i))))
                        .get("d"))
                .toDoubles())
        .containsExactly(1, 4, 9);
  }

  private Map<String, Tensor> run(String model, Map<String, Tensor> inputs) {
    try (Execution execution =
        Execution.of(new ModelSource(folder.resolve(model)), Kernels.REFERENCE, 1)) {
      return execution.call(inputs);
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      place @model.ir --devices TPU | 1 | cpu, gpu, nnapi
      place @model.ir --devices micro | 1 | --target micro
      place @model.ir | 2 | --devices
      place @model.ir --devices GPU --rtmeta | 2 | -o
      place @model.ir --devices GPU --skip-op ( | 2 | --skip-op
      place @model.ir --devices GPU -o @out.mlir | 1 | .tflite
      place @model.ir --devices GPU --min-runtime 2.7 -o @out.tflite | 1 | ATAN2 needs runtime 2.10.0
      place @model.ir --devices GPU --hardware @graph.pbtxt | 1 | graph.pbtxt:1
      convert @model.ir -o @out.tflite --target dsp | 1 | cpu, gpu, nnapi, micro
      convert @model.ir -o @out.tflite --min-runtime 3.1 | 1 | 2.0 to 2.
      convert @model.ir -o @out.tflite --target micro | 1 | layer 'angle'
      convert @model.ir -o @out.mlir --target gpu | 1 | only to a .tflite
      convert @model.ir -o @out.tflite --c-source @model.cc | 2 | --target micro
      cluster @model.ir | 1 | not a TensorFlow graph
      cluster @graph.pbtxt -o @out.tflite | 1 | .pb or .pbtxt
      cluster @graph.pbtxt --max-size 0 | 2 | at least 1""")
  void refusesBadInput(String line, int status, String message) {
    Outcome outcome = tenon(line);
    assertThat(outcome.err).contains(message);
    assertThat(outcome.status).isEqualTo(status);
    assertThat(folder.resolve("out.tflite")).doesNotExist();
  }
}
