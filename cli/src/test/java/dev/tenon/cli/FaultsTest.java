package dev.tenon.cli;

import static dev.tenon.cli.Outcome.tenon;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.io.StagedFile;
import dev.tenon.formats.numpy.Npy;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Whatever befalls a command, the old output survives and the next run works. */
@EnabledOnOs(OS.LINUX)
final class FaultsTest {
  private static final String OLD = "the last good output";
  private static final String QUICK = "-XX:TieredStopAtLevel=1";

  @TempDir Path folder;
  private Path outputs;
  private Path output;
  private Path model;

  @BeforeEach
  void writeAModelAndAnOldOutput() throws IOException {
    outputs = Files.createDirectory(folder.resolve("outputs"));
    output = Files.writeString(outputs.resolve("m.tflite"), OLD);
    model =
        Outcome.model(
            folder.resolve("m.ir"),
            "[\"x\"] -> [\"y\"] (%x: f32[3]) { %y = nn.tanh %x return %y }");
  }

  private void assertNothingChanged() {
    assertThat(output).hasContent(OLD);
    assertThat(outputs.toFile().list()).containsExactly("m.tflite");
  }

  private void assertNextRunWorks() {
    tenon("convert", model, "-o", output, "--no-verify").succeeds();
    tenon("run", output).succeeds();
  }

  /** A cap on the size of files fails a write as a full disk does, and needs no privilege. */
  @Test
  void aFullDisk() throws Exception {
    Child.await(Child.start("ulimit -f 0", QUICK, "convert", model, "-o", output, "--no-verify"))
        .refuses("cannot write", "m.tflite", "that has room");
    assertNothingChanged();
    assertNextRunWorks();
  }

  @Test
  void aReadOnlyFolder() throws IOException {
    Files.setPosixFilePermissions(outputs, PosixFilePermissions.fromString("r-xr-xr-x"));
    assumeFalse(Files.isWritable(outputs), "this user may write anywhere");
    tenon("convert", model, "-o", output).refuses("m.tflite: permission is denied");
    assertNothingChanged();
  }

  /** Checking this model takes long enough for the signal to come while the draft exists. */
  private void stopInMidWrite(Consumer<Process> signal) throws Exception {
    Path slow =
        Outcome.model(
            folder.resolve("slow.ir"),
            "[\"x\"] -> [\"y\"] (%x: f32[1500,1500]) { %y = nn.matmul %x, %x, transposeLhs=false, transposeRhs=false return %y }");
    Process process = Child.start("", QUICK, "convert", slow, "-o", output);
    try {
      while (process.isAlive() && Objects.requireNonNull(outputs.toFile().list()).length == 1)
        Thread.sleep(1);
      signal.accept(process);
      assertThat(process.waitFor()).as("ended by the signal").isGreaterThan(128);
    } finally {
      process.destroyForcibly();
    }
  }

  @Test
  void anInterruptLeavesNoDraft() throws Exception {
    stopInMidWrite(Process::destroy);
    assertNothingChanged();
    assertNextRunWorks();
  }

  @Test
  void aKillLeavesADraftThatALaterRunRemoves() throws Exception {
    stopInMidWrite(Process::destroyForcibly);
    assertThat(output).hasContent(OLD);
    assertNextRunWorks();
    assertThat(outputs.toFile().list()).as("a fresh draft may be another command's").hasSize(2);
    try (Stream<Path> all = Files.list(outputs)) {
      for (Path each : all.toList())
        Files.setLastModifiedTime(each, FileTime.from(Instant.now().minus(Duration.ofDays(2))));
    }
    assertNextRunWorks();
    assertThat(outputs.toFile().list()).containsExactly("m.tflite");
  }

  @Test
  void twoWritersOfOneFileDoNotMix() {
    try (StagedFile first = new StagedFile(output);
        StagedFile second = new StagedFile(output)) {
      first.write(out -> out.write('a'));
      second.write(out -> out.write('b'));
      first.commit();
      assertThat(output).hasContent("a");
      second.commit();
    }
    assertThat(output).hasContent("b");
  }

  @Test
  void anOutputThatIsAlsoAnInput() throws IOException {
    assertNextRunWorks();
    byte[] before = Files.readAllBytes(output);
    Path link = Files.createSymbolicLink(folder.resolve("link.tflite"), output);
    for (Path same : List.of(output, link, outputs.resolve("../outputs/m.tflite")))
      tenon("convert", output, "-o", same, "--quantize=fp16")
          .refuses("--output would replace", "MODEL");
    assertThat(output).hasBinaryContent(before);
    Path data = folder.resolve("x.npy");
    Npy.write(data, Tensor.floats(Shape.of(3), 1, 2, 3));
    for (String input : List.of(data.toString(), "x=" + data))
      tenon("run", model, "--input", input, "-o", data)
          .refuses("--output would replace", "--input");
    tenon(
            "convert",
            model,
            "-o",
            output,
            "--quantize=int8",
            "--calibration",
            data,
            "--save-statistics",
            data)
        .refuses("--save-statistics would replace", "--calibration");
    assertThat(Npy.read(data).toFloats()).containsExactly(1, 2, 3);
  }

  @Test
  void aReplacedFileKeepsItsLinkAndPermissions() throws IOException {
    Files.setPosixFilePermissions(output, PosixFilePermissions.fromString("rw-------"));
    Path link = Files.createSymbolicLink(folder.resolve("link.tflite"), output);
    tenon("convert", model, "-o", link, "--no-verify").succeeds();
    assertThat(link).isSymbolicLink();
    assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(output)))
        .isEqualTo("rw-------");
    tenon("run", output).succeeds();
  }

  @Test
  void aClosedPipeIsNoErrorButLostResultsAre() throws Exception {
    Process process = Child.start("", QUICK, "opt", model);
    process.getInputStream().close();
    assertThat(process.getErrorStream()).isEmpty();
    assertThat(process.waitFor()).isZero();
    Child.await(
            Child.start(
                "ulimit -f 0; exec >'" + folder.resolve("out.txt") + "'", QUICK, "opt", model))
        .refuses("cannot write to standard output");
  }
}
