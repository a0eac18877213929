package dev.tenon.cli;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.image.Picture;
import dev.tenon.formats.numpy.Npy;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Holds the reading of images to Pillow's. make_images.py writes the images and their pixels. */
@SuppressWarnings("NullAway.Init") // JUnit sets the folder.
final class ImageFileTest {
  @TempDir static Path folder;

  @BeforeAll
  static void unpack() throws IOException {
    try (InputStream in = requireNonNull(ImageFileTest.class.getResourceAsStream("images.zip"));
        ZipInputStream zip = new ZipInputStream(in)) {
      for (ZipEntry entry = zip.getNextEntry(); entry != null; entry = zip.getNextEntry()) {
        Path file = folder.resolve(entry.getName());
        Files.createDirectories(file.getParent());
        Files.copy(zip, file);
      }
    }
  }

  private static List<Path> list(String name) throws IOException {
    try (Stream<Path> files = Files.list(folder.resolve(name))) {
      return files.sorted().toList();
    }
  }

  static List<Path> readable() throws IOException {
    return list("read");
  }

  static List<Path> unreadable() throws IOException {
    return list("refused");
  }

  /** Pillow rounds to whole numbers, and Tenon does not. */
  @ParameterizedTest
  @MethodSource("readable")
  void givesPillowsPixels(Path image) {
    Tensor expected = Npy.read(folder.resolve("expected").resolve(image.getFileName() + ".npy"));
    Tensor pixels = new Picture(ImageFile.read(image)).fit(Shape.partial(-1, -1, 4)).pixels();
    assertThat(pixels.shape()).isEqualTo(expected.shape());
    assertThat(pixels.toDoubles()).containsExactly(expected.toDoubles(), within(1.0));
  }

  @ParameterizedTest
  @MethodSource("unreadable")
  void refusesWhatHasNoOneMeaning(Path image) {
    assertThatThrownBy(() -> new Picture(ImageFile.read(image)))
        .isInstanceOf(Refusal.class)
        .hasMessageContainingAll(image.toString(), "cannot tell what a model should see", ".npy");
  }
}
