package dev.tenon.cli;

import static dev.tenon.cli.Outcome.tenon;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.numpy.Npz;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Timing a model at many sizes. The arithmetic is tested on a clock that the test moves itself. */
final class BenchCommandTest {
  private static final String JOIN =
      "[\"x\", \"mask\"] -> [\"y\"] (%x: f32[?,n], %mask: f32[1,n]) { %y = nn.concat data=[%x, %mask], axis=0 return %y }";

  @TempDir Path folder;

  private Path model() throws IOException {
    return Outcome.model(folder.resolve("m.ir"), JOIN);
  }

  @Test
  void timingsTellANewShapeFromARepeatedOne() {
    long[] nanos = {0};
    Set<Integer> seen = new HashSet<>();
    List<Timings.Call> calls =
        IntStream.rangeClosed(1, 200)
            .mapToObj(
                size ->
                    new Timings.Call(
                        List.of(Shape.of(size)),
                        () -> nanos[0] += (seen.add(size) ? 3_000_000L : 1_000_000L) * size))
            .toList();
    Timings timings = Timings.measure(calls, () -> nanos[0]);
    assertThat(timings.first()).isEqualTo(3);
    assertThat(timings.warm()).hasSize(200);
    assertThat(timings.median()).isEqualTo(101);
    assertThat(timings.percentile99()).isEqualTo(198);
    assertThat(timings.unseen()).isEqualTo(new Timings.Unseen(100, 3 * 151, 3));
  }

  @Test
  void aRangeGivesEachSizeToAllInputsThatShareIt() throws IOException {
    Outcome outcome = tenon("bench", model(), "--input-shape=x=2,3..9", "--json").succeeds();
    assertThat(outcome.json("shapes")).isEqualTo(7);
    assertThat(outcome.json("unseen_shapes")).isEqualTo(3);
    assertThat(((Number) outcome.json("p99_ms")).doubleValue())
        .isGreaterThanOrEqualTo(((Number) outcome.json("median_ms")).doubleValue());
  }

  @Test
  void aFolderGivesOneCallForEachFile() throws IOException {
    Path inputs = Files.createDirectory(folder.resolve("inputs"));
    tenon("bench", model(), "--input", inputs).refuses("inputs", "has no files");
    long[] lengths = {2, 5, 2, 4};
    for (int i = 0; i < lengths.length; i++) {
      Tensor row = Tensor.zeros(TensorType.of(DType.F32, 1, lengths[i]));
      Npz.write(inputs.resolve(i + ".npz"), Map.of("x", row, "mask", row));
    }
    assertThat(tenon("bench", model(), "--input", inputs).succeeds().out())
        .containsPattern("shapes +3\\R")
        .containsPattern("99% within +[0-9.]+ ms")
        .containsPattern("new shape +[0-9.]+ ms, [0-9.]+ times the same call repeated");
    Npz.write(inputs.resolve("odd.npz"), Map.of("x", Tensor.zeros(TensorType.of(DType.F32, 3))));
    tenon("bench", model(), "--input", inputs).refuses("odd.npz");
    tenon("bench", model(), "--input", inputs, "--input", inputs).isWrongUsage("only one");
  }

  @Test
  void rangesAreRefusedWhereTheyMeanNothing() throws IOException {
    tenon("run", model(), "--input-shape=x=2,3..9").isWrongUsage("only `tenon bench`");
    tenon("bench", model(), "--input-shape=x=2,9..3").isWrongUsage("smaller end first");
    tenon("bench", model(), "--input-shape=x=2,3..").isWrongUsage("not a list of sizes");
    tenon("bench", model(), "--input-shape=x=2,3..9", "--input=in.npz")
        .isWrongUsage("random inputs");
  }
}
