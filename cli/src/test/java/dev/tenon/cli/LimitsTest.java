package dev.tenon.cli;

import static dev.tenon.cli.Outcome.tenon;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.numpy.Npz;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * A small file that asks for too much is refused before the work begins, and each limit can be
 * moved.
 */
final class LimitsTest {
  private static final String ENDLESS =
      """
      ["x"] -> ["y"] (%x: f32[2]) {
        %y = nn.while initial=[%x],
          condition=(%a: f32[2]) { %m = nn.reduce_max %a, axes=[0], keepDims=false %c = nn.less %m, f32[][9] return %c },
          body=(%b: f32[2]) { %e = nn.sin %b return %e }
        return %y
      }""";

  @TempDir Path folder;

  private Path model(String signature) throws IOException {
    return Outcome.model(folder.resolve("m.ir"), signature);
  }

  private static Outcome with(Limit limit, String most, Object... arguments) {
    System.setProperty(limit.property(), most);
    try {
      return tenon(arguments);
    } finally {
      System.clearProperty(limit.property());
    }
  }

  /** Functions that each call the next so many times. */
  private Path calls(int levels, int times) throws IOException {
    StringBuilder text = new StringBuilder();
    for (int level = 0; level <= levels; level++) {
      text.append(
          "func.func @%s(%%v0: tensor<f32>) -> tensor<f32> {\n"
              .formatted(level == 0 ? "main" : "f" + level));
      for (int i = 0; i < times; i++)
        text.append(
            level == levels
                ? "%%v%d = stablehlo.sine %%v%d : tensor<f32>\n".formatted(i + 1, i)
                : "%%v%d = call @f%d(%%v%d) : (tensor<f32>) -> tensor<f32>\n"
                    .formatted(i + 1, level + 1, i));
      text.append("return %%v%d : tensor<f32>\n}\n".formatted(times));
    }
    return Files.writeString(folder.resolve("calls.mlir"), text);
  }

  @Test
  void nesting() throws IOException {
    Path deep = calls(120, 1);
    tenon("inspect", deep).refuses("calls.mlir", "the limit is 100", "-Dtenon.limit.nesting=");
    with(Limit.NESTING, "200", "inspect", deep).succeeds();
  }

  @Test
  void operators() throws IOException {
    tenon("inspect", calls(40, 2)).refuses("calls inlined", "-Dtenon.limit.operators=");
    with(Limit.OPERATORS, "50", "inspect", calls(5, 2)).refuses("the limit is 50");
    with(Limit.OPERATORS, "1k", "inspect", calls(5, 2)).succeeds();
  }

  @Test
  void rank() throws IOException {
    Path model =
        model(
            "[\"x\"] -> [\"y\"] (%x: f32[" + "1,".repeat(69) + "2]) { %y = nn.tanh %x return %y }");
    tenon("run", model).refuses("70 axes", "-Dtenon.limit.rank=");
    with(Limit.RANK, "70", "run", model).succeeds();
  }

  @ParameterizedTest
  @ValueSource(strings = {"auto", "reference"})
  void aHugeInputOrResult(String kernels) throws IOException {
    tenon(
            "run",
            model("[\"x\"] -> [\"y\"] (%x: f32[1000000,1000000]) { %y = nn.tanh %x return %y }"),
            "--kernels",
            kernels)
        .refuses("4,000,000,000,000 bytes", "-Dtenon.limit.tensor-bytes=");
    tenon(
            "run",
            model(
                "[\"x\"] -> [\"y\"] (%x: f32[2,2]) { %y = nn.tile %x, i32[2][1000000] return %y }"),
            "--kernels",
            kernels)
        .refuses("error[limit]", "-Dtenon.limit.");
  }

  @Test
  void workingMemory() throws IOException {
    Path model =
        model(
            "[\"x\"] -> [\"y\"] (%x: f32[512,512]) { %a = nn.softmax %x %y = nn.matmul %a, %a, transposeLhs=false, transposeRhs=false return %y }");
    with(Limit.ARENA_BYTES, "1m", "run", model)
        .refuses("working memory", "-Dtenon.limit.arena-bytes=");
    with(Limit.ARENA_BYTES, "16m", "run", model).succeeds();
  }

  @Test
  void unpackedData() throws IOException {
    Path data = folder.resolve("x.npz");
    Npz.write(data, Map.of("x", Tensor.zeros(TensorType.of(DType.F32, 1000, 2))));
    with(Limit.UNPACKED_BYTES, "4k", "run", StoredFormatsTest.MODEL, "--input", data)
        .refuses("x.npz, unpacked", "-Dtenon.limit.unpacked-bytes=");
    with(Limit.UNPACKED_BYTES, "9k", "run", StoredFormatsTest.MODEL, "--input", data).succeeds();
  }

  @Test
  void aConstantThatKeepsDoublingIsLeftToRunTime() throws IOException {
    StringBuilder body = new StringBuilder("%v0 = nn.neg i32[2][1, 2]\n");
    for (int i = 0; i < 12; i++)
      body.append("%%v%d = nn.concat data=[%%v%d, %%v%d], axis=0\n".formatted(i + 1, i, i));
    Path model = model("[] -> [\"y\"] () {" + body + " return %v12 }");
    assertThat(tenon("opt", model, "--passes=fold").succeeds().out()).doesNotContain("nn.");
    assertThat(with(Limit.FOLDED_BYTES, "1k", "opt", model, "--passes=fold").succeeds().out())
        .contains("nn.");
    assertThat(with(Limit.FOLDED_BYTES, "1k", "run", model).succeeds().out())
        .isEqualTo(tenon("run", model).out());
  }

  @Test
  void aLimitThatIsNoAmount() {
    with(Limit.RANK, "lots", "inspect", StoredFormatsTest.MODEL)
        .refuses("tenon.limit.rank is 'lots'");
  }

  @ParameterizedTest
  @ValueSource(strings = {"auto", "reference"})
  void aLoopThatNeverEnds(String kernels) throws IOException {
    Path output = folder.resolve("out.npz");
    tenon("run", model(ENDLESS), "--time-limit=0.3", "--kernels", kernels, "-o", output)
        .refuses("not finished after 0.3 s", "--time-limit");
    assertThat(output).doesNotExist();
    tenon("run", StoredFormatsTest.MODEL, "--time-limit=1000", "--kernels", kernels).succeeds();
    tenon("run", StoredFormatsTest.MODEL, "--time-limit=0").isWrongUsage("--time-limit");
  }

  @Test
  void theCheckOfAConversionGivesUpOnSuchALoop() throws IOException {
    assertThat(tenon("convert", model(ENDLESS), "-o", folder.resolve("m.tflite")).succeeds().err())
        .contains("not verified");
  }

  @Test
  void theManualGivesEveryLimit() throws IOException {
    String manual = Files.readString(Outcome.ROOT.resolve("docs/reference/limits.md"));
    for (Limit limit : Limit.values()) assertThat(manual).contains("`" + limit.property() + "`");
  }
}
