package dev.tenon.driver.quantize;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.compiler.quantize.Precision;
import dev.tenon.compiler.quantize.Quantizer;
import dev.tenon.core.tensor.DType;
import dev.tenon.driver.OperatorCase;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Every op, quantized, stays near its float result on the real LiteRT, and is integer throughout
 * unless it is listed here.
 */
final class QuantizedOperatorsTest {
  /** Small errors in their inputs make these jump, so they have tests of their own. */
  private static final Pattern JUMPS = Pattern.compile("(floor|ceil|round|tan) .*");

  private static final Pattern MAY_STAY_FLOAT =
      Pattern.compile(
          String.join(
              "|",
              "(\\d )?(cast|bitcast|div|floor_div|floor_mod|remainder|atan2|pow|reduce_prod|unique) .*",
              "(\\d )?(non_max_suppression|bucketize|nonzero|range|local_response_norm) .*",
              "(complex|.?fft|irfft|mfcc|spectrogram|multinomial|random|stateless|scatter|segment).*",
              // Their results are not finite for these inputs.
              "(asin|acos|atanh) .*|cumulative_(max|min) .*exclusive=true.*",
              // The filter is an input.
              "(transposed_)?conv \\S+ %.*",
              // The extent that they run over is open.
              "(cumulative_sum|average_pool) .*\\?.*"));

  private static final Pattern MAY_STAY_FLOAT_IN_16_BITS =
      Pattern.compile("(sign|fake_quant) .*|reduce_sum .*\\?.*|sqrt %\\+T\\[2,1,2,1,2,1,3]");

  static List<String> lines() {
    return OperatorCase.lines().stream().filter(JUMPS.asMatchPredicate().negate()).toList();
  }

  @ParameterizedTest
  @MethodSource("lines")
  void staysNearFloats(String line) {
    // The last has the open extents, which take the longest way through the quantizer.
    for (OperatorCase each :
        OperatorCase.of(line, DType.F32).reversed().stream().limit(1).toList()) {
      Specimen specimen = new Specimen(each.program(), List.of(each.inputs()));
      Quantizer.Result narrow = specimen.quantize(Precision.INT8);
      Quantizer.Result wide = specimen.quantize(Precision.INT16X8);
      assertThat(specimen.errorOnLiteRt(narrow.program())).as(line).isLessThan(0.03);
      assertThat(specimen.errorOnLiteRt(wide.program())).as(line).isLessThan(0.01);
      if (MAY_STAY_FLOAT.matcher(line).matches()) continue;
      assertThat(narrow.fallbacks()).as(line).isEmpty();
      if (!MAY_STAY_FLOAT_IN_16_BITS.matcher(line).matches())
        assertThat(wide.fallbacks()).as(line + " in 16 bits").isEmpty();
    }
  }
}
