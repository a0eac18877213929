package dev.tenon.driver.onnx;

import static org.assertj.core.api.Assertions.assertThat;

import ai.onnxruntime.OrtException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Holds seeded random graphs to ONNX Runtime: as read, on the engine and on the real LiteRT. {@code
 * -Dtenon.graphs=N} and {@code -Dtenon.seed=S} choose others.
 */
final class RandomOnnxTest {
  private static final long GRAPHS = Long.getLong("tenon.graphs", 100);
  private static final long FIRST_SEED = Long.getLong("tenon.seed", 0);
  private static final int MOST_REPORTED = 25;

  @Test
  void agreeWithOnnxRuntime(@TempDir Path folder) throws IOException {
    List<Long> failed = new ArrayList<>();
    for (long seed = FIRST_SEED;
        seed < FIRST_SEED + GRAPHS && failed.size() < MOST_REPORTED;
        seed++) {
      if (seed > FIRST_SEED && seed % 1000 == 0) System.out.println("at seed " + seed);
      String text = RandomOnnx.of(seed);
      try {
        new OnnxCase(text).check(folder);
      } catch (AssertionError | RuntimeException | OrtException fault) {
        failed.add(seed);
        // A long run shows its faults as it goes.
        System.out.println(
            "seed " + seed + ": " + fault.toString().replace(text, "") + "\n" + text);
      }
    }
    assertThat(failed).as("the seeds that failed").isEmpty();
  }
}
