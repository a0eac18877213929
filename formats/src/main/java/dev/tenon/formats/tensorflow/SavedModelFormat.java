package dev.tenon.formats.tensorflow;

import dev.tenon.core.ir.Program;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.FileHead;
import dev.tenon.formats.io.Format.Evidence;
import dev.tenon.formats.io.ReadOptions;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** A TensorFlow SavedModel, which is a folder whose main file holds the graph. */
public enum SavedModelFormat implements TensorFlowFormat {
  INSTANCE;

  private static final List<String> GRAPHS = List.of("saved_model.pb", "saved_model.pbtxt");

  private static final List<String> OTHER_PARTS =
      List.of(
          "fingerprint.pb",
          "keras_metadata.pb",
          "tfhub_module.pb",
          "debug/saved_model_debug_info.pb",
          "variables",
          "assets",
          "assets.extra");

  /** An unpacked archive often has its model a few folders down. */
  private static final int SEARCHED_LEVELS = 3;

  @Override
  public String id() {
    return "saved_model";
  }

  @Override
  public String title() {
    return "TensorFlow SavedModel";
  }

  @Override
  public Evidence recognize(FileHead file) {
    if (file.name().endsWith(".pbtxt"))
      return file.start().contains("meta_graphs") ? Evidence.STRONG : Evidence.NONE;
    // A SavedModel begins with its schema version, field 1, as the number 1. No GraphDef can.
    return file.start().startsWith("\b\1") || GRAPHS.contains(file.name())
        ? Evidence.WEAK
        : Evidence.NONE;
  }

  @Override
  public List<Path> findIn(Path folder) {
    return findIn(folder, SEARCHED_LEVELS);
  }

  private static List<Path> findIn(Path folder, int levels) {
    Optional<Path> own = GRAPHS.stream().map(folder::resolve).filter(Files::exists).findFirst();
    if (own.isPresent() || levels == 0) return own.stream().toList();
    return Disk.visibleEntries(folder).stream()
        .filter(
            each -> Files.isDirectory(each, LinkOption.NOFOLLOW_LINKS) && Files.isReadable(each))
        .flatMap(each -> findIn(each, levels - 1).stream())
        .toList();
  }

  @Override
  public List<Path> companions(Path file) {
    return Stream.concat(GRAPHS.stream(), OTHER_PARTS.stream()).map(file::resolveSibling).toList();
  }

  @Override
  public Program read(Path file, ReadOptions options) {
    return SavedModelReader.read(file, options);
  }

  @Override
  public StoredGraph stored(Path file, ReadOptions options) {
    return SavedModelReader.stored(file, options);
  }
}
