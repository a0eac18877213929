package dev.tenon.formats.io;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.MemorySegment;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What has been read must not keep a file from going, as a mapping of it would on Windows. */
final class ReplacingTest {
  @Test
  void aFileThatWasReadCanBeReplaced(@TempDir Path folder) {
    Path file = folder.resolve("a recipe.json");
    Disk.replace(file, out -> out.write("old".getBytes(StandardCharsets.UTF_8)));
    MemorySegment old = Disk.map(file);
    Disk.replace(file, out -> out.write("new".getBytes(StandardCharsets.UTF_8)));
    assertThat(Disk.text(file)).isEqualTo("new");
    assertThat(Disk.startsWith(old, "old")).isTrue();
  }

  @Test
  void aDraftThatWasReadBackCanBeDiscarded(@TempDir Path folder) {
    MemorySegment read;
    try (StagedFile draft = new StagedFile(folder.resolve("model.tflite"))) {
      read = Disk.map(draft.write(out -> out.write(new byte[1 << 20])));
    }
    assertThat(folder).isEmptyDirectory();
    assertThat(read.byteSize()).isEqualTo(1 << 20);
  }
}
