package dev.tenon.driver.device;

import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.tflite.micro.CSource;
import dev.tenon.formats.tflite.micro.TensorArena;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** A .tflite that was written for a microcontroller. */
public final class MicroModel {
  private final Path file;
  private final LiteModel model;

  public MicroModel(Path file) {
    this.file = file;
    model = ModelFile.find(file).lite();
  }

  /** Its inputs, and the memory that it needs. */
  public List<String> lines() {
    List<String> lines = new ArrayList<>();
    Subgraph main = model.subgraphs().getFirst();
    for (int input : main.inputs())
      lines.add(
          "input " + main.tensors().get(input).name() + ": " + main.tensors().get(input).type());
    TensorArena arena = TensorArena.of(model);
    lines.add(
        String.format(
            Locale.ROOT,
            "arena, estimated: %d bytes (%d of activations, %d persistent)",
            arena.total(),
            arena.activations(),
            arena.persistent()));
    return lines;
  }

  /** Writes the model as a C array, with its op resolver. */
  public void writeSource(Path source) {
    String stem = String.valueOf(source.getFileName()).replaceFirst("\\.[^.]*$", "");
    Disk.replace(source, stream -> CSource.write(stem, model, Disk.map(file), stream));
  }
}
