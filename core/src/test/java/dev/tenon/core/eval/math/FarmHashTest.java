package dev.tenon.core.eval.math;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

final class FarmHashTest {
  /** The values are those of tf.fingerprint in TensorFlow 2.19.1. */
  @ParameterizedTest
  @CsvSource({
    "0, -7286425919675154353",
    "1, -6955202090990183746",
    "3, -8212829067377591745",
    "4, 2256577247449438114",
    "7, -4588662385861009244",
    "8, -1101497820227485801",
    "16, 7145200960942211006",
    "17, 6751853584145396544",
    "32, -8600814227839663191",
    "33, -3868382339371513069",
    "64, -263834235504051815",
    "65, 410766537214418625",
    "128, 8178104703002641525",
    "129, 4522106414910011323",
    "200, -281839003243574552"
  })
  void agreesWithTensorFlowOnEachSideOfEveryLengthLimit(int length, long expected) {
    byte[] data = new byte[length];
    for (int i = 0; i < length; i++) data[i] = (byte) (i * 37 + 200);
    assertThat(FarmHash.fingerprint64(data)).isEqualTo(expected);
  }
}
