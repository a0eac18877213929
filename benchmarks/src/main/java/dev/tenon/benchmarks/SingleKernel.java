package dev.tenon.benchmarks;

import dev.tenon.api.Converter;
import dev.tenon.api.DataType;
import dev.tenon.api.QuantizeMode;
import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps;
import dev.tenon.core.nn.Layers;
import dev.tenon.core.nn.Reductions;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.text.IrPrinter;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.BiFunction;
import org.openjdk.jmh.annotations.Param;

/** One layer of a usual size, for each kind of kernel. */
public class SingleKernel extends SideBySide {
  /** The kinds. */
  public enum Layer {
    DENSE(
        (b, w) -> b.emit(new Layers.FullyConnected(input(b, 768, 256), w.of(256, 256), w.of(256)))),
    CONV_1X1(
        (b, w) ->
            b.emit(
                new Layers.Conv(input(b, 1, 28, 28, 128), w.of(512, 1, 1, 128), w.of(512), SAME))),
    CONV_3X3(
        (b, w) ->
            b.emit(
                new Layers.Conv(input(b, 1, 28, 28, 128), w.of(128, 3, 3, 128), w.of(128), SAME))),
    DEPTHWISE(
        (b, w) ->
            b.emit(
                new Layers.DepthwiseConv(
                    input(b, 1, 56, 56, 144), w.of(1, 3, 3, 144), w.of(144), SAME))),
    SOFTMAX(
        (b, _) ->
            b.emit(new Reductions.Softmax(Reductions.Softmax.Kind.SOFTMAX, input(b, 512, 128)))),
    GELU((b, _) -> b.unary(ElementwiseOps.Unary.Kind.GELU, input(b, 128, 1024))),
    TRANSPOSE((b, _) -> b.moveAxis(input(b, 512, 384), 0, 1));

    private final BiFunction<Builder, Weights, Value> build;

    Layer(BiFunction<Builder, Weights, Value> build) {
      this.build = build;
    }
  }

  private interface Weights {
    Value of(long... sizes);
  }

  private static final Window SAME = Window.of(List.of(1, 1), List.of(1, 1), true);

  @Param public Layer layer = Layer.DENSE;

  @Param({"f32", "int8"})
  public String precision = "";

  private static Value input(Builder b, long... sizes) {
    return b.parameter(TensorType.of(DType.F32, sizes));
  }

  @Override
  Path file() throws IOException {
    Random random = new Random(0);
    Weights weights =
        sizes ->
            Value.of(
                Tensor.ofDoubles(
                    TensorType.of(DType.F32, sizes), _ -> 0.1 * random.nextGaussian()));
    Builder b = new Builder();
    Program program = Program.of(b.finish(List.of(layer.build.apply(b, weights))));
    Path source = temporary(".ir");
    try (Writer out = Files.newBufferedWriter(source)) {
      IrPrinter.print(program, out);
    }
    Converter converter = Converter.from(source);
    if (precision.equals("int8")) {
      Signature signature = program.signatures().getFirst();
      Tensor sample = weights.of(signature.body().parameters().getFirst().shape().sizes()).tensor();
      converter =
          converter
              .quantize(QuantizeMode.INT8)
              .ioType(DataType.INT8, DataType.INT8)
              .calibration(
                  List.of(
                      Map.of(
                          signature.inputs().getFirst(),
                          dev.tenon.api.Tensor.of(sample.toFloats(), sample.shape().sizes()))));
    }
    Path file = temporary(".tflite");
    converter.convert(file);
    return file;
  }

  private static Path temporary(String suffix) throws IOException {
    Path file = Files.createTempFile("tenon", suffix);
    file.toFile().deleteOnExit();
    return file;
  }
}
