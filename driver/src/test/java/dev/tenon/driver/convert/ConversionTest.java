package dev.tenon.driver.convert;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.compiler.Pass;
import dev.tenon.compiler.Passes;
import dev.tenon.compiler.Pipeline;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.LiteRt;
import dev.tenon.driver.verify.Verdict;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.WriteOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

final class ConversionTest {
  @SuppressWarnings("NullAway.Init") // JUnit sets it.
  @TempDir
  Path folder;

  private static String signature(String name, String parameters, String operations) {
    return "signature \"%s\" [\"x\"] -> [\"y\"] (%s) { %s return %%y }\n"
        .formatted(name, parameters, operations);
  }

  private static String model(String input, String operations) {
    return signature("serving_default", "%x: " + input, operations);
  }

  private Path output() {
    return folder.resolve("out.tflite");
  }

  private Conversion.Report convert(String text, Map<String, Tensor> inputs, String... planted)
      throws IOException {
    Path model = Files.writeString(folder.resolve("model.ir"), "tenon.ir 1\n" + text);
    List<Pass> passes = new ArrayList<>(Passes.standard().passes());
    List<Rule> wrong = WrongRules.RULES;
    passes.add(
        new Pass(
            "planted",
            wrong.stream().filter(rule -> List.of(planted).contains(rule.name())).toList()));
    return Conversion.convert(
        model,
        output(),
        new ConvertOptions(
            ReadOptions.WHOLE,
            WriteOptions.DEFAULT,
            new Pipeline(passes),
            true,
            inputs,
            null,
            null,
            null));
  }

  private Conversion.Report convert(String text, String... planted) throws IOException {
    return convert(text, Map.of(), planted);
  }

  private static final String AT = " @ layer{name=\"culprit\", node=node{path=\"n\"}} ";

  /** Right rewrites on both sides of the wrong one give the bisection something to search. */
  private static String amongOthers(String operation) {
    return model(
        "f32[n,16]",
        "%n = nn.neg %x  %p = nn.neg %n  %in = nn.div %p, f32[][1]  %out = "
            + operation
            + AT
            + "%s = nn.sub %out, f32[][0]  %y = nn.mul f32[][1], %s");
  }

  private static final String STATEFUL =
      "global \"sum\" : f32[2] = f32[2][0]\n"
          + model(
              "f32[2]",
              "%v = nn.read_variable name=\"sum\", type=f32[2]"
                  + AT
                  + "%y = nn.add %v, %x  nn.write_variable %y, name=\"sum\"");

  private static final String COUNTED =
      """
      %k, %y = nn.while initial=[i32[][0], %x],
        condition=(%i: i32[], %a: f32[2]) { %c = nn.less %i, i32[][LIMIT] AT return %c },
        body=(%j: i32[], %b: f32[2]) { %m = nn.add %j, i32[][1]  %t = nn.neg %b  return %m, %t }
      """
          .replace("AT", AT);

  static Stream<Arguments> faults() {
    return Stream.of(
        Arguments.of("swapsOperands", amongOthers("nn.sub f32[][1], %in")),
        Arguments.of("approximatesGelu", amongOthers("nn.gelu %in")),
        Arguments.of(
            "forgetsEpsilon",
            amongOthers("nn.layer_norm %in, f32[16][1], f32[16][0], epsilon=1e-5")),
        Arguments.of("forgetsUpperBound", amongOthers("nn.clamp %in, low=0, high=6")),
        Arguments.of("roundsASixth", amongOthers("nn.mul %in, f32[][0.16666667]")),
        Arguments.of("bakesInTheBatch", amongOthers("nn.reduce_mean %in, axes=[0], keepDims=true")),
        Arguments.of("freezesAVariable", STATEFUL),
        Arguments.of("neverEndsALoop", model("f32[2]", COUNTED.replace("LIMIT", "3"))),
        Arguments.of(
            "looksUpWithoutAGuard",
            model(
                "i32[16]",
                "%h = nn.one_hot %x, i32[][2], f32[][1], f32[][1e-30], axis=1  %y = nn.fully_connected %h, f32[1,2][1, 2], f32[1][0]"
                    + AT)),
        Arguments.of(
            "approximatesGelu",
            model("f32[2]", "%y = nn.tanh %x")
                + signature("other", "%x: f32[16]", "%y = nn.gelu %x" + AT)),
        // Only the rows that the mask leaves show the fault.
        Arguments.of(
            "approximatesGelu",
            model("f32[16,4]", "%g = nn.gelu %x" + AT + "%y = nn.add %g, f32[4][0, 0, 0, -1e9]")));
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("faults")
  void namesAWrongRuleAndConvertsWithoutIt(String rule, String text) throws IOException {
    assertThat(convert(text).warnings()).isEmpty();
    byte[] right = Files.readAllBytes(output());
    Files.delete(output());

    Conversion.Report report = convert(text, rule);

    assertThat(report.warnings())
        .singleElement()
        .asString()
        .contains("warning[verification]: the rule " + rule, "layer 'culprit'");
    assertThat(report.verdict()).isInstanceOf(Verdict.Agrees.class);
    assertThat(output()).hasBinaryContent(right);
  }

  @Test
  void writesNothingIfTheSecondAttemptFailsToo() throws IOException {
    Files.writeString(output(), "old");
    String text = model("f32[16]", "%g = nn.gelu %x  %y = nn.sub f32[][1], %g");
    assertThatThrownBy(() -> convert(text, "approximatesGelu", "swapsOperands"))
        .isInstanceOf(Refusal.class)
        .hasMessageContainingAll("error[verification]", "approximatesGelu", "nothing was written");
    assertThat(output()).hasContent("old");
    assertThat(folder.toFile().list()).containsExactlyInAnyOrder("model.ir", "out.tflite");
  }

  /** The logistic map, which doubles an error in about every step. */
  private static String chaos(int steps) {
    StringBuilder text = new StringBuilder("%v0 = nn.sigmoid %x\n");
    for (int i = 0; i < steps; i++) {
      text.append(
          "%%q%d = nn.square %%v%d  %%d%d = nn.sub %%v%d, %%q%d  %%v%d = nn.mul %%d%d, f32[][3.9]\n"
              .formatted(i, i, i, i, i, i + 1, i));
    }
    return text + "%y = nn.abs %v" + steps;
  }

  static Stream<String> touchyModels() {
    String twoWays =
        "%a = nn.mul %x, f32[][3.9]  %t = nn.mul %x, f32[][7.8]  %b = nn.mul %t, f32[][0.5]  ";
    return Stream.of(
        model("f32[256]", chaos(16)),
        model("f32[256]", chaos(80)),
        model(
            "f32[256]",
            twoWays
                + "%p = nn.pack data=[%a, %b], axis=1  %y = nn.arg_max %p, axis=1, indexType=i32"),
        model("f32[256]", twoWays + "%y = nn.greater %a, %b"),
        model("f32[256]", twoWays + "%y = nn.sub %a, %b"),
        model(
            "f32[20000]",
            "%a = nn.mul %x, f32[][3.9]  %s = nn.square %a  %m = nn.mul %s, f32[][1000]  %y = nn.floor %m"));
  }

  @ParameterizedTest(name = "{index}")
  @MethodSource("touchyModels")
  void doesNotBlameARuleForRounding(String text) throws IOException {
    Conversion.Report report = convert(text, "roundsDifferently");
    assertThat(report.events()).anyMatch(event -> event.rule().equals("roundsDifferently"));
    assertThat(report.warnings()).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "%y = nn.greater %e, f32[][0]",
        "%f = nn.ceil %e  %m = nn.reduce_mean %f, axes=[1], keepDims=true  %d = nn.sub %f, %m  %y = nn.div f32[][1], %d"
      })
  void doesNotBlameARuleForATailThatItFlushes(String use) throws IOException {
    Conversion.Report report =
        convert(model("f32[8,16]", "%e = nn.erfc %x  " + use), "flushesATail");
    assertThat(report.events()).anyMatch(event -> event.rule().equals("flushesATail"));
    assertThat(report.warnings()).isEmpty();
  }

  @Test
  void findsAWrongRuleInAModelThatAmplifiesRounding() throws IOException {
    String text =
        model("f32[256]", "%g = nn.gelu %x " + chaos(16).replace("sigmoid %x", "sigmoid %g"));
    assertThat(convert(text, "approximatesGelu", "roundsDifferently").warnings())
        .singleElement()
        .asString()
        .contains("approximatesGelu");
  }

  static Stream<Arguments> uncheckable() {
    return Stream.of(
        Arguments.of(
            "custom operator Mine",
            model(
                "f32[2]",
                "%y = nn.custom inputs=[%x], name=\"Mine\", options=u8[0][], results=[f32[2]]")),
        Arguments.of(
            "random numbers",
            model(
                "f32[2]",
                "%r = nn.random_uniform i32[1][2], dtype=f32, seed=0, seed2=0  %y = nn.add %x, %r")),
        Arguments.of(
            "more than 10000 steps", model("f32[2]", COUNTED.replace("LIMIT", "2000000000"))),
        Arguments.of(
            "rejects seeded inputs",
            model(
                "i32[2]",
                "%i = nn.add %x, i32[][1000]  %y = nn.gather f32[2][1, 2], %i, axis=0, batchAxes=0")),
        Arguments.of(
            "NaN in the source",
            model("f32[2]", "%a = nn.abs %x  %n = nn.sub f32[][-1], %a  %y = nn.log %n")));
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("uncheckable")
  void saysWhyItCannotCheckAndStillWrites(String reason, String text) throws IOException {
    assertThat(convert(text).verdict().summary()).startsWith("not verified: ").contains(reason);
    assertThat(output()).isNotEmptyFile();
  }

  @Test
  void reportsWhatWasCoveredAndWhatWasNot() throws IOException {
    assertThat(convert(STATEFUL).verdict().summary())
        .contains(
            "verified: largest relative error 0.0e+00 over 16 calls of 1 signature on seeded inputs, carrying state");
    String noise =
        signature("noise", "%x: i32[1]", "%y = nn.random_normal %x, dtype=f32, seed=0, seed2=0");
    assertThat(convert(STATEFUL + noise).verdict().summary())
        .startsWith("partly verified")
        .contains("in 'noise', nn.random_normal");
  }

  @Test
  void seededIndicesSpanTheirTableAndSizesSuitTheModel() throws IOException {
    String lookup =
        model(
            "i64[64]",
            "%i = nn.cast %x, to=i32  %y = nn.gather f32[3][1, 2, 30], %i, axis=0, batchAxes=0");
    assertThat(convert(lookup).verdict()).isInstanceOf(Verdict.Agrees.class);
    assertThat(convert(model("f32[n,m]", "%y = nn.reshape %x, i32[2][-1, 32]")).verdict())
        .isInstanceOf(Verdict.Agrees.class);
  }

  @Test
  void usesTheGivenInputs() throws IOException {
    String text = model("f32[2]", "%s = nn.mul %x, f32[][0.01]  %y = nn.clamp %s, low=0, high=6");
    Tensor large = Tensor.floats(Shape.of(2), 1000, 1);
    Conversion.Report report = convert(text, Map.of("x", large), "forgetsUpperBound");
    assertThat(report.warnings()).hasSize(1);
    assertThat(report.verdict().summary()).endsWith("1 call of 1 signature with the given inputs");
    try (LiteRt runtime = new LiteRt(Files.readAllBytes(output()), LiteRt.Resolver.STOCK)) {
      assertThat(runtime.call("serving_default", List.of(large)).getFirst().toFloats())
          .containsExactly(6, 0.01f);
    }
    assertThatThrownBy(() -> convert(text, Map.of("z", large)))
        .hasMessageContaining("there is no input 'z'");
  }
}
