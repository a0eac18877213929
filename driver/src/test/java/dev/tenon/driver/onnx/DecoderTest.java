package dev.tenon.driver.onnx;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.compiler.Passes;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Program;
import dev.tenon.core.nn.Composites.Attention;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.driver.LiteRt;
import dev.tenon.driver.verify.Checker;
import dev.tenon.driver.verify.Verdict;
import dev.tenon.engine.Backends;
import dev.tenon.engine.Engine;
import dev.tenon.engine.plan.Step;
import dev.tenon.engine.plan.StepInfo;
import dev.tenon.engine.run.EngineSession;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.ReadOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What the parts of a language model cost, as ONNX Runtime GenAI's builder writes them. */
final class DecoderTest {
  private static final Tolerance TOLERANCE = new Tolerance(1e-4, 1e-4);

  @TempDir Path folder;

  private Program read(String name, byte[] bytes) throws IOException {
    return Passes.optimize(
        ModelFile.find(Files.write(folder.resolve(name), bytes)).read(ReadOptions.WHOLE));
  }

  private static List<Tensor> reference(Block block, List<Tensor> inputs) {
    return new Evaluator(new State(List.of())).run(block, inputs);
  }

  private static List<String> kernels(Set<Step> steps) {
    return steps.stream().map(step -> step.info().kernel()).toList();
  }

  /** Scales are written as f16 if that holds them. */
  @ParameterizedTest
  @ValueSource(strings = {"f16", "f32"})
  void tiedBlocksAreWrittenOnceAndStayPackedWhenTheFileIsRun(String scales) throws IOException {
    OnnxText text =
        new OnnxText(
            """
            opset 21 (i64[1,n=3] in (0, 511) ids) {
              w = Identity(u8[512,8,16] in (0, 255)); s = Cast[to=1](%s[512,8] in (-0.01, 0.01));
              t = Reshape(w, {512, 128});
              x = com.microsoft.GatherBlockQuantized[bits=4, block_size=32](t, ids, s);
              y = com.microsoft.MatMulNBits[K=256, N=512, block_size=32, accuracy_level=4](x, w, s) }
            """
                .formatted(scales));
    Program source = read("tied.onnx", text.bytes());
    byte[] file = LiteRt.bytes(source);
    assertThat(file.length).isLessThan(512 * 128 + 512 * 8 * (scales.equals("f16") ? 2 : 4) + 9000);

    List<Tensor> inputs = List.copyOf(text.inputs().values());
    Tensor expected = reference(source.bodies().getFirst(), inputs).getFirst();
    try (Engine engine = new Engine(Backends.best());
        EngineSession session = engine.open(new State(List.of()), 1)) {
      Set<Step> steps = new HashSet<>();
      session.time((step, _) -> steps.add(step));
      Block written = read("tied.tflite", file).bodies().getFirst();
      assertThat(written.operations()).noneMatch(each -> each.op().mnemonic().equals("nn.mul"));
      Tensor actual = session.run(written, inputs).getFirst();
      assertThat(TOLERANCE.mismatch(actual, expected)).isEmpty();
      assertThat(kernels(steps))
          .contains("embedding", "round blocks")
          .anyMatch(kernel -> kernel.startsWith("block product"))
          .doesNotContain(StepInfo.REFERENCE);
    }
  }

  @Test
  void aCacheWhoseDepthIsLeftOpenIsVerified() throws IOException {
    String text =
        "opset 17 (f32[1,n=1,13] x, f32[1,p=2,d=13] past) { y = Concat[axis=1](past, x) }";
    Program source = read("open.onnx", new OnnxText(text).bytes());
    try (Checker checker = new Checker(source, Map.of())) {
      assertThat(checker.check(() -> source)).isInstanceOf(Verdict.Agrees.class);
    }
  }

  /** The last two sets of sizes make several queries, or several keys, of one. */
  @ParameterizedTest
  @CsvSource({"2, 3, 3", "1, 3, 3", "2, 1, 3"})
  void aMaskMayWidenTheScores(int queries, int keys, int values) throws IOException {
    Program source =
        read(
            "mask.onnx",
            new OnnxText(
                    """
                    opset 17 (f32[1,a=%d,4] q, f32[1,4,b=%d] k, f32[1,c=%d,5] v, f32[d=2,e=2,f=3] mask) {
                      s = MatMul(q, k); m = Add(s, mask); w = Softmax(m); y = MatMul(w, v) }
                    """
                        .formatted(queries, keys, values))
                .bytes());
    Samples samples = new Samples(1, 1);
    List<Tensor> inputs =
        Stream.of(
                Shape.of(1, queries, 4),
                Shape.of(1, 4, keys),
                Shape.of(1, values, 5),
                Shape.of(2, 2, 3))
            .map(shape -> samples.next(new TensorType(DType.F32, shape)))
            .toList();
    Block spelled =
        ModelFile.find(folder.resolve("mask.onnx")).read(ReadOptions.WHOLE).bodies().getFirst();
    assertThat(source.bodies().getFirst().operations())
        .anyMatch(each -> each.op() instanceof Attention);
    try (Engine engine = new Engine(Backends.best());
        EngineSession session = engine.open(new State(List.of()), 1)) {
      Tensor actual = session.run(source.bodies().getFirst(), inputs).getFirst();
      assertThat(TOLERANCE.mismatch(actual, reference(spelled, inputs).getFirst())).isEmpty();
    }
  }

  @Test
  void aTiedLayerThatIsStoredTransposedIsWrittenOnce() throws IOException {
    byte[] model =
        new OnnxText(
                """
                opset 17 (i64[3] in (0, 99) ids) {
                  w = Identity(f32[100,64]); x = Gather(w, ids); t = Transpose(w); y = MatMul(x, t) }
                """)
            .bytes();
    assertThat(LiteRt.bytes(read("tied.onnx", model)).length).isLessThan(100 * 64 * 4 + 3000);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void groupQueryAttentionIsOnePlanWhileItsCacheGrows(boolean converted) throws IOException {
    String text =
        """
        opset 21 (f32[b=1,n=1,64] x, f32[b=1,2,p=0,8] k, f32[b=1,2,p=0,8] v, i64[b=1,t=1] mask) {
          c = ReduceSum[keepdims=0](mask, {1}); l = Sub(c, 1); lasts = Cast[to=6](l);
          s = Shape(mask); g = Gather(s, 1); total = Cast[to=6](g);
          y, keys, values = com.microsoft.GroupQueryAttention[num_heads=4, kv_num_heads=2, do_rotary=1](
              x, _, _, k, v, lasts, total, f32[60,4], f32[60,4]) }
        """;
    Program source = read("gqa.onnx", new OnnxText(text).bytes());
    Block step =
        (converted ? read("gqa.tflite", LiteRt.bytes(source)) : source).bodies().getFirst();
    Samples samples = new Samples(1, 1);
    try (Engine engine = new Engine(Backends.best());
        EngineSession session = engine.open(new State(List.of()), 1)) {
      Set<Step> steps = new HashSet<>();
      Set<Step> planned = Set.of();
      session.time((each, _) -> steps.add(each));
      Tensor empty = Tensor.zeros(TensorType.of(DType.F32, 1, 2, 0, 8));
      List<Tensor> cache = List.of(empty, empty);
      int seen = 0;
      for (int length : List.of(5, 1, 1, 24, 1, 1, 1, 7)) {
        seen += length;
        List<Tensor> inputs = new ArrayList<>(cache);
        inputs.addFirst(samples.next(TensorType.of(DType.F32, 1, length, 64)));
        inputs.add(Tensor.ofLongs(TensorType.of(DType.I64, 1, seen), _ -> 1));
        steps.clear();
        List<Tensor> actual = session.run(step, inputs);
        List<Tensor> expected = reference(source.bodies().getFirst(), inputs);
        for (int i = 0; i < actual.size(); i++)
          assertThat(TOLERANCE.mismatch(actual.get(i), expected.get(i))).isEmpty();
        if (seen > 6) assertThat(steps).isEqualTo(planned);
        planned = Set.copyOf(steps);
        cache = actual.subList(1, 3);
        assertThat(cache).allMatch(each -> each.source() != null, "is not gathered");
      }
      assertThat(kernels(steps))
          .contains("attention")
          .doesNotContain(StepInfo.REFERENCE, StepInfo.CONTROL);
      List<Tensor> again =
          List.of(
              samples.next(TensorType.of(DType.F32, 1, 3, 64)),
              empty,
              empty,
              Tensor.ofLongs(TensorType.of(DType.I64, 1, 3), _ -> 1));
      session.run(step, again);
      assertThat(steps).as("after a new prompt").isEqualTo(planned);
      List<Tensor> tooLong =
          List.of(
              samples.next(TensorType.of(DType.F32, 1, 61, 64)),
              empty,
              empty,
              Tensor.ofLongs(TensorType.of(DType.I64, 1, 61), _ -> 1));
      assertThatThrownBy(() -> session.run(step, tooLong))
          .hasMessageContaining(converted ? "60" : "the position 60 is beyond the model's tables");
    }
  }
}
