package dev.tenon.driver.lite;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.decompose.Decompositions;
import dev.tenon.core.ir.Program;
import dev.tenon.core.nn.Recurrences.LstmCell;
import dev.tenon.core.nn.Recurrences.Recurrent;
import dev.tenon.core.rewrite.Rewriter;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.LiteRt.Resolver;
import dev.tenon.formats.tflite.read.Decoders;
import dev.tenon.formats.tflite.schema.Builtin;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Holds every builtin operator to the real LiteRT: as Tenon runs it, and as Tenon writes it back.
 */
final class BuiltinsTest {
  private static final int SEEDS = Integer.getInteger("tenon.seeds", 2);

  /** Those with several subgraphs or operators have {@link FlowTest}. */
  private static final Set<Builtin> WITH_GRAPHS =
      EnumSet.of(
          Builtin.IF,
          Builtin.WHILE,
          Builtin.CALL_ONCE,
          Builtin.VAR_HANDLE,
          Builtin.READ_VARIABLE,
          Builtin.ASSIGN_VARIABLE,
          Builtin.HASHTABLE,
          Builtin.HASHTABLE_FIND,
          Builtin.HASHTABLE_IMPORT,
          Builtin.HASHTABLE_SIZE,
          Builtin.CALL,
          Builtin.CUSTOM,
          Builtin.DENSIFY);

  /** No runtime has a kernel for these. */
  private static final Set<Builtin> WITHOUT_MEANING =
      EnumSet.of(
          Builtin.CONCAT_EMBEDDINGS,
          Builtin.DELEGATE,
          Builtin.PLACEHOLDER_FOR_GREATER_OP_CODES,
          Builtin.STABLEHLO_CUSTOM_CALL);

  /** A line for each operator and each of its lists of types. */
  static List<String> lines() throws IOException {
    List<String> lines = new ArrayList<>();
    try (InputStream in =
        Objects.requireNonNull(BuiltinsTest.class.getResourceAsStream("builtins.txt"))) {
      for (String row :
          new String(in.readAllBytes(), UTF_8)
              .replaceAll("\n +", " ")
              .lines()
              .filter(each -> each.matches("[A-Z].*"))
              .toList()) {
        String[] sides = row.split(" +for +", 2);
        String[] head = sides[0].split(" ", 2);
        for (String name : head[0].split(",", -1)) {
          for (String variant : sides.length > 1 ? sides[1].split(" +", -1) : new String[] {""}) {
            String line = name + " " + head[1];
            String[] values = variant.split(";", -1);
            for (int i = 0; i < values.length; i++) line = line.replace("$" + (i + 1), values[i]);
            lines.add(line);
          }
        }
      }
    }
    return lines;
  }

  @Test
  void everyBuiltinHasADecoderAndACase() throws IOException {
    Set<String> tested =
        lines().stream().map(line -> line.split(" ", 2)[0]).collect(Collectors.toSet());
    for (Builtin builtin : Builtin.values()) {
      assertThat(Decoders.has(builtin))
          .as("%s has a decoder", builtin)
          .isEqualTo(!WITHOUT_MEANING.contains(builtin));
      boolean elsewhere =
          WITH_GRAPHS.contains(builtin)
              || WITHOUT_MEANING.contains(builtin)
              || builtin.name().startsWith("STABLEHLO_");
      assertThat(elsewhere || tested.contains(builtin.name()))
          .as("%s has a case", builtin)
          .isTrue();
    }
  }

  @ParameterizedTest
  @MethodSource("lines")
  void agreesWithLiteRt(String line) {
    int steps = line.contains("!step") ? 1 : 0;
    for (int seed = 0; seed < SEEDS; seed++) {
      SingleOperator file = new SingleOperator(line, seed);
      Resolver resolver = line.contains("!optimized") ? Resolver.BUILTIN : Resolver.REFERENCE;
      List<List<Tensor>> calls =
          Stream.generate(file::inputs).limit(line.contains("!once") ? 1 : 3).toList();
      List<Tensor> expected = Models.onLiteRt(file.model(), resolver, calls);
      Models.assertClose(
          file + " on Tenon", Models.onTenon(Models.read(file.model()), calls), expected, steps);
      Models.assertClose(
          file + " written back",
          Models.onLiteRt(Models.rewrite(file.model()), resolver, calls),
          expected,
          steps);
    }
  }

  static List<String> floatRecurrences() throws IOException {
    return lines().stream()
        .filter(line -> line.matches("\\w*(RNN|LSTM|SVDF) [^:]*: f32.*"))
        .toList();
  }

  /** With its state outside, no fused operator can hold a layer, so it is written as a loop. */
  @ParameterizedTest
  @MethodSource("floatRecurrences")
  void aRecurrentLayerDecomposes(String line) {
    for (int seed = 0; seed < 2 * SEEDS; seed++) {
      SingleOperator file = new SingleOperator(line, seed);
      Program fused = Models.read(file.model());
      Program loops =
          new Rewriter(
                  Decompositions.RULES, op -> op instanceof Recurrent || op instanceof LstmCell)
              .apply(fused);
      loops
          .bodies()
          .getFirst()
          .walk(
              operation ->
                  assertThat(operation.op()).isNotInstanceOfAny(Recurrent.class, LstmCell.class));
      List<List<Tensor>> calls = Stream.generate(file::inputs).limit(3).toList();
      Models.assertClose(
          file.toString(), Models.onTenon(loops, calls), Models.onTenon(fused, calls), 0);
    }
  }

  @Test
  void theManualListsEveryBuiltin() throws IOException {
    String manual = Files.readString(Path.of("../docs/reference/tflite-operators.md"));
    assertThat(Builtin.values())
        .allSatisfy(builtin -> assertThat(manual).contains("`" + builtin + "`"));
  }
}
