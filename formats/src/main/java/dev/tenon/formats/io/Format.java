package dev.tenon.formats.io;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Program;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A kind of model file. Each format implements this in its own package, and has one entry in the
 * list of {@code ModelFile}. A format that Tenon only reads leaves the methods for writing alone.
 */
public interface Format {
  /** How strongly a file suggests a format, from the weakest up. The strongest claim wins. */
  enum Evidence {
    NONE,
    /** Its name or first bytes fit, but so do those of files that are no models. */
    WEAK,
    /** It begins as this format does, or has an extension that nothing else has. */
    STRONG,
    /** It has the format's magic number, so it is not even checked for being an archive. */
    CERTAIN
  }

  /** The name in {@code inspect}'s output, which scripts may match on. */
  String id();

  /** The name for people. */
  String title();

  Evidence recognize(FileHead file);

  /** The models of this format that a folder stands for, each by its main file. */
  default List<Path> findIn(Path folder) {
    return List.of();
  }

  /** The other files and folders that belong to a model, whether or not Tenon reads them. */
  default List<Path> companions(Path file) {
    return List.of();
  }

  Program read(Path file, ReadOptions options);

  /** Reads a model that will be written in this same format, so that more of it must be kept. */
  default Program readToRewrite(Path file, ReadOptions options) {
    return read(file, options);
  }

  /**
   * How often each of the format's own operators occurs, including those that Tenon cannot read. It
   * is empty for a format that is described by the operators that it is read as.
   */
  default Optional<Map<String, Integer>> storedOperators(Path file) {
    return Optional.empty();
  }

  /** The endings of an output's name that ask for this format, with the usual one first. */
  default List<String> outputExtensions() {
    return List.of();
  }

  /** As much of a program as the format holds, with the inputs and outputs that it has there. */
  default Program held(Program program) {
    return program;
  }

  /**
   * Lowers the program, or refuses it. The result streams the bytes.
   *
   * @param original the file that the program was read from, if that has this format too
   */
  default Disk.Content write(Program program, WriteOptions options, @Nullable Path original) {
    throw Code.WRONG_FORMAT.refuse("Tenon does not write %s", title());
  }
}
