package dev.tenon.driver.inspect;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.model.ModelSource;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteSerializer;
import dev.tenon.formats.tflite.write.LiteWriter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** Times the summary of two .tflite files with the same operators: one of 100 kB, one of 100 MB. */
public final class InspectBenchmark {
  private static final int LAYERS = 100;
  private static final int RUNS = 201;

  private InspectBenchmark() {}

  /**
   * Leaves the files in the folder that is the argument, so that the command can be timed on them.
   */
  public static void main(String[] arguments) throws IOException {
    List<Path> files =
        List.of(
            write(Path.of(arguments[0], "small.tflite"), 15),
            write(Path.of(arguments[0], "large.tflite"), 500));
    long[][] times = new long[files.size()][RUNS];
    for (int run = 0; run < RUNS; run++) {
      for (int i = 0; i < files.size(); i++) {
        long start = System.nanoTime();
        Summary.of(new ModelSource(files.get(i)));
        times[i][run] = System.nanoTime() - start;
      }
    }
    for (int i = 0; i < files.size(); i++) {
      Arrays.sort(times[i]);
      System.out.printf(
          Locale.ROOT,
          "%,12d bytes: %.2f ms%n",
          Files.size(files.get(i)),
          (double) times[i][RUNS / 2] / 1e6);
    }
  }

  private static Path write(Path file, int width) {
    Samples samples = new Samples(0, 1);
    Builder b = new Builder();
    Value x = b.parameter(TensorType.of(DType.F32, 1, width));
    for (int layer = 0; layer < LAYERS; layer++) {
      Tensor weights = samples.next(TensorType.of(DType.F32, width, width));
      x = b.emit(new FullyConnected(x, Value.of(weights), b.zeros(DType.F32, Shape.of(width))));
    }
    LiteModel model = LiteWriter.write(Program.of(b.finish(List.of(x))), WriteOptions.DEFAULT);
    Disk.replace(file, out -> LiteSerializer.write(model, out));
    return file;
  }
}
