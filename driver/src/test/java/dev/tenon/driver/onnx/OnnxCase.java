package dev.tenon.driver.onnx;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ai.onnxruntime.OrtException;
import dev.tenon.compiler.Passes;
import dev.tenon.core.build.Assertions;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.core.text.Tokens;
import dev.tenon.core.verify.Verifier;
import dev.tenon.driver.LiteRt;
import dev.tenon.driver.run.Kernels;
import dev.tenon.driver.run.Runners;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.ReadOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * Holds one {@link OnnxText} model to ONNX Runtime: as it is read, optimized on the engine, and as
 * a .tflite on the real LiteRT. These words may follow the model.
 *
 * <ul>
 *   <li>{@code within 0.01} allows that absolute difference, between integers too.
 *   <li>{@code gives f32[2]{1, 2}, ...} states the outputs, where ONNX Runtime lacks the op.
 *   <li>{@code unconvertible} says that the writer must refuse it.
 *   <li>{@code fails} says that every runtime must reject the inputs.
 *   <li>{@code refuses "words"} says that the reader must refuse it with those words.
 * </ul>
 */
final class OnnxCase {
  private final String text;
  private final OnnxText model;
  private double slack;
  private List<Tensor> stated = List.of();
  private boolean convertible = true;
  private boolean fails;
  private String refusal = "";

  OnnxCase(String text) {
    this.text = text;
    Tokens tokens = new Tokens(text);
    model = new OnnxText(tokens, text.hashCode());
    while (!tokens.atEnd()) {
      switch (tokens.word()) {
        case "within" -> slack = Double.parseDouble(tokens.word());
        case "gives" -> stated = tokens.items(model::tensor);
        case "unconvertible" -> convertible = false;
        case "fails" -> fails = true;
        case "refuses" -> refusal = tokens.string();
        default -> throw tokens.expected("the end");
      }
    }
  }

  void check(Path folder) throws IOException, OrtException {
    Path file = Files.write(Files.createTempFile(folder, "case", ".onnx"), model.bytes());
    Supplier<Program> read = () -> ModelFile.find(file).read(ReadOptions.WHOLE);
    if (!refusal.isEmpty()) {
      assertThatThrownBy(read::get, text).isInstanceOf(Refusal.class).hasMessageContaining(refusal);
      return;
    }
    Program source = Verifier.verify(read.get());
    Program optimized = Verifier.verify(Passes.optimize(source));
    List<Tensor> inputs = List.copyOf(model.inputs().values());
    Map<String, Supplier<List<Tensor>>> runs = new LinkedHashMap<>();
    runs.put("as read", () -> run(Kernels.REFERENCE, source, inputs));
    runs.put("on the engine", () -> run(Kernels.AUTO, optimized, inputs));
    if (convertible) runs.put("on LiteRT", () -> LiteRt.run(Assertions.removed(optimized), inputs));
    else
      assertThatThrownBy(() -> LiteRt.bytes(Assertions.removed(optimized)), text)
          .isInstanceOf(Refusal.class);

    if (fails) {
      assertThatThrownBy(() -> OnnxRuntime.run(model.bytes(), model.inputs()), text)
          .isInstanceOf(OrtException.class);
      runs.forEach(
          (how, run) ->
              assertThatThrownBy(run::get, how + ": " + text)
                  .isInstanceOfAny(Refusal.class, IllegalStateException.class));
      return;
    }
    List<Tensor> expected =
        stated.isEmpty() ? OnnxRuntime.run(model.bytes(), model.inputs()) : stated;
    runs.forEach(
        (how, run) -> {
          List<Tensor> actual = run.get();
          assertThat(actual).as(text).hasSameSizeAs(expected);
          for (int i = 0; i < actual.size(); i++)
            assertThat(mismatch(actual.get(i), expected.get(i)))
                .as("output %d %s: %s", i, how, text)
                .isEmpty();
        });
  }

  private Optional<String> mismatch(Tensor actual, Tensor expected) {
    boolean half = expected.dtype().isFloat() && expected.dtype().bits() == 16;
    Tolerance tolerance =
        half
            ? new Tolerance(1e-2, Math.max(slack, 1e-2))
            : new Tolerance(1e-4, Math.max(slack, 2e-5));
    return slack >= 1 && actual.dtype() == expected.dtype()
        ? tolerance.mismatch(doubles(actual), doubles(expected))
        : tolerance.mismatch(actual, expected);
  }

  private static Tensor doubles(Tensor x) {
    return Tensor.ofDoubles(x.type().with(DType.F64), x.resolved()::getDouble);
  }

  private static List<Tensor> run(Kernels kernels, Program program, List<Tensor> inputs) {
    try (Runners runners = new Runners(kernels);
        Runners.Runner runner = runners.open(new State(program.globals()), 1)) {
      return runner.run(program.signatures().getFirst().body(), inputs);
    }
  }
}
