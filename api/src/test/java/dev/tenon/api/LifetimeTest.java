package dev.tenon.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.assertj.core.api.Assertions.within;

import dev.tenon.driver.run.Execution;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A model outlives its files, and its memory does not outlive it. */
final class LifetimeTest {
  @TempDir Path folder;

  /** A product whose row {@code r} of weights is r, r + 1, and so on. */
  private Path product(int size, String extension) throws IOException {
    String weights =
        IntStream.range(0, size * size)
            .mapToObj(i -> String.valueOf(i / size + i % size))
            .collect(Collectors.joining(","));
    Path text =
        Files.writeString(
            folder.resolve("product.ir"),
            """
            tenon.ir 1
            signature "serving_default" ["x"] -> ["y"] (%x: f32[1,N]) {
              %y = nn.fully_connected %x, f32[N,N][W], f32[N][0]
              return %y }"""
                .replace("N", String.valueOf(size))
                .replace("W", weights));
    Path file = folder.resolve("product." + extension);
    Converter.from(text).verify(false).convert(file);
    return file;
  }

  private static float[] firstUnit(int size) {
    float[] unit = new float[size];
    unit[0] = 1;
    return unit;
  }

  private static void assertCounts(float[] values) {
    for (int i = 0; i < values.length; i++) assertThat(values[i]).isEqualTo(i);
  }

  /** Writes in place, as cp does. */
  private static void spoil(Path file, long bytes) throws IOException {
    Files.write(file, new byte[(int) bytes]);
  }

  @ParameterizedTest
  @CsvSource({"40,tflite", "300,tflite", "300,mlirbc", "300,mlir"})
  void aModelOutlivesItsFile(int size, String extension) throws IOException {
    Path file = product(size, extension);
    Tensor input = Tensor.of(firstUnit(size), 1, size);
    try (Model overwritten = Model.load(file);
        Model truncated = Model.load(file)) {
      spoil(file, Files.size(file));
      assertCounts(overwritten.newSession(1).run(input).toFloatArray());
      spoil(file, 0);
      Files.delete(file);
      assertCounts(truncated.newSession(1).run(input).toFloatArray());
    }
  }

  @Test
  void aSavedModelOutlivesItsFolder() throws IOException {
    List<Path> copies = new ArrayList<>();
    try (Stream<Path> all = Files.walk(Examples.MODEL)) {
      for (Path each : all.toList())
        copies.add(Files.copy(each, folder.resolve("m").resolve(Examples.MODEL.relativize(each))));
    }
    try (Model model = Model.load(copies.getFirst())) {
      for (Path each : copies) if (Files.isRegularFile(each)) spoil(each, Files.size(each));
      assertThat(model.newSession(1).run(Examples.IMAGES).toFloatArray())
          .containsExactly(Examples.SCORES, within(1e-5f));
    }
  }

  @Test
  @EnabledOnOs({OS.LINUX, OS.MAC})
  void anInterpreterOutlivesItsFileAndItsMapping() throws IOException {
    Path file = product(300, "tflite");
    try (FileChannel channel = FileChannel.open(file);
        Interpreter named = new Interpreter(file.toFile());
        Interpreter mapped =
            new Interpreter(channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size()))) {
      spoil(file, 0);
      for (Interpreter each : List.of(named, mapped)) {
        float[][] result = new float[2][300];
        // The second row makes the interpreter read its model again.
        each.run(new float[][] {firstUnit(300), firstUnit(300)}, result);
        Arrays.stream(result).forEach(LifetimeTest::assertCounts);
      }
    }
  }

  private static void collectUntil(Callable<Boolean> freed) throws Exception {
    for (int tries = 0; tries < 200 && !freed.call(); tries++) {
      System.gc();
      Thread.sleep(10);
    }
    assertThat(freed.call()).isTrue();
  }

  @Test
  void aDroppedSessionIsClosedButNotWhileItsBoundCallLives() throws Exception {
    float[] scores = new float[Examples.SCORES.length];
    try (Model model = Model.load(Examples.MODEL)) {
      Runnable call =
          model
              .newSession(2)
              .bind(
                  "serving_default",
                  Map.of("image", Examples.IMAGES),
                  Map.of("scores", MemorySegment.ofArray(scores)));
      Execution dropped = model.newSession(2).execution();
      collectUntil(
          () ->
              catchThrowable(() -> dropped.call(Map.of("image", Examples.IMAGES.stored)))
                  instanceof IllegalStateException);
      call.run();
      assertThat(scores).containsExactly(Examples.SCORES, within(1e-5f));
    }
  }

  @Test
  void aSessionThatInheritsPlansInheritsNothingElse() throws IOException {
    Path counter =
        Files.writeString(
            folder.resolve("counter.ir"),
            """
            tenon.ir 1
            global "total" : f32[1] = f32[1][100]
            signature "serving_default" ["x"] -> ["y"] (%x: f32[1]) {
              %old = nn.read_variable name="total", type=f32[1]
              %y = nn.add %old, %x
              nn.write_variable %y, name="total"
              return %y }""");
    Tensor one = Tensor.of(new float[] {1}, 1);
    try (Model model = Model.load(counter)) {
      Session first = model.newSession(1);
      Runnable bound =
          first.bind(
              "serving_default",
              Map.of("x", one),
              Map.of("y", MemorySegment.ofArray(new float[1])));
      bound.run();
      Tensor kept = first.run(one);
      first.close();
      first.close();
      Session second = model.newSession(1);
      Session third = model.newSession(1);
      assertThat(catchThrowable(bound::run)).isInstanceOf(IllegalStateException.class);
      assertThat(second.run(one).toFloatArray()).containsExactly(101);
      assertThat(third.run(one).toFloatArray()).containsExactly(101);
      assertThat(kept.toFloatArray()).containsExactly(102);
    }
  }

  /** A service whose operator refers back to the service, and so to its model. */
  private static final class Service {
    final Model model =
        Model.load(Source.of(Examples.MODEL), Map.of("Unused", (inputs, _) -> echo(inputs)));

    List<Tensor> echo(List<Tensor> inputs) {
      return model.hasState() ? List.of() : inputs;
    }
  }

  @Test
  @EnabledOnOs(OS.LINUX)
  void droppedModelsFreeTheirCodeAndThreads() throws Exception {
    Footprint before = Footprint.now();
    for (int i = 0; i < 3; i++) new Service().model.newSession(4).run(Examples.IMAGES);
    collectUntil(
        () -> {
          Footprint after = Footprint.now();
          return after.codeKb() <= before.codeKb() && after.threads() <= before.threads();
        });
  }

  @Test
  void resizingKeepsTheVariables() throws IOException {
    Path text =
        Files.writeString(
            folder.resolve("state.ir"),
            """
            tenon.ir 1
            global "total" : f32[] = f32[][0]
            global "last" : f32[1] = f32[1][0]
            signature "serving_default" ["x"] -> ["sum", "before"] (%x: f32[1]) {
              %old = nn.read_variable name="total", type=f32[]
              %new = nn.add %old, f32[][1]
              nn.write_variable %new, name="total"
              %sum = nn.add %x, %new
              %before = nn.read_variable name="last", type=f32[1]
              nn.write_variable %x, name="last"
              return %sum, %before }""");
    Path file = folder.resolve("state.tflite");
    Converter.from(text).convert(file);
    try (Interpreter interpreter = new Interpreter(file.toFile())) {
      float[] last = {0};
      int calls = 0;
      for (float[] x :
          List.of(
              new float[] {10}, new float[] {20, 30, 40}, new float[] {50}, new float[] {60, 70})) {
        interpreter.resizeInput(0, new int[] {x.length});
        interpreter.allocateTensors();
        float[] sum = new float[x.length];
        float[] before = new float[last.length];
        interpreter.runSignature(Map.of("x", x), Map.of("sum", sum, "before", before));
        assertThat(sum[0]).isEqualTo(x[0] + ++calls);
        assertThat(before).containsExactly(last);
        last = x;
      }
    }
  }
}
