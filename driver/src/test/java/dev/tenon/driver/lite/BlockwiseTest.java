package dev.tenon.driver.lite;

import static dev.tenon.driver.lite.Graph.f32;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.compiler.Passes;
import dev.tenon.core.build.Builder;
import dev.tenon.core.device.Release;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.text.IrParser;
import dev.tenon.core.text.IrPrinter;
import dev.tenon.driver.LiteRt;
import dev.tenon.driver.convert.Conversion;
import dev.tenon.driver.convert.ConvertOptions;
import dev.tenon.engine.Backends;
import dev.tenon.engine.Engine;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.Options;
import dev.tenon.formats.tflite.write.KernelHistory;
import dev.tenon.formats.tflite.write.LiteWriter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Four-bit weights with a scale for each block of a row, held to the real LiteRT. */
final class BlockwiseTest {
  private static final List<Tensor> INPUT = List.of(new Samples(3, 1).next(f32(2, 3, 64)));

  private static Tensor weights() {
    Random random = new Random(1);
    List<Double> scales =
        Stream.generate(() -> (1 + random.nextInt(60)) / 512.0).limit(16).toList();
    Quantization blocks = new Quantization(scales, Collections.nCopies(16, 0L), 1, 32);
    return Tensor.ofLongs(
        new TensorType(DType.I4, Shape.of(8, 64), blocks), _ -> random.nextInt(-8, 8));
  }

  private static LiteModel dense() {
    Graph g = new Graph();
    Options options = Options.of(Builtin.FULLY_CONNECTED).with("keep_num_dims", true);
    int y = g.op(options, f32(2, 3, 8), g.input(f32(2, 3, 64)), g.constant(weights()), g.random(8));
    return g.model(g.op(Builtin.RELU, f32(2, 3, 8), y));
  }

  @Test
  void aDenseLayerRoundsItsInputToEightBits() {
    Models.assertAgreesWithLiteRt(dense());
  }

  @Test
  void theTunedKernelRoundsItsInputToo() {
    List<Tensor> expected = Models.onLiteRt(dense(), LiteRt.Resolver.BUILTIN, List.of(INPUT));
    try (Engine engine = new Engine(Backends.best());
        var session = engine.open(new State(List.of()), 1)) {
      Models.assertClose(
          "tuned", session.run(Models.read(dense()).bodies().getFirst(), INPUT), expected, 0);
    }
  }

  @Test
  void stableHloGetsTheRoundingSpelledOut(@TempDir Path folder) throws IOException {
    Path output = folder.resolve("b.mlir");
    Conversion.convert(
        Files.write(folder.resolve("a.tflite"), LiteRt.bytes(dense())),
        output,
        new ConvertOptions(
            ReadOptions.WHOLE,
            WriteOptions.DEFAULT,
            Passes.standard(),
            false,
            Map.of(),
            null,
            null,
            null));
    Models.assertClose(
        "as StableHLO",
        Models.onTenon(ModelFile.find(output).read(ReadOptions.WHOLE), List.of(INPUT)),
        Models.onLiteRt(dense(), LiteRt.Resolver.BUILTIN, List.of(INPUT)),
        0);
  }

  @Test
  void anEmbeddingKeepsItsBlocks() {
    Graph g = new Graph();
    int ids = g.input(TensorType.of(DType.I32, 3));
    LiteModel model =
        g.model(g.op(Builtin.EMBEDDING_LOOKUP, f32(3, 64), ids, g.constant(weights())));
    List<List<Tensor>> calls = List.of(List.of(Tensor.vector(DType.I32, 7, 0, 3)));
    LiteModel written = Models.reparse(Models.rewrite(model));
    assertThat(written.subgraphs().getFirst().tensors())
        .anyMatch(slot -> weights().type().equals(slot.type()));
    Models.assertClose(
        "written back",
        Models.onLiteRt(written, LiteRt.Resolver.BUILTIN, calls),
        Models.onTenon(Models.read(model), calls),
        0);
  }

  @Test
  void manyScalesAreATensorInText() {
    Quantization blocks =
        Quantization.of(
            new Samples(1, 1).next(f32(8, 4)), Tensor.zeros(TensorType.of(DType.I4, 8, 4)), 1, 16);
    Builder b = new Builder();
    Value stored = Value.of(weights().as(new TensorType(DType.I4, Shape.of(8, 64), blocks)));
    String text = IrPrinter.print(b.finish(List.of(stored)));
    assertThat(text).contains("scales=f32[32] base64", "zeroPoints=i4[32][0]");
    assertThat(IrParser.parseBlock(text).results().getFirst().tensor()).isEqualTo(stored.tensor());
  }

  @Test
  void anOlderRuntimeGetsNoBlocks() {
    assertThat(KernelHistory.newest(dense().subgraphs()).since()).isEqualTo(Release.parse("2.20"));
    Program program = Models.read(dense());
    Release old = Release.parse("2.19");
    LiteModel written =
        LiteWriter.write(
            program, new WriteOptions(null, old, null, WriteOptions.Quantized.AS_FOUND));
    assertThat(written.subgraphs().getFirst().tensors())
        .noneMatch(
            slot ->
                slot.type().quantization() instanceof Quantization(_, _, _, int block)
                    && block > 0);
    assertThat(old.isBefore(KernelHistory.newest(written.subgraphs()).since())).isFalse();
  }
}
