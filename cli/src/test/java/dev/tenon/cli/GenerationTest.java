package dev.tenon.cli;

import static dev.tenon.cli.Outcome.tenon;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.model.UserFiles;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The model's best token is the sum of its cache, its mask and the new positions. */
final class GenerationTest {
  private static final Path MODEL = Outcome.ROOT.resolve("examples/generation/counter.ir");
  private static final String[] FEED = {"--feed", "present.*=past_key_values.*"};

  @TempDir Path folder;

  private static Tensor rows(int count, long... values) {
    return Tensor.vector(DType.I64, values).reshape(Shape.of(count, values.length / count));
  }

  private Outcome run(Map<String, Tensor> inputs, Object... flags) {
    Path file = folder.resolve("in.npz");
    UserFiles.writeArrays(file, inputs);
    return tenon("run", MODEL, "--input", file, FEED, flags);
  }

  @Test
  void generatesWithAMaskAndPositionsOfItsOwn() {
    assertThat(run(Map.of("input_ids", rows(1, 1, 2)), "--generate", 3).succeeds().out())
        .contains("tokens: i64[1,3] [6, 14, 30]");
  }

  @Test
  void paddingTakesNoPositions() {
    Tensor ids = rows(2, 1, 2, 0, 3);
    Map<String, Tensor> left = Map.of("input_ids", ids, "attention_mask", rows(2, 1, 1, 0, 1));
    assertThat(run(left, "--generate", 2).succeeds().out()).contains("i64[2,2] [6, 14, 4, 10]");
    run(Map.of("input_ids", ids, "attention_mask", rows(2, 1, 1, 1, 0)), "--generate", 2)
        .refuses("ends in padding");
  }

  @Test
  void aGivenCacheCountsOnlyForTheFirstCall() {
    Tensor one = rows(1, 1);
    Tensor past = Tensor.floats(Shape.of(1, 1, 1), 7);
    Map<String, Tensor> inputs =
        Map.of(
            "input_ids",
            one,
            "attention_mask",
            one,
            "position_ids",
            one,
            "past_key_values.0.key",
            past);
    assertThat(run(inputs, "--repeat", 2).succeeds().out()).contains("f32[1,3,1] [7.0, 1.0, 1.0]");
  }

  @Test
  void benchGivesTokensASecond() throws IOException {
    Outcome outcome = tenon("bench", MODEL, FEED, "--generate", 3, "--json").succeeds();
    assertThat(((Number) outcome.json("tokens_per_second")).doubleValue()).isPositive();
  }

  @Test
  void needsACacheAndAPrompt() {
    tenon("run", MODEL, "--generate", 3).isWrongUsage("needs --feed");
    tenon("run", MODEL, FEED, "--generate", 3).refuses("no prompt");
  }
}
