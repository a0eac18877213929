package dev.tenon.formats.onnx;

import dev.tenon.core.ir.Program;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.FileHead;
import dev.tenon.formats.io.Format;
import dev.tenon.formats.io.Format.Evidence;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.onnx.proto.OnnxModel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** ONNX, which Tenon reads. */
public enum OnnxFormat implements Format {
  INSTANCE;

  /** Field 1, the format's version from 3 on, and then the producer's name or the graph. */
  private static final String START = "(?s)\b[\3-\40][\22:].*";

  @Override
  public String id() {
    return "onnx";
  }

  @Override
  public String title() {
    return "ONNX";
  }

  @Override
  public Evidence recognize(FileHead file) {
    return file.name().endsWith(".onnx") || file.start().matches(START)
        ? Evidence.STRONG
        : Evidence.NONE;
  }

  /** A Hugging Face repository keeps its ONNX files at its top, or in a folder named onnx. */
  @Override
  public List<Path> findIn(Path folder) {
    return Stream.of(folder, folder.resolve("onnx"))
        .filter(Files::isDirectory)
        .flatMap(each -> Disk.visibleEntries(each).stream())
        .filter(
            each ->
                each.toString().toLowerCase(Locale.ROOT).endsWith(".onnx")
                    && !Files.isDirectory(each))
        .toList();
  }

  @Override
  public Program read(Path file, ReadOptions options) {
    return OnnxReader.read(OnnxModel.read(file), options);
  }

  @Override
  public Optional<Map<String, Integer>> storedOperators(Path file) {
    return Optional.of(OnnxModel.read(file).operators());
  }
}
