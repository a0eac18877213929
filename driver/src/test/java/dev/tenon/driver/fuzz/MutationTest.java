package dev.tenon.driver.fuzz;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A damaged file is refused or works. Nothing else may happen, whichever part of it is wrong. */
final class MutationTest {
  private static final long SEED = Long.getLong("tenon.seed", 0);
  private static final int TRIALS = Integer.getInteger("tenon.trials", 1);
  private static final int CHANGES_PER_FILE = 20;

  @BeforeAll
  static void lowerLimits() {
    FuzzTarget.LIMITS.forEach((limit, most) -> System.setProperty(limit.property(), most));
  }

  @AfterAll
  static void restoreLimits() {
    FuzzTarget.LIMITS.keySet().forEach(limit -> System.clearProperty(limit.property()));
  }

  @ParameterizedTest
  @CsvSource({
    "TFLITE, 200",
    "CHECKPOINT, 30",
    "MLIR_TEXT, 100",
    "MLIR_BYTECODE, 100",
    "IR_TEXT, 200",
    "NPY, 50",
    "ONNX, 200",
    "RUN, 60"
  })
  void givesAResultOrADiagnostic(FuzzTarget target, int files) throws IOException {
    Mutator mutator = new Mutator(SEED);
    List<Supplier<byte[]>> seeds = target.seeds.get();
    Map<String, Path> findings = new TreeMap<>();
    Set<Boolean> outcomes = new HashSet<>();
    for (int i = 0; i < files * TRIALS; i++) {
      Optional<byte[]> sound = Seeds.make(mutator.pick(seeds));
      for (int change = 0; change < CHANGES_PER_FILE && sound.isPresent(); change++) {
        byte[] file = mutator.damage(sound.get());
        try {
          outcomes.add(target.accepts(file));
        } catch (RuntimeException | VirtualMachineError e) {
          if (!findings.containsKey(kind(e)))
            findings.put(kind(e), Files.write(Files.createTempFile("tenon-finding-", ""), file));
        }
      }
    }
    assertThat(findings).isEmpty();
    assertThat(outcomes).containsExactlyInAnyOrder(true, false);
  }

  private static String kind(Throwable fault) {
    return fault.getClass().getSimpleName()
        + Stream.of(fault.getStackTrace())
            .filter(at -> at.getClassName().startsWith("dev.tenon"))
            .limit(3)
            .map(at -> at.getFileName() + ":" + at.getLineNumber())
            .toList();
  }
}
