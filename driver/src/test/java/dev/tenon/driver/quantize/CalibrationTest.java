package dev.tenon.driver.quantize;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.compiler.quantize.calibrate.Calibration;
import dev.tenon.compiler.quantize.calibrate.Distribution;
import dev.tenon.compiler.quantize.calibrate.Sample;
import dev.tenon.compiler.quantize.calibrate.Statistics;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.text.IrParser;
import dev.tenon.driver.run.Kernels;
import dev.tenon.driver.run.Runners;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CalibrationTest {
  private static Distribution observed(int rows, int channels, float[] values) {
    Block body =
        IrParser.parseBlock(
            "(%x: f32[" + rows + "," + channels + "]) { %y = nn.add %x, %x  return %y }");
    Program program = Program.of(body);
    Statistics statistics = new Statistics();
    Calibration calibration = new Calibration(program, statistics);
    calibration.watch("x", body.parameters().getFirst());
    Sample sample =
        new Sample(
            Map.of(
                program.signatures().getFirst().name(),
                List.of(Tensor.floats(Shape.of(rows, channels), values))));
    try (Runners runners = new Runners(Kernels.AUTO)) {
      calibration.run(
          List.of(sample)::forEach, (state, work) -> work.accept(runners.open(state, 2)));
    }
    return statistics.tensor("x").orElseThrow();
  }

  @ParameterizedTest
  @CsvSource({"5, 3", "9001, 1", "4096, 3", "343, 40", "9, 1001"})
  void findsEachChannelsExtremesAndAnyNaN(int rows, int channels) {
    Random random = new Random(rows);
    float[] values = new float[rows * channels];
    double[] min = new double[channels];
    double[] max = new double[channels];
    for (int i = 0; i < values.length; i++) {
      values[i] = (float) random.nextGaussian();
      min[i % channels] = Math.min(min[i % channels], values[i]);
      max[i % channels] = Math.max(max[i % channels], values[i]);
    }
    Distribution found = observed(rows, channels, values);
    for (int channel = 0; channel < channels; channel++) {
      assertThat(found.min(channel)).isEqualTo(min[channel]);
      assertThat(found.max(channel)).isEqualTo(max[channel]);
    }
    assertThat(found.isFinite()).isTrue();
    values[values.length / 2] = Float.NaN;
    assertThat(observed(rows, channels, values).isFinite()).isFalse();
  }
}
