package dev.tenon.formats.tflite;

import dev.tenon.core.build.Assertions;
import dev.tenon.core.ir.Program;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.FileHead;
import dev.tenon.formats.io.Format;
import dev.tenon.formats.io.Format.Evidence;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tflite.read.LiteReader;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteParser;
import dev.tenon.formats.tflite.schema.LiteSerializer;
import dev.tenon.formats.tflite.write.Carryover;
import dev.tenon.formats.tflite.write.LiteWriter;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** LiteRT's .tflite, which Tenon reads and writes. */
public enum LiteFormat implements Format {
  INSTANCE;

  /** A FlatBuffer's identifier follows the offset of its root table. */
  private static final int MAGIC_OFFSET = 4;

  @Override
  public String id() {
    return "tflite";
  }

  @Override
  public String title() {
    return "LiteRT (.tflite)";
  }

  @Override
  public Evidence recognize(FileHead file) {
    return file.start().startsWith(LiteParser.MAGIC, MAGIC_OFFSET)
        ? Evidence.CERTAIN
        : Evidence.NONE;
  }

  /** The file as it is stored, with operators that Tenon may not know. */
  public static LiteModel stored(Path file) {
    return LiteParser.parse(Disk.map(file));
  }

  @Override
  public Program read(Path file, ReadOptions options) {
    return LiteReader.read(stored(file), options);
  }

  @Override
  public Program readToRewrite(Path file, ReadOptions options) {
    return LiteReader.readToRewrite(stored(file), options);
  }

  @Override
  public List<String> outputExtensions() {
    return List.of(".tflite");
  }

  @Override
  public Disk.Content write(Program program, WriteOptions options, @Nullable Path original) {
    options.refuseStablehloVersion();
    options.refuseIntegerMath();
    LiteModel written = LiteWriter.write(Assertions.removed(program), options);
    LiteModel model = original == null ? written : Carryover.apply(stored(original), written);
    return out -> LiteSerializer.write(model, out);
  }
}
