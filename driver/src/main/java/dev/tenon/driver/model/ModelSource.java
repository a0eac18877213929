package dev.tenon.driver.model;

import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.Extensions;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.Snapshot;
import dev.tenon.formats.tflite.read.LiteReader;
import dev.tenon.formats.tflite.schema.LiteParser;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A model on disk, and how to read it. A front end sets the fields that its user chose, each of
 * which is described at {@link ReadOptions} or {@link Extensions}.
 */
public final class ModelSource implements Cloneable {
  /** TensorFlow's two lists of the ops that stay builtins where the rest become Flex ops. */
  public enum AllowList {
    DEFAULT,
    LEGACY_INTEGER
  }

  public final Path path;
  public List<String> signatures = List.of();
  public boolean single;
  public List<String> inputs = List.of();
  public List<String> outputs = List.of();
  public Map<String, Shape> inputShapes = Map.of();
  public Map<String, Shape> sampleShapes = Map.of();
  public boolean explicitState;
  public List<String> tags = List.of();
  public @Nullable Path assets;
  public boolean declaredOrder;
  public boolean channelsLast;
  public List<Path> composites = List.of();
  public boolean customOps;
  public List<String> opDefs = List.of();
  private Extensions.Flex flex = Extensions.Flex.OFF;

  public ModelSource(Path path) {
    this.path = path;
  }

  /** A copy whose fields can be set without changing this one. */
  public ModelSource copy() {
    try {
      return (ModelSource) clone();
    } catch (CloneNotSupportedException e) {
      throw new AssertionError(e);
    }
  }

  /** Says whether ops may be left to TensorFlow, which only a model that is written can do. */
  public void allowFlex(boolean allowed, @Nullable AllowList list) {
    if (list != null) flex = Extensions.Flex.valueOf(list.name());
    else flex = allowed ? Extensions.Flex.NEEDED : Extensions.Flex.DECLINED;
  }

  public ModelFile file() {
    return ModelFile.find(path);
  }

  public ReadOptions options() {
    return new ReadOptions(
        signatures,
        single,
        inputs,
        outputs,
        inputShapes,
        sampleShapes,
        explicitState,
        new Extensions(composites, flex, customOps, opDefs),
        tags,
        assets,
        declaredOrder,
        channelsLast);
  }

  public Program read() {
    return file().read(options());
  }

  /** Reads private copies of the files, for a program that must outlive them. */
  public Program readSnapshot() {
    return Snapshot.during(this::read);
  }

  /** Reads a .tflite from a copy of its bytes. */
  public static Program readSnapshot(MemorySegment tflite) {
    return LiteReader.read(LiteParser.parse(Snapshot.of(tflite)), ReadOptions.WHOLE);
  }
}
