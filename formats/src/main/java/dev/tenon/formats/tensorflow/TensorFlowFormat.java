package dev.tenon.formats.tensorflow;

import dev.tenon.formats.io.Format;
import dev.tenon.formats.io.ReadOptions;
import java.nio.file.Path;

/** A format that holds a TensorFlow graph, which can be clustered and analysed as it is stored. */
public interface TensorFlowFormat extends Format {
  StoredGraph stored(Path file, ReadOptions options);
}
