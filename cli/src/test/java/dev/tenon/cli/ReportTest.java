package dev.tenon.cli;

import static dev.tenon.cli.Outcome.tenon;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.numpy.Npy;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The HTML report, as a browser shows it. */
final class ReportTest {
  private static final String VIEW = "graphView.canvas.view";

  /** Counts boxes that overlap, edges that go upwards, and lanes that cross a box. */
  private static final String LAYOUT_FAULTS =
      """
      sum(report.graphs, (graph) => {
        const { rows, skipping } = layOut(graph);
        return sum(graph.nodes, (a) => rows[a.row].some((b) => a !== b && Math.abs(a.x - b.x) < BOX.width) + a.sources.some((b) => b.row >= a.row))
          + sum(skipping, (a) => rows.slice(a.row + 1, a.end + 1).flat().some((b) => !(Math.abs(a.lane - b.x) > BOX.width / 2)));
      })\
      """;

  private static Browser browser;

  @TempDir Path folder;

  @BeforeEach
  void start() throws IOException {
    assumeTrue(
        Browser.findDriver().isPresent(),
        "these tests need Chromium, and chromedriver on the PATH");
    if (browser == null) browser = new Browser(Browser.findDriver().orElseThrow());
  }

  @AfterEach
  void thePageHadNoErrors() {
    if (browser != null) assertThat(browser.complaints()).isEmpty();
  }

  @AfterAll
  static void stop() {
    if (browser != null) browser.close();
  }

  /** Runs a command whose last flag takes the page. */
  private void open(String tab, Object... command) {
    Path page = Path.of(folder.toString(), "page" + folder.toFile().list().length + ".html");
    tenon(command, page).succeeds();
    browser.open(page, tab);
  }

  private String page(String tab) {
    browser.click("nav a[href='#" + tab + "']");
    return browser.text("#" + tab + "-tab");
  }

  private static int middle(String size, String start) {
    return (int)
        browser.number(
            "(box => box.%s + box.%s / 2)(canvas.getBoundingClientRect())".formatted(start, size));
  }

  @Test
  void aConversionShowsAllThatWasDone() {
    open(
        "",
        "convert",
        Outcome.SAVED_MODEL,
        "-o",
        folder.resolve("shapes.tflite"),
        "--quantize=int8",
        "--calibration",
        Outcome.EXAMPLE.resolve("calibration.npz"),
        "--report");
    assertThat(browser.text("header"))
        .contains("shapes.tflite", "Verified before quantizing", "converted from saved_model")
        .doesNotContain("Placement");
    assertThat(page("overview"))
        .contains(
            "Largest relative error",
            "542 k",
            "f32[?,24,24,1]",
            "DEPTHWISE_CONV_2D",
            "for FULLY_CONNECTED with a scale for each channel");
    assertThat(browser.evaluate("[totalWork, totalBytes === report.constantBytes]"))
        .isEqualTo(List.of(541_760, true));
    assertThat(page("rewrites")).contains("foldIntoWeights", "joins the layer before it");
    browser.click("summary");
    assertThat(browser.text("details")).contains("layer 'conv2d' + layer 'batch_normalization'");

    assertThat(page("quantization"))
        .contains("held-out samples", "Top-1 agreement", "functional_1/add_1/Add");
    assertThat(browser.number("document.querySelectorAll('#quantization-tab .column i').length"))
        .isGreaterThan(8);
    assertThat(browser.text("#costliest")).contains("Softmax", "output error");
    assertThat(browser.text("#quantization-tab th[aria-sort]")).isEqualTo("Output error");
    assertThat(browser.text("#quantization-tab tbody tr")).contains("Softmax");
    browser.click("#quantization-tab .column");
    assertThat(browser.text("aside"))
        .contains("CONV_2D", "conv2d_1/convolution", "Own rounding", "SAME", "RELU", "zero point")
        .containsPattern("Inputs\\s+i8\\[\\?,24,24,1] QUANTIZE");
    browser.type("#search", "3x3x1]");
    assertThat(browser.text("#hits")).isEqualTo("1 of 1");
    assertThat(browser.text("aside")).contains("conv2d_1/convolution", ",3,3,1]");

    page("layers");
    browser.click("#layers-tab th:nth-child(5) button");
    assertThat(browser.text("#layers-tab tbody tr")).contains("conv2d_3_1", "332 k");
    browser.type("#filter", "conv_2d");
    assertThat(browser.text("#layers-tab tbody")).doesNotContain("MAX_POOL_2D");
    assertThat(browser.text("#layers-tab tbody tr")).contains("conv2d_3_1");
    assertThat(browser.evaluate("performance.getEntriesByType('resource').length")).isEqualTo(0);
  }

  @Test
  void fiveThousandOperatorsCanBeSearchedAndMovedThrough() throws IOException {
    StringBuilder body = new StringBuilder("[\"x\"] -> [\"y\"] (%v0: f32[4]) {\n");
    Random random = new Random(0);
    for (int i = 1; i <= 5000; i++)
      body.append(
          "%%v%d = nn.sub %%v%d, %%v%d @ node{path=\"step%d.\"}\n"
              .formatted(i, i - 1, Math.max(0, i - 2 - random.nextInt(i % 100 == 0 ? i : 4)), i));
    open(
        "graph",
        "inspect",
        Outcome.model(folder.resolve("long.ir"), body + "return %v5000 }"),
        "--html");
    assertThat(browser.text("aside")).contains("5,000 operators");
    assertThat(browser.number(LAYOUT_FAULTS)).isZero();

    browser.type("#search", "step432");
    assertThat(browser.text("#hits")).isEqualTo("1 of 11");
    browser.type("#search", Browser.ENTER);
    assertThat(browser.text("aside p")).isEqualTo("step4320.");
    browser.type("#canvas", Browser.DOWN);
    assertThat(browser.text("aside p")).isEqualTo("step4321.");

    int x = middle("width", "left");
    int y = middle("height", "top");
    double zoom = browser.number(VIEW + ".zoom");
    browser.drag(x, y, 0, (int) (2 * zoom * browser.number("BOX.row")));
    browser.drag(x, y, 0, 0);
    assertThat(browser.text("aside p")).isEqualTo("step4319.");

    // Counting stands in for timing: a frame paints what is in view, or one block for each pixel.
    String painted =
        """
        { let count = 0; const pen = canvas.getContext("2d");
          pen.fillRect = pen.roundRect = () => count++;
          graphView.canvas.draw();
          delete pen.fillRect; delete pen.roundRect;
          return count; }\
        """;
    assertThat(browser.number(painted)).isBetween(5.0, 20.0);
    browser.click("button[title='Zoom in']");
    assertThat(browser.number(VIEW + ".zoom")).isCloseTo(1.5 * zoom, within(1e-9));
    browser.click("button[title='Show all']");
    assertThat(browser.number(painted)).isBetween(100.0, 900.0);
    assertThat(page("layers")).contains("Show more (4,900 left)");
  }

  @Test
  void branchesAndLateInputsDoNotCollide() throws IOException {
    Random random = new Random(1);
    StringBuilder body =
        new StringBuilder(
            "[\"a\", \"b\", \"c\"] -> [\"y\", \"z\"] (%v0: f32[4], %v1: f32[4], %late: f32[4])"
                + " {\n");
    for (int i = 2; i < 300; i++)
      body.append(
          "%%v%d = nn.sub %%v%d, %%v%d\n"
              .formatted(i, Math.max(0, i - 1 - random.nextInt(12)), random.nextInt(i)));
    open(
        "graph",
        "inspect",
        Outcome.model(
            folder.resolve("wide.ir"),
            body + "%t = nn.tanh %late %y = nn.add %v299, %t return %y, %v298 }"),
        "--html");
    assertThat(browser.number("greatest(graphView.canvas.layout.rows, (row) => row.length)"))
        .isGreaterThan(2);
    assertThat(browser.number(LAYOUT_FAULTS)).isZero();
  }

  @Test
  void namesStayText() throws IOException {
    String name = "</script><img src=x onerror=alert(1)><!-- <b>&amp; %s $0 é";
    String text =
        "['NAME'] -> ['__proto__'] (%x: f32[1,2]) { %a = nn.fully_connected %x, f32[2,2][1, 2, 3,"
            + " 4], f32[2][0] @ node{path='NAME'} %b = nn.mul %a, f32[2][2, 3] @"
            + " node{path='NAME/2'} %y = nn.tanh %b @ node{path='constructor'} return %y }";
    Path model =
        Outcome.model(folder.resolve("m.ir"), text.replace('\'', '"').replace("NAME", name));
    Npy.write(folder.resolve("x.npy"), new Samples(0, 1).next(TensorType.of(DType.F32, 9, 2)));
    open(
        "",
        "convert",
        model,
        "-o",
        folder.resolve("m.tflite"),
        "--quantize=int8",
        "--calibration",
        folder.resolve("x.npy"),
        "--target=gpu",
        "--report");
    for (String tab : List.of("overview", "graph", "layers", "quantization", "placement"))
      assertThat(page(tab)).as(tab).contains(name);
    page("rewrites");
    browser.click("summary");
    assertThat(browser.text("details")).contains(name);
    assertThat(browser.evaluate("[document.images.length, document.scripts.length]"))
        .isEqualTo(List.of(0, 2));
  }

  @Test
  void widenedWeightsBelongToTheirLayer() {
    open(
        "layers",
        "convert",
        Outcome.SAVED_MODEL,
        "-o",
        folder.resolve("m.tflite"),
        "--quantize=fp16",
        "--no-verify",
        "--report");
    assertThat(browser.text("header")).contains("Not verified");
    assertThat(browser.text("#layers-tab table"))
        .doesNotContain("DEQUANTIZE")
        .containsPattern("(?s)conv2d_3_1.*4.6\\d kB");
    assertThat(page("overview")).contains("DEQUANTIZE", "The check was turned off");
  }

  @Test
  void placementTellsWhatStaysOnTheCpuAndWhy() throws IOException {
    Path model =
        Outcome.model(
            folder.resolve("m.ir"),
            """
            ["x"] -> ["y"] (%x: f32[1,64]) {
              %a = nn.tanh %x @ node{path="first"}
              %b = nn.atan2 %a, %x @ node{path="angle"}
              %y = nn.sigmoid %b @ node{path="last"}
              return %y
            }\
            """);
    String devices = "operators.map((node) => node.partition.device)";
    open(
        "placement",
        "convert",
        model,
        "-o",
        folder.resolve("m.tflite"),
        "--target=gpu",
        "--report");
    assertThat(browser.text("#placement-tab")).contains("2 of 3", "angle", "GPU cannot run ATAN2");
    assertThat(browser.evaluate(devices)).isEqualTo(List.of("GPU", "CPU", "GPU"));
    open("placement", "place", model, "--devices=GPU", "--html");
    assertThat(browser.text("#placement-tab"))
        .contains("ATAN2", "Cost, with transfers", "estimated");
    assertThat(browser.evaluate(devices + "[1]")).isEqualTo("CPU");
    assertThat(page("graph")).contains("GPU", "CPU");
  }

  @ParameterizedTest
  @ValueSource(strings = {"m.tflite", "m.mlir"})
  void aBranchLeadsToItsBodies(String output) throws IOException {
    Path model =
        Files.writeString(
            folder.resolve("source.mlir"),
            """
            func.func @main(%p: tensor<i1>, %x: tensor<2xf32>) -> tensor<2xf32> {
              %y = "stablehlo.if"(%p) ({
                %a = stablehlo.tanh %x : tensor<2xf32>
                stablehlo.return %a : tensor<2xf32>
              }, {
                %b = stablehlo.sine %x : tensor<2xf32>
                stablehlo.return %b : tensor<2xf32>
              }) : (tensor<i1>) -> tensor<2xf32>
              return %y : tensor<2xf32>
            }\
            """);
    open("graph", "convert", model, "-o", folder.resolve(output), "--report");
    browser.evaluate("openNode(operators.find((node) => node.bodies.length))");
    browser.click("aside .body");
    assertThat(browser.text("aside h2")).isEqualTo("If 1, then");
    assertThat(
            (String) browser.evaluate("graphView.canvas.graph.nodes.map((node) => node.op).join()"))
        .containsIgnoringCase("tanh");
    assertThat(page("overview")).contains("counting every branch").doesNotContain("loop");
  }

  @Test
  void scrollingFollowsTheMainChainOfAWideGraph() throws IOException {
    // Each step has five dead ends on its left, so the chain runs ever further to the right.
    StringBuilder body = new StringBuilder();
    List<String> results = new ArrayList<>();
    for (int i = 1; i <= 30; i++) {
      for (int end = 0; end < 5; end++) {
        body.append("%%e%d_%d = nn.add %%v%d, f32[4][%d]\n".formatted(i, end, i - 1, end + 1));
        results.add("%%e%d_%d".formatted(i, end));
      }
      body.append("%%v%d = nn.tanh %%v%d\n".formatted(i, i - 1));
    }
    results.add("%v30");
    String names = String.join("\", \"", results);
    String text =
        "[\"x\"] -> [\"%s\"] (%%v0: f32[4]) { %s return %s }"
            .formatted(names, body, String.join(", ", results));
    open("graph", "inspect", Outcome.model(folder.resolve("wide.ir"), text), "--html");
    String shown = "graphView.canvas.layout.chain.filter((node) => graphView.canvas.shows(node))";
    double start = browser.number(VIEW + ".x");
    assertThat(browser.number(shown + ".length")).isPositive();
    for (int turn = 0; turn < 3; turn++) {
      browser.scroll(400, 400, 400);
      assertThat(browser.number(shown + ".length")).isPositive();
    }
    assertThat(browser.number(VIEW + ".x") - start).isGreaterThan(3000);
    browser.type("#canvas", "--");
    assertThat(browser.number("graphView.canvas.mapFrame[2] / graphView.canvas.mapping.scaleX"))
        .isCloseTo(browser.number("canvas.clientWidth / " + VIEW + ".zoom"), within(1.0));
    String cut =
        "graphView.canvas.shortened(canvas.getContext('2d'), 'A' + '_'.repeat(99) + 'Z', %s)";
    assertThat((String) browser.evaluate(cut.formatted(false))).matches("A_+…");
    assertThat((String) browser.evaluate(cut.formatted(true))).matches("…_+Z");
  }

  @Test
  void loopsShowTheirBodiesAndTheHistoryKeepsThePlace() throws IOException {
    String loop =
        """
        %OUT:2 = stablehlo.while(%i = %zero, %h = %IN) : tensor<i32>, tensor<1x8xf32>
        cond {
          %go = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %go : tensor<i1>
        } do {
          %w = stablehlo.constant dense<0.WEIGHT> : tensor<8x8xf32>
          %p = stablehlo.dot %h, %w : (tensor<1x8xf32>, tensor<8x8xf32>) -> tensor<1x8xf32>
          %j = stablehlo.add %i, %one : tensor<i32>
          stablehlo.return %j, %p : tensor<i32>, tensor<1x8xf32>
        }
        """;
    String text =
        """
        func.func @main(%n: tensor<i32>, %x: tensor<1x8xf32>) -> tensor<1x8xf32> {
          %zero = stablehlo.constant dense<0> : tensor<i32>
          %one = stablehlo.constant dense<1> : tensor<i32>
        """
            + loop.replace("OUT", "a").replace("IN", "x").replace("WEIGHT", "1")
            + loop.replace("OUT", "b").replace("IN", "a#1").replace("WEIGHT", "2")
            + "return %b#1 : tensor<1x8xf32> }";
    Path model = Files.writeString(folder.resolve("loops.mlir"), text);
    open("", "convert", model, "-o", folder.resolve("m.tflite"), "--no-verify", "--report");
    assertThat(browser.text(".tiles")).contains("128", "counting one iteration of each loop");
    assertThat(page("layers")).contains("Inside: 64 multiply-adds");
    browser.click("#layers-tab tbody tr:nth-child(2) .link");
    assertThat(browser.text("aside"))
        .containsPattern("One iteration\\s+64 multiply-adds, 50% of all")
        .containsPattern("Size inside\\s+\\d operators, 2\\d\\d B");
    assertThat(browser.evaluate("new Set(report.graphs.map((graph) => graph.name)).size"))
        .isEqualTo(5);

    browser.click("aside div:has(> .body) + div > .body");
    assertThat(browser.text("aside")).contains("Loop 2, body", "Run by", "WHILE");
    browser.type("#canvas", Browser.DOWN + "+");
    String place = "[location.hash, document.querySelector('aside').innerText, " + VIEW + "]";
    browser.evaluate("new Promise((done) => setTimeout(done, 200))");
    Object inside = browser.evaluate(place);
    browser.press("refresh");
    assertThat(browser.evaluate(place)).isEqualTo(inside);
    browser.click("#up");
    assertThat(browser.text("aside")).contains("WHILE", "Loop 2, condition");
    browser.press("back");
    assertThat(browser.evaluate(place)).isEqualTo(inside);
    browser.press("back");
    assertThat(browser.text("aside h2")).isEqualTo("WHILE");
    browser.press("back");
    assertThat(browser.text("nav [aria-current]")).isEqualTo("Layers");
  }

  @ParameterizedTest
  @ValueSource(strings = {"--per-tensor", "--strict"})
  void theOfferedRecipeLowersTheError(String flag) throws IOException {
    String name = "it's $(exit 1) `exit 2` !! * é\\nEND";
    // One channel's weights are too small for the scale of the other's.
    String text =
        """
        ["x"] -> ["y"] (%x: f32[1,2]) {
          %a = nn.fully_connected %x, f32[2,2][9, 7, 0.1, 0.2], f32[2][0] @ node{path="NAME"}
          %y = nn.tanh %a @ node{path="last"}
          return %y
        }\
        """;
    Path model = Outcome.model(folder.resolve("a 'b' $c.ir"), text.replace("NAME", name));
    Npy.write(folder.resolve("x.npy"), new Samples(0, 1).next(TensorType.of(DType.F32, 200, 2)));
    Path output = folder.resolve("$m n.tflite");
    open(
        "quantization",
        "convert",
        model,
        "-o",
        output,
        "--quantize=int8",
        flag,
        "--calibration",
        folder.resolve("x.npy"),
        "--report");
    assertThat(browser.text("#costliest")).contains("$(exit 1)");
    double before = browser.number("report.quantization.error");

    assertThat(String.valueOf(browser.evaluate("document.documentElement.outerHTML")))
        .doesNotContain(folder.toString());

    Path recipe = Files.writeString(folder.resolve("mended.json"), browser.text("#remedy"));
    Outcome mended =
        tenon(
            "convert",
            model,
            "-o",
            output,
            "--recipe",
            recipe,
            "--calibration",
            folder.resolve("x.npy"),
            "--json");
    assertThat((Double) mended.succeeds().json("quantization", "error")).isLessThan(before / 2);
  }

  @Test
  void aModelWithNoOperatorsStillHasAPage() throws IOException {
    open(
        "graph",
        "inspect",
        Outcome.model(folder.resolve("m.ir"), "[\"x\"] -> [\"y\"] (%x: f32[]) { return %x }"),
        "--html");
    assertThat(browser.text("aside")).contains("0 operators");
    assertThat(page("overview")).contains("f32[]").doesNotContain("NaN", "undefined");
  }
}
