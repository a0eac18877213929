package dev.tenon.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.numpy.Npz;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Quantizing as users do: data, budgets, recipes, saved statistics, and what is refused. */
final class QuantizeCommandTest {
  private static final int WIDTH = 32;

  @SuppressWarnings("NullAway.Init") // JUnit sets it.
  @TempDir
  Path folder;

  private record Outcome(int status, String out, String err) {
    String all() {
      return out + err;
    }
  }

  /** One weight of the layer "spiky" dwarfs the others, on an input that is always zero. */
  private static String model() {
    Random random = new Random(1);
    Supplier<List<Float>> weights =
        () ->
            new ArrayList<>(
                Stream.generate(() -> (float) random.nextGaussian(0, 0.2))
                    .limit(WIDTH * WIDTH)
                    .toList());
    List<Float> spiky = weights.get();
    for (int row = 0; row < WIDTH; row++) spiky.set(row * WIDTH, 20f);
    List<Float> first = weights.get();
    Collections.fill(first.subList(0, WIDTH), 0f);
    return """
        tenon.ir 1
        signature "serving_default" ["x"] -> ["y"] (%%x: f32[1,32]) {
          %%a = nn.fully_connected %%x, f32[32,32]%s, f32[32][0] @ node{path="net/first"}
          %%t = nn.tanh %%a @ node{path="net/tanh"}
          %%y = nn.fully_connected %%t, f32[32,32]%s, f32[32][0] @ layer{name="spiky", node=node{path="net/second"}}
          return %%y
        }"""
        .formatted(first, spiky);
  }

  private static Tensor samples(DType type, long... sizes) {
    Random random = new Random(2);
    return Tensor.ofDoubles(TensorType.of(type, sizes), _ -> (float) random.nextGaussian());
  }

  @BeforeEach
  void writeModelAndData() throws IOException {
    Files.writeString(folder.resolve("model.ir"), model());
    data("x", samples(DType.F32, 200, WIDTH));
  }

  private void data(String name, Tensor array) {
    Npz.write(folder.resolve("data.npz"), Map.of(name, array));
  }

  /** A word that begins with @ is a file in the folder. */
  private Outcome convert(String flags) {
    StringWriter out = new StringWriter();
    StringWriter err = new StringWriter();
    String[] arguments =
        Stream.of(("convert @model.ir -o @out.tflite " + flags).split(" ", -1))
            .map(word -> word.startsWith("@") ? folder.resolve(word.substring(1)).toString() : word)
            .toArray(String[]::new);
    return new Outcome(
        Main.run(new PrintWriter(out), new PrintWriter(err), arguments),
        out.toString(),
        err.toString());
  }

  private byte[] file(String flags) throws IOException {
    Outcome outcome = convert(flags);
    assertThat(outcome.status).as(outcome.err).isZero();
    return Files.readAllBytes(folder.resolve("out.tflite"));
  }

  private void assertRefused(String flags, String... words) throws IOException {
    Path old = Files.writeString(folder.resolve("out.tflite"), "old");
    Outcome outcome = convert(flags);
    assertThat(outcome.err).contains(words);
    assertThat(outcome.status).isEqualTo(1);
    assertThat(old).hasContent("old");
  }

  private static final String INT8 = "--quantize int8 --calibration @data.npz";

  @Test
  void reportsSizeErrorAgreementAndTheCostliestLayer() {
    String report = convert(INT8).all();
    assertThat(report)
        .containsPattern("size +[\\d,]+ bytes")
        .containsPattern("error +0\\.\\d+ .* 40 held-out samples")
        .containsPattern("top-1 +\\d+");
    assertThat(
            report
                .lines()
                .dropWhile(line -> !line.startsWith("costliest"))
                .skip(1)
                .findFirst()
                .orElseThrow())
        .endsWith("net/second");
  }

  @Test
  void ordinaryDifferencesInTheDataChangeNothing() throws IOException {
    byte[] expected = file(INT8);
    data("x", samples(DType.F64, 200, 1, WIDTH));
    assertThat(file(INT8)).isEqualTo(expected);
    Tensor all = samples(DType.F32, 200, WIDTH);
    Path parts = Files.createDirectory(folder.resolve("parts"));
    for (int part = 0; part < 2; part++)
      Npz.write(
          parts.resolve(part + ".npz"),
          Map.of(
              "x", all.strided(Shape.of(100, WIDTH), part * 100L * WIDTH, new long[] {WIDTH, 1})));
    assertThat(file("--quantize int8 --calibration @parts")).isEqualTo(expected);
  }

  @Test
  void wrongDataIsRefusedWithTheSampleAndWhatWasExpected() throws IOException {
    data("image", samples(DType.F32, 30, WIDTH));
    assertRefused(INT8, "sample 0", "'image'", "'x' of f32[1,32]");
    data("x", samples(DType.F32, 30, 31));
    assertRefused(INT8, "sample 0", "must have the shape [1,32]");
    data("x", Tensor.zeros(TensorType.of(DType.U8, 30, WIDTH)));
    assertRefused(INT8, "must have f32 elements, but has u8");
    data("x", samples(DType.F32, 0, WIDTH));
    assertRefused(INT8, "has no samples");
    data(
        "x",
        Tensor.ofDoubles(
            TensorType.of(DType.F32, 30, WIDTH),
            i -> i == 17 * WIDTH + 3 ? Double.NaN : (double) i));
    assertRefused(INT8, "sample 17", "NaN at [0, 3]");
    Files.writeString(folder.resolve("data.npz"), "not a zip");
    assertRefused(INT8, "not a whole .npz");
    assertRefused("--quantize int8", "--calibration");
  }

  @Test
  void weakDataIsWarnedOf() {
    assertThat(convert(INT8).err).doesNotContain("warning");
    data("x", samples(DType.F32, 3, WIDTH));
    assertThat(convert(INT8).err).contains("very few calibration samples (3)");
    data("x", Tensor.scalar(DType.F32, 1).splat(Shape.of(50, WIDTH)));
    assertThat(convert(INT8).err).contains("all 50 calibration samples are the same");
  }

  @Test
  void aScalarBesideABatchIsOneSample() throws IOException {
    Files.writeString(
        folder.resolve("model.ir"),
        "tenon.ir 1 signature \"s\" [\"x\", \"k\"] -> [\"y\"] (%x: f32[?,2], %k: f32[]) { %y = nn.mul %x, %k  return %y }");
    Npz.write(
        folder.resolve("data.npz"),
        Map.of("x", samples(DType.F32, 5, 2), "k", Tensor.scalar(DType.F32, 2)));
    assertThat(convert(INT8).err).contains("very few calibration samples (1)");
    Npz.write(
        folder.resolve("data.npz"),
        Map.of("x", samples(DType.F32, 5, 2), "k", samples(DType.F32, 4)));
    assertRefused(INT8, "'x' has 5 and 'k' has 4");
  }

  @Test
  void savedStatisticsGiveTheSameFile() throws IOException {
    byte[] expected = file(INT8 + " --save-statistics @seen.npz");
    assertThat(file("--quantize int8 --statistics @seen.npz")).isEqualTo(expected);
    assertThat(file("--quantize int16x8 --statistics @seen.npz")).isNotEqualTo(expected);
    assertRefused("--quantize int8 --statistics @data.npz", "does not hold calibration statistics");
    Npz.write(
        folder.resolve("later.npz"), Map.of("tenon_statistics", Tensor.vector(DType.I64, 3, 0, 0)));
    assertRefused("--quantize int8 --statistics @later.npz", "version 3");
    Files.writeString(folder.resolve("model.ir"), model().replace("20.0", "21.0"));
    assertRefused("--quantize int8 --statistics @seen.npz", "another model");
  }

  @Test
  void aLooserBudgetGivesASmallerFileAndItsRecipeGivesItAgain() throws IOException {
    int larger = Integer.MAX_VALUE;
    for (double budget : new double[] {0.001, 0.05, 0.9}) {
      String search = "--quantize auto --calibration @data.npz --max-error " + budget;
      Matcher error = Pattern.compile("error +(\\S+) of").matcher(convert(search).all());
      assertThat(error.find()).isTrue();
      assertThat(Double.parseDouble(error.group(1))).isLessThanOrEqualTo(budget);
      byte[] found = Files.readAllBytes(folder.resolve("out.tflite"));
      assertThat(found.length).isLessThan(larger);
      larger = found.length;
      assertThat(file("--recipe @out.recipe.json --calibration @data.npz")).isEqualTo(found);
    }
  }

  @Test
  void aBudgetThatCannotBeMetSaysHowNearItCame() throws IOException {
    assertRefused(
        "--quantize auto --strict --calibration @data.npz --max-error 1e-4",
        "the nearest, int16x8, has the error 0.");
    assertRefused(INT8 + " --max-error 1e-4", "above the limit");
    assertThat(convert("--quantize auto --calibration @data.npz --max-error 1e-5").err)
        .contains("only floats keep the error within", "the nearest, fp16");
  }

  @ParameterizedTest
  @ValueSource(strings = {"spiky", "net/second", "*/sec*"})
  void aRecipeNamesLayersInSeveralWays(String layer) throws IOException {
    Files.writeString(
        folder.resolve("r.json"),
        "{\"tenon_recipe\": 1, \"default\": \"dynamic\", \"layers\": {\"%s\": \"fp16\"}}"
            .formatted(layer));
    assertThat(convert("--recipe @r.json").all()).contains("1 fp16, 1 dynamic");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          {"tenon_recipe": 1, "default": "fp16", "layers": {"spikey": "float"}} | did you mean spiky
          {"tenon_recipe": 1, "default": "int9"}                                | did you mean int8
          {"tenon_recipe": 1, "default": "fp16", "layer": {}}                   | did you mean layers
          {"tenon_recipe": 2, "default": "fp16"}                                | version 2
          {"default": "fp16"}                                                   | not a recipe
          {"tenon_recipe": 1,                                                   | not JSON
          """)
  void aWrongRecipeIsRefused(String recipe, String words) throws IOException {
    Files.writeString(folder.resolve("r.json"), recipe);
    assertRefused("--recipe @r.json", words);
  }

  @Test
  void anOperatorInFloatsIsReportedAndStrictRefusesIt() throws IOException {
    Files.writeString(folder.resolve("model.ir"), model().replace("nn.tanh %a", "nn.atan2 %a, %x"));
    assertThat(convert(INT8).err).contains("stays in floats", "nn.atan2", "net/tanh");
    assertRefused(INT8 + " --strict", "nn.atan2", "net/tanh");
  }

  @Test
  void aLoopThatRoundingKeepsFromEndingIsRefused() throws IOException {
    Files.writeString(
        folder.resolve("model.ir"),
        """
        tenon.ir 1
        signature "s" ["x"] -> ["y"] (%x: f32[]) {
          %y = nn.while initial=[%x],
            condition=(%a: f32[]) { %c = nn.less %a, f32[][5]  return %c },
            body=(%b: f32[]) { %s = nn.add %b, f32[][0.004]  return %s }
          return %y
        }""");
    data("x", samples(DType.F32, 2));
    assertRefused(INT8, "a loop of the model does not end");
    assertThat(convert("--quantize int16x8 --calibration @data.npz").status).isZero();
  }
}
