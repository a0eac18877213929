package dev.tenon.driver.lite;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Program;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The refusal of a damaged file says what is wrong with it. */
final class DamageTest {

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      ADD : f32[2] f32[3] -> f32 | do not broadcast
      STABLEHLO_CASE branches=0, : () -> f32 | lacks its input 0
      ADD : f32[2] - -> f32 | ADD lacks its input 1
      ADD : f32[2] f32[2] -> i32 | but the file says
      ADD : qi8[2] qi8[2] -> i8 | its output has no scale
      ADD : qi8:-1:0[2] qi8[2] -> qi8 | the tensor 't0': -1.0 cannot be a scale
      ADD : qi8:1:300[2] qi8[2] -> qi8 | the tensor 't0': 300 cannot be a zero point of i8
      CONV_2D : f32[1,3,3,1] =f32[1,1,1,1] - -> f32 | must be positive
      CONV_2D stride_h=1 stride_w=1 : qi8[1,3,3,2] =wi8@3[1,1,1,2] - -> qi8 | one for each output channel
      RNN : f32[1,2] =f32[3,2] =f32[3,4] =f32[3] ~f32[1,3] -> f32 | expected the shape [3,3]
      DELEGATE : f32[1] -> f32 | neither LiteRT nor Tenon has a kernel
      GATHER : f32[3] i32[1](3) -> f32 | the index 3 is outside 0 to 2
      EMBEDDING_LOOKUP : i32[1](-1) =wi8[3,2] -> f32 | the index -1 is outside 0 to 2
      """)
  void saysWhatIsWrong(String line, String message) {
    SingleOperator file = new SingleOperator(line, 0);
    assertThatThrownBy(() -> Models.onTenon(Models.read(file.model()), List.of(file.inputs())))
        .isInstanceOf(Refusal.class)
        .hasMessageContaining(message);
  }

  @ParameterizedTest
  @ValueSource(strings = {"1,1", "1,-2", "0,3", "0,-4"})
  void aBadAxisInTheDataIsAnError(String axes) {
    SingleOperator file = new SingleOperator("SUM : f32[2,3,4] i32[2](" + axes + ") -> f32", 0);
    Program program = Models.read(file.model());
    assertThatThrownBy(() -> Models.onTenon(program, List.of(file.inputs())))
        .isInstanceOf(Refusal.class);
  }
}
