package dev.tenon.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.assertj.core.api.Assertions.within;

import dev.tenon.api.Converter;
import dev.tenon.api.Model;
import dev.tenon.api.QuantizeMode;
import dev.tenon.api.Session;
import dev.tenon.api.TenonException;
import dev.tenon.api.Tensor;
import java.io.File;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs on two executor processes, which get Tenon from the jar that is built for clusters. */
final class SparkModelTest {
  private static final Path SHAPES = Path.of("../../examples/shapes");
  private static final Path MODEL = SHAPES.resolve("saved_model");
  private static final Path HOME = Path.of(System.getenv("SPARK_HOME"));
  private static final Tensor IMAGES =
      Tensor.readNpz(SHAPES.resolve("calibration.npz")).get("image");
  private static final int PIXELS = 24 * 24;
  private static SparkSession spark;

  @TempDir Path folder;

  @BeforeAll
  static void start() throws IOException {
    Files.createDirectories(HOME.resolve("jars"));
    Files.writeString(HOME.resolve("RELEASE"), "");
    Map<Boolean, String> paths =
        Stream.of(System.getProperty("java.class.path").split(File.pathSeparator, -1))
            .collect(
                Collectors.partitioningBy(
                    each -> each.endsWith("-all.jar") && each.contains("tenon-spark"),
                    Collectors.joining(File.pathSeparator)));
    spark =
        SparkSession.builder()
            .master("local-cluster[2,1,1024]")
            .config("spark.jars", paths.get(true))
            .config("spark.executor.extraClassPath", paths.get(false))
            .config("spark.executor.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
            .config("spark.ui.enabled", false)
            .config("spark.task.maxFailures", 1)
            .getOrCreate();
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  private static Dataset<Row> table(String columns, List<Row> rows, int partitions) {
    return spark.createDataFrame(
        JavaSparkContext.fromSparkContext(spark.sparkContext()).parallelize(rows, partitions),
        StructType.fromDDL(columns));
  }

  private static List<Row> imageRows() {
    float[] all = IMAGES.toFloatArray();
    return IntStream.range(0, all.length / PIXELS)
        .mapToObj(i -> RowFactory.create(i, Arrays.copyOfRange(all, i * PIXELS, (i + 1) * PIXELS)))
        .collect(Collectors.toList());
  }

  private static Dataset<Row> images(List<Row> rows, int partitions) {
    return table("id int, pixels array<float>", rows, partitions);
  }

  @Test
  void anOnnxModelTakesItsExternalDataAlong() {
    Path files = Path.of("../../driver/src/test/resources/dev/tenon/driver/onnx/files");
    float[] images = Tensor.readNpz(files.resolve("nhwc_inputs.npz")).get("image").toFloatArray();
    float[] scores = Tensor.readNpz(files.resolve("nhwc_outputs.npz")).get("scores").toFloatArray();
    Row first = RowFactory.create((Object) Arrays.copyOf(images, images.length / 2));
    Dataset<Row> scored =
        SparkModel.loadChannelsLast(spark, files.resolve("nchw/model.onnx"))
            .predict(table("image array<float>", List.of(first), 1));
    List<Float> actual = scored.select("scores").first().getList(0);
    assertThat(actual).hasSize(scores.length / 2);
    for (int i = 0; i < actual.size(); i++)
      assertThat(actual.get(i)).isCloseTo(scores[i], within(1e-5f));
  }

  @Test
  void theManualsExampleGivesWhatOneMachineDoes() throws IOException {
    Dataset<Row> images = images(imageRows(), 5);
    Path source = MODEL;
    Path statistics = folder.resolve("statistics.npz");
    Path small = folder.resolve("small.tflite");

    SparkModel.load(spark, source).input("image", "pixels").calibrate(images, statistics);
    Converter.from(source).quantize(QuantizeMode.INT8).statistics(statistics).convert(small);

    Dataset<Row> scored =
        SparkModel.load(spark, small).input("image", "pixels").batchSize(16).predict(images);

    Path whole = folder.resolve("whole.npz");
    Converter.from(source).calibration(SHAPES.resolve("calibration.npz")).calibrate(whole);
    Converter.from(source)
        .quantize(QuantizeMode.INT8)
        .statistics(whole)
        .convert(folder.resolve("alone.tflite"));
    assertThat(small).hasSameBinaryContentAs(folder.resolve("alone.tflite"));
    List<Row> rows = scored.collectAsList();
    assertThat(rows)
        .extracting(row -> row.getInt(0))
        .isEqualTo(IntStream.range(0, 128).boxed().toList());
    try (Model model = Model.load(small);
        Session session = model.newSession(1)) {
      assertThat(
              rows.stream()
                  .flatMap(row -> row.<Float>getList(row.fieldIndex("scores")).stream())
                  .mapToDouble(each -> each)
                  .toArray())
          .containsExactly(session.run(IMAGES).toDoubleArray(), within(1e-6));
    }

    String self = Files.readString(Path.of("src/test/java/dev/tenon/spark/SparkModelTest.java"));
    assertThat(
            Pattern.compile("(?s)```java\n(.*?)```")
                .matcher(Files.readString(Path.of("../../docs/guides/spark.md")))
                .results())
        .hasSize(2)
        .allSatisfy(example -> assertThat(self).containsIgnoringWhitespaces(example.group(1)));
  }

  @Test
  void rowsOfDifferentShapesAndTypesKeepTheirOwnResults() throws IOException {
    Path model =
        Files.writeString(
            folder.resolve("two.mlir"),
            """
        func.func @main(%a: tensor<?x?xi32>, %b: tensor<?xf64>) -> (tensor<?x?xi32>, tensor<?xi1>) {
          %0 = stablehlo.negate %a : tensor<?x?xi32>
          %1 = stablehlo.is_finite %b : (tensor<?xf64>) -> tensor<?xi1>
          return %0, %1 : tensor<?x?xi32>, tensor<?xi1>
        }""");
    Dataset<Row> rows =
        table(
            "arg0 array<long>, arg1 double",
            List.of(
                RowFactory.create(new long[] {1, 2}, 1.0),
                    RowFactory.create(new long[] {3, 4}, Double.NaN),
                RowFactory.create(new long[] {5}, 1.0),
                    RowFactory.create(new long[] {6, 7, 8}, 1.0)),
            1);
    List<Row> results =
        SparkModel.load(spark, model)
            .output("result0", "negated")
            .batchSize(2)
            .predict(rows)
            .select("negated", "result1")
            .collectAsList();
    assertThat(results)
        .extracting(row -> row.getList(0) + " " + row.getList(1))
        .containsExactly(
            "[-1, -2] [true]", "[-3, -4] [false]", "[-5] [true]", "[-6, -7, -8] [true]");
  }

  @Test
  void aBadRowIsNamed() {
    SparkModel model = SparkModel.load(spark, MODEL).input("image", "pixels");
    List<Row> rows = imageRows().subList(0, 8);
    rows.set(6, RowFactory.create(6, new float[5]));
    assertThatThrownBy(() -> model.predict(images(new ArrayList<>(rows), 2)).collectAsList())
        .rootCause()
        .isInstanceOf(TenonException.class)
        .hasMessageContaining(
            "partition 1, row 2: column 'pixels': it has the shape [5], but the input has [-1, 24, 24, 1]");

    float[] spoilt = new float[PIXELS];
    spoilt[0] = Float.NaN;
    rows.set(6, RowFactory.create(6, spoilt));
    assertThatThrownBy(
            () -> model.calibrate(images(new ArrayList<>(rows), 2), folder.resolve("s.npz")))
        .isInstanceOf(TenonException.class)
        .hasMessageContaining("partition 1, row 2: ");
    assertThatThrownBy(() -> model.calibrate(images(List.of(), 2), folder.resolve("s.npz")))
        .isInstanceOf(TenonException.class)
        .hasMessageContaining("no rows");
    assertThat(folder).isEmptyDirectory();
  }

  @Test
  void noValueOfARowReachesAnException() throws IOException {
    Path lookup =
        Files.writeString(
            folder.resolve("lookup.ir"),
            """
            tenon.ir 1
            signature "f" ["word"] -> ["y"] (%word: i32[1]) {
              %found = nn.gather f32[2][1, 2], %word, axis=0, batchAxes=0
              %y = nn.tanh %found
              return %y
            }
            """);
    SparkModel model = SparkModel.load(spark, lookup);
    for (long word : new long[] {987654321, 98765432100L}) {
      Dataset<Row> rows =
          table(
              "name string, word long",
              List.of(RowFactory.create("Ada", 0L), RowFactory.create("Lovelace", word)),
              1);
      for (Throwable failure :
          List.of(
              catchThrowable(() -> model.predict(rows).collectAsList()),
              catchThrowable(() -> model.calibrate(rows, folder.resolve("s.npz"))))) {
        StringWriter logged = new StringWriter();
        failure.printStackTrace(new PrintWriter(logged));
        assertThat(logged.toString())
            .contains("partition 0, row 1: ")
            .doesNotContain("Lovelace", "987654321");
      }
    }
  }

  @Test
  void whatCannotWorkIsRefusedBeforeAnyJob() {
    SparkModel model = SparkModel.load(spark, MODEL);
    assertThatThrownBy(() -> model.predict(images(List.of(), 1)))
        .hasMessageContaining("needs one column 'image'");
    assertThatThrownBy(() -> model.predict(table("image string", List.of(), 1)))
        .hasMessageContaining("is string, which cannot feed the FLOAT32 input");
    assertThatThrownBy(() -> model.predict(table("image array<float>, Scores int", List.of(), 1)))
        .hasMessageContaining("already a column 'scores'");
    assertThatThrownBy(() -> model.calibrate(images(List.of(), 1), MODEL.resolve("saved_model.pb")))
        .hasMessageContaining("is a file of the model");
    assertThatThrownBy(() -> model.input("imag", "pixels"))
        .hasMessageContaining("not among [image]");
  }
}
