package dev.tenon.formats.tensorflow.graph;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.formats.io.Disk;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The files that a model's initializers read, such as vocabularies. Their content ends up in the
 * output, so they come only from a SavedModel's assets, or from a folder that the user names.
 */
public final class Assets {
  private final @Nullable Path folder;

  /** The graph of the SavedModel that the folder is part of, or null if the user named it. */
  private final @Nullable Path savedModel;

  /** For each file that was found, the path by which the model asked for it. */
  private final Map<Path, List<String>> asked = new HashMap<>();

  private Assets(@Nullable Path folder, @Nullable Path savedModel) {
    this.folder = folder;
    this.savedModel = savedModel;
  }

  /** The files of the folder that the user named. Without one, the model may read nothing. */
  public static Assets in(@Nullable Path folder) {
    return new Assets(folder, null);
  }

  /** The assets beside a SavedModel's graph. */
  public static Assets of(Path savedModel) {
    return new Assets(savedModel.resolveSibling("assets"), savedModel);
  }

  /**
   * A model names files by where they were when it was made, so this takes the longest ending of
   * the path that the folder has: /data/en/words.txt is en/words.txt, or else words.txt.
   */
  public Path find(String path) {
    if (folder == null) {
      throw Code.FILE
          .refuse("the graph reads the file '%s', but no folder of assets is named", path)
          .hint("name the folder that holds it with " + Setting.ASSETS);
    }
    List<String> parts =
        Stream.of(path.split("[/\\\\]")).filter(part -> !part.matches("\\.?")).toList();
    Path file = longestEnding(parts, folder);
    List<String> first = asked.computeIfAbsent(file, _ -> parts);
    if (!first.equals(parts)) {
      throw Code.FILE
          .refuse(
              "the model reads both '%s' and '%s', which would be the one file %s",
              String.join("/", first), String.join("/", parts), file)
          .hint("put each in a subfolder that is named as in its path");
    }
    if (Files.exists(file)) checkLinks(file, folder);
    return file;
  }

  /** If no ending exists this gives the shortest, and reading that says what is missing. */
  private static Path longestEnding(List<String> parts, Path folder) {
    if (parts.isEmpty() || !isPlainName(parts.getLast()))
      throw Code.FILE.refuse(
          "the model reads '%s', which cannot be a file's name here", String.join("/", parts));
    Path ending = Path.of(parts.getLast());
    Path found = folder.resolve(ending);
    for (int i = parts.size() - 2; i >= 0 && isPlainName(parts.get(i)); i--) {
      ending = Path.of(parts.get(i)).resolve(ending);
      if (Files.exists(folder.resolve(ending))) found = folder.resolve(ending);
    }
    return found;
  }

  private static boolean isPlainName(String part) {
    try {
      // On Windows, "C:name" has no separator and still leaves the folder.
      return !part.equals("..") && Path.of(part).getRoot() == null;
    } catch (InvalidPathException e) {
      return false;
    }
  }

  /**
   * Caches and build tools link every file of a SavedModel, so its links may also lead to where the
   * graph really is.
   */
  private void checkLinks(Path file, Path folder) {
    try {
      List<Path> allowed =
          savedModel == null
              ? List.of(folder.toRealPath())
              : List.of(
                  savedModel.toAbsolutePath().resolveSibling(".").toRealPath(),
                  savedModel.toRealPath().resolveSibling(".").normalize());
      if (allowed.stream().anyMatch(file.toRealPath()::startsWith)) return;
    } catch (IOException e) {
      throw Disk.failure("read", file, e);
    }
    throw Code.FILE
        .refuse("%s leads outside %s", file, savedModel == null ? folder : "the model's folder")
        .hint("if you trust it, copy the file in place of the link");
  }
}
