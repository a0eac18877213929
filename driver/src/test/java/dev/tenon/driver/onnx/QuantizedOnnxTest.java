package dev.tenon.driver.onnx;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.compiler.Passes;
import dev.tenon.compiler.quantize.Boundary;
import dev.tenon.core.eval.State;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.driver.LiteRt;
import dev.tenon.driver.run.Kernels;
import dev.tenon.driver.run.Runners;
import dev.tenon.engine.plan.StepInfo;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.ChannelsLast;
import dev.tenon.formats.io.ReadOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What quantized models become. The cases of {@link OnnxOpsTest} check what they compute. */
final class QuantizedOnnxTest {
  private static final String QDQ =
      """
      opset 13 (f32[n=2,4,6,6] x) {
        q = QuantizeLinear(x, 0.0625, u8[]{120}); a = DequantizeLinear(q, 0.0625, u8[]{120});
        w = DequantizeLinear[axis=0](i8[4,1,3,3], f32[4]{0.5, 0.25, 0.125, 0.5});
        c = Conv[group=4, pads={1, 1, 1, 1}](a, w, f32[4]); r = Relu(c);
        s = QuantizeLinear(r, 0.25, u8[]{10}); d = DequantizeLinear(s, 0.25, u8[]{10});
        h = HardSigmoid(d);
        t = QuantizeLinear(h, 0.00390625, u8[]{0}); e = DequantizeLinear(t, 0.00390625, u8[]{0});
        m = GlobalAveragePool(e); f = Flatten(m);
        u = QuantizeLinear(f, 0.00390625, u8[]{0}); g = DequantizeLinear(u, 0.00390625, u8[]{0});
        v = DequantizeLinear(i8[4,3], 0.5); p = Gemm(g, v, f32[3]);
        z = QuantizeLinear(p, 0.125, u8[]{130}); y = DequantizeLinear(z, 0.125, u8[]{130}) }
      """;

  private static final String OPERATORS =
      """
      opset 13 (f32[1,4,6,6] x) {
        q = QuantizeLinear(x, 0.0625, u8[]{120});
        c = QLinearConv(q, 0.0625, u8[]{120}, i8[4,4,1,1], f32[4]{0.5, 0.25, 0.125, 0.5},
            i8[4]{0, 0, 0, 0}, 0.25, u8[]{10}, i32[4]);
        s = com.microsoft.QLinearAdd(c, 0.25, u8[]{10}, q, 0.0625, u8[]{120}, 0.25, u8[]{10});
        m = MaxPool[kernel_shape={3, 3}, strides={2, 2}](s); f = Flatten(m);
        z = com.microsoft.QGemm(f, 0.25, u8[]{10}, i8[16,3], 0.5, i8[]{0}, i32[3], 0.125, u8[]{130});
        y = DequantizeLinear(z, 0.125, u8[]{130}) }
      """;

  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(strings = {QDQ, OPERATORS})
  void staticQuantizationBecomesSignedKernelsWithTheSameScales(String text) throws IOException {
    List<Operation> operations = body(read(text)).operations();
    List<Op> ops = operations.stream().map(Operation::op).toList();
    assertThat(ops)
        .filteredOn(op -> op.inferAll().getFirst().dtype().isFloat())
        .filteredOn(op -> !(op instanceof Op.Moves))
        .singleElement()
        .isInstanceOf(Dequantize.class);
    List<Quantized> layers =
        ops.stream()
            .flatMap(op -> op instanceof Quantized q ? Stream.of(q) : Stream.empty())
            .filter(q -> q.op() instanceof Weighted)
            .toList();
    assertThat(layers)
        .extracting(Quantized::output)
        .containsExactly(new Affine(DType.I8, 0.25f, -118), new Affine(DType.I8, 0.125f, 2));
    Weighted first = (Weighted) layers.getFirst().op();
    assertThat(Affine.of(first.input().type())).isEqualTo(new Affine(DType.I8, 0.0625f, -8));
    assertThat(requireNonNull(first.filter().type().quantization()).scales())
        .containsExactly(0.5, 0.25, 0.125, 0.5);
  }

  @Test
  void dynamicQuantizationNeedsNoReferenceKernel() throws IOException {
    String text =
        """
        opset 11 (f32[n=2,m=5,64] x) {
          q, s, z = DynamicQuantizeLinear(x); p = MatMulInteger(q, i8[64,32], z);
          f = Cast[to=f32](p); u = Mul(s, f32[32]); y = Mul(f, u) }
        """;
    Program program = read(text);
    List<StepInfo> steps = new ArrayList<>();
    try (Runners runners = new Runners(Kernels.AUTO);
        Runners.Runner runner = runners.open(new State(List.of()), 1)) {
      requireNonNull(runner.tuned()).time((step, _) -> steps.add(step.info()));
      runner.run(body(program), List.copyOf(new OnnxText(text).inputs().values()));
    }
    assertThat(steps).extracting(StepInfo::kernel).doesNotContain(StepInfo.REFERENCE);
    assertThat(steps).filteredOn(step -> step.operations() > 0).hasSize(1);
  }

  @Test
  void blockwiseWeightsStayPacked() throws IOException {
    Program program =
        read(
            """
            opset 13 (f32[1,256] x) {
              y = com.microsoft.MatMulNBits[K=256, N=256, block_size=32](
                  x, u8[256,8,16] in (0, 255), f32[2048]) }
            """);
    Value weights = body(program).operations().getFirst().operands().getFirst();
    assertThat(weights.dtype()).isEqualTo(DType.I4);
    assertThat(weights.tensor().pendingDepth()).isPositive();
    assertThat(LiteRt.bytes(program).length).isLessThan(256 * 256 / 2 + 2048 * 4 + 2048);
  }

  @Test
  void channelsLastImagesMayBeBytes() throws IOException {
    Program program =
        source(
            """
            opset 13 (f32[1,3,6,6] x) {
              q = QuantizeLinear(x, 0.0625, u8[]{120});
              c = QLinearConv(q, 0.0625, u8[]{120}, i8[2,3,1,1], 0.5, i8[]{0}, 0.25, u8[]{10});
              y = DequantizeLinear(c, 0.25, u8[]{10}) }
            """);
    Block bytes = body(Passes.optimize(Boundary.apply(ChannelsLast.apply(program), DType.I8)));
    assertThat(bytes.operations())
        .singleElement()
        .extracting(Operation::op)
        .isInstanceOf(Quantized.class);
    assertThat(bytes.parameters().getFirst().shape()).isEqualTo(Shape.of(1, 6, 6, 3));
  }

  private Program read(String text) throws IOException {
    return Passes.optimize(source(text));
  }

  private Program source(String text) throws IOException {
    Path file = Files.write(folder.resolve("model.onnx"), new OnnxText(text).bytes());
    return ModelFile.find(file).read(ReadOptions.WHOLE);
  }

  private static Block body(Program program) {
    return program.signatures().getFirst().body();
  }
}
