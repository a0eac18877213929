package dev.tenon.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.api.Converter;
import dev.tenon.api.QuantizeMode;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.numpy.Npz;
import java.awt.image.BufferedImage;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Stream;
import javax.imageio.ImageIO;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A folder of photos calibrates just as the arrays that an application would make of them. */
final class PhotoCalibrationTest {
  private static final int PHOTOS = 20;
  private static final String SCALED = "@photos --mean 10,20,30 --std 2,4,8";

  @SuppressWarnings("NullAway.Init") // JUnit sets it.
  @TempDir
  Path folder;

  private static int level(long photo, long channel) {
    return (int) (5 * photo + 40 * channel);
  }

  /** Each is one colour in the middle 14 pixels of 32 by 16, and white where the crop cuts. */
  @BeforeEach
  void writePhotos() throws IOException {
    Path photos = Files.createDirectory(folder.resolve("photos"));
    for (int n = 0; n < PHOTOS; n++) {
      BufferedImage image = new BufferedImage(32, 16, BufferedImage.TYPE_INT_RGB);
      int colour = level(n, 0) << 16 | level(n, 1) << 8 | level(n, 2);
      for (int i = 0; i < 32 * 16; i++) {
        boolean kept = i % 32 >= 9 && i % 32 < 23 && i / 32 >= 1 && i / 32 < 15;
        image.setRGB(i % 32, i / 32, kept ? colour : 0xffffff);
      }
      ImageIO.write(image, "png", photos.resolve((100 + n) + ".png").toFile());
    }
    writeModel("1,8,8,3");
  }

  private void writeModel(String sizes) throws IOException {
    Files.writeString(
        folder.resolve("model.ir"),
        """
        tenon.ir 1
        signature "serving_default" ["x"] -> ["y"] (%%x: f32[%s]) {
          %%y = nn.mul %%x, %%x  return %%y
        }"""
            .formatted(sizes));
  }

  /** A word that begins with @ is a file in the folder. Gives what was printed. */
  private String convert(int status, String calibration) {
    StringWriter printed = new StringWriter();
    String[] arguments =
        Stream.of(
                ("convert @model.ir -o @out.tflite --quantize int8 --calibration " + calibration)
                    .split(" ", -1))
            .map(word -> word.startsWith("@") ? folder.resolve(word.substring(1)).toString() : word)
            .toArray(String[]::new);
    int actual = Main.run(new PrintWriter(printed), new PrintWriter(printed), arguments);
    assertThat(actual).as(printed.toString()).isEqualTo(status);
    return printed.toString();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void photosAreCroppedAndScaled(boolean channelsFirst) throws IOException {
    writeModel(channelsFirst ? "1,3,8,8" : "1,8,8,3");
    Shape shape = channelsFirst ? Shape.of(PHOTOS, 3, 8, 8) : Shape.of(PHOTOS, 8, 8, 3);
    Tensor samples =
        Tensor.ofDoubles(
            new TensorType(DType.F32, shape),
            i -> {
              long channel = (channelsFirst ? i / 64 : i) % 3;
              return (level(i / 192, channel) - 10.0 * (channel + 1)) / (2 << channel);
            });
    Npz.write(folder.resolve("data.npz"), Map.of("x", samples));
    convert(0, "@data.npz");
    Path out = folder.resolve("out.tflite");
    byte[] expected = Files.readAllBytes(out);
    convert(0, SCALED);
    assertThat(out).hasBinaryContent(expected);
    Files.delete(out);
    Converter.from(folder.resolve("model.ir"))
        .quantize(QuantizeMode.INT8)
        .calibration(folder.resolve("photos"))
        .mean(10, 20, 30)
        .std(2, 4, 8)
        .convert(out);
    assertThat(out).hasBinaryContent(expected);
  }

  @Test
  void otherFilesArePassedOverAndCounted() throws IOException {
    Files.writeString(folder.resolve("photos/labels.txt"), "cat");
    Files.writeString(folder.resolve("photos/broken.jpg"), "no photo");
    assertThat(convert(0, SCALED))
        .contains("of the 22 entries", "2 were passed over", "broken.jpg");
  }

  @Test
  void badInputNamesTheFileAndTheRemedy() throws IOException {
    assertThat(convert(1, "@photos")).contains("100.png", "--mean and --std");
    assertThat(convert(1, "@photos --mean 1,2")).contains("--mean needs", "3 channels");
    Files.writeString(Files.createDirectory(folder.resolve("bad")).resolve("a.jpg"), "no photo");
    assertThat(convert(1, "@bad --std 255")).contains("no readable photo", "a.jpg");
    writeModel("1,32");
    assertThat(convert(1, SCALED)).contains("100.png", "does not fit");
    assertThat(folder.resolve("out.tflite")).doesNotExist();
  }
}
