package dev.tenon.formats.tensorflow;

import static dev.tenon.formats.tensorflow.Graphs.read;
import static dev.tenon.formats.tensorflow.Graphs.run;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Program;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Bad matrices, splits and sparse indices fail as in TensorFlow, and the error names the node. */
final class RaggedAndMatrixErrorsTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          MatrixInverse x                                       | f32[2,2][1,2,2,4] | not invertible
          Lu x                                                  | f32[2,2][0,1,0,4] | not invertible
          MatrixSolve x f32[2,1][1,1]                           | f32[2,2][1,2,2,4] | not invertible
          MatrixSolveLs x f32[2,1][1,1] f64[][0]                | f32[2,2][1,0,2,0] | rank deficient
          RaggedTensorToSparse x f32[2][1,2]                    | i64[4][0,2,1,2]   | do not ascend
          RaggedTensorToSparse x f32[2][1,2]                    | i64[2][1,2]       | do not ascend
          RaggedGather x f32[2][1,2] i32[1][0] OUTPUT_RAGGED_RANK=1 | i64[2][0,3]   | hold 3 values
          RaggedGather i64[2][0,2] f32[2][1,2] x OUTPUT_RAGGED_RANK=1 | i32[1][1]   | the index 1
          RaggedRange i32[][0] i32[][3] x                       | i32[2][1,0]       | step of the ranges is 0
          SparseReshape i64[1,1][0] i64[1][6] x                 | i64[2][4,-1]      | cannot be reshaped
          SparseFillEmptyRows x f32[1][1] i64[2][2,2] f32[][0]  | i64[1,2][2,0]     | the index 2
          CTCGreedyDecoder f32[1,1,2][0,1] x                    | i32[1][2]         | sequence lengths
          """)
  void fails(String node, String data, String message) {
    String type = data.substring(0, data.indexOf(']') + 1);
    Program program = read("x: " + type + "\nculprit = " + node, "culprit");
    assertThatThrownBy(() -> run(program).gives(data, data))
        .isInstanceOf(Refusal.class)
        .hasMessageContaining(message)
        .hasMessageContaining("culprit");
  }
}
