package dev.tenon.formats.tensorflow;

import dev.tenon.core.ir.Program;
import dev.tenon.formats.io.FileHead;
import dev.tenon.formats.io.Format.Evidence;
import dev.tenon.formats.io.ReadOptions;
import java.nio.file.Path;

/** A TensorFlow GraphDef, in protobuf's binary form or in its text form. */
public enum GraphDefFormat implements TensorFlowFormat {
  BINARY,
  TEXT;

  /** Comments, and then a first word. tf.io.write_graph writes text to a file of any name. */
  private static final String TEXT_START =
      "(?s)(\\s|#[^\\n]*+)*+(node|versions|library)\\s*:?\\s*[{<].*";

  @Override
  public String id() {
    return this == TEXT ? "graph_def_text" : "graph_def";
  }

  @Override
  public String title() {
    return this == TEXT ? "TensorFlow GraphDef, as text" : "TensorFlow GraphDef";
  }

  @Override
  public Evidence recognize(FileHead file) {
    if (this == TEXT && file.start().matches(TEXT_START)) return Evidence.STRONG;
    return file.name().endsWith(this == TEXT ? ".pbtxt" : ".pb") ? Evidence.WEAK : Evidence.NONE;
  }

  @Override
  public Program read(Path file, ReadOptions options) {
    return GraphDefReader.read(file, this == TEXT, options);
  }

  @Override
  public StoredGraph stored(Path file, ReadOptions options) {
    return GraphDefReader.stored(file, this == TEXT, options);
  }
}
