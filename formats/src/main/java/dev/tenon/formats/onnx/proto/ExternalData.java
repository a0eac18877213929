package dev.tenon.formats.onnx.proto;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.formats.io.Disk;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/** The files beside a model that hold its weights. A model can name no file outside its folder. */
final class ExternalData {
  private static final String KEEP_TOGETHER =
      "keep the model and its data files in one folder, with the names that they were saved under";

  private final Path model;
  private final Map<String, MemorySegment> mapped = new HashMap<>();

  ExternalData(Path model) {
    this.model = model.toAbsolutePath();
  }

  /** The bytes that a tensor's {@code external_data} entries point to. */
  MemorySegment bytes(Map<String, String> entries, long size) {
    String location = entries.getOrDefault("location", "");
    MemorySegment file = mapped.computeIfAbsent(location, _ -> Disk.map(resolve(location)));
    long offset = number(entries, "offset", 0);
    long length = number(entries, "length", 0);
    if (length != 0 && length != size)
      throw Code.DAMAGED_FILE.refuse("its shape needs %,d bytes, but it has %,d", size, length);
    if (size > file.byteSize() - offset)
      throw Code.DAMAGED_FILE
          .refuse(
              "the data file %s has %,d bytes, too few for %,d at the offset %,d",
              location, file.byteSize(), size, offset)
          .hint("copy or download that file again");
    return file.asSlice(offset, size);
  }

  private static long number(Map<String, String> entries, String key, long absent) {
    String text = entries.get(key);
    if (text == null) return absent;
    if (!text.matches("\\d{1,18}"))
      throw Code.DAMAGED_FILE.refuse("the %s of its data is '%s'", key, text);
    return Long.parseLong(text);
  }

  private Path resolve(String location) {
    // A model that was saved on Windows may separate folders with backslashes.
    String relative = location.replace('\\', '/');
    if (relative.isEmpty()) throw Code.DAMAGED_FILE.refuse("its data file has no name");
    if (relative.matches("(?s)(/|[A-Za-z]:).*")) throw outside(location, "is an absolute path");
    Path file;
    try {
      Path inside = Path.of(relative).normalize();
      if (inside.startsWith("..")) throw outside(location, "is outside the model's folder");
      // A model that lies in someone's home folder must not draw in their keys or settings.
      for (Path part : inside) {
        if (part.toString().startsWith(".")) throw outside(location, "is a hidden file");
      }
      file = model.resolveSibling(inside);
    } catch (InvalidPathException e) {
      throw Code.DAMAGED_FILE.refuse("the name of its data file is not a path");
    }
    if (!Files.exists(file))
      throw Code.FILE.refuse("the data file %s is missing", file).hint(KEEP_TOGETHER);
    try {
      // In a Hugging Face cache the model and its data are both links into one folder of blobs.
      Path real = file.toRealPath();
      if (!real.startsWith(model.resolveSibling(".").toRealPath())
          && !real.resolveSibling(".").equals(model.toRealPath().resolveSibling(".")))
        throw outside(location, "is a link that leaves the model's folder");
    } catch (IOException e) {
      throw Disk.failure("read", file, e);
    }
    return file;
  }

  private static Refusal outside(String location, String why) {
    return Code.DAMAGED_FILE
        .refuse("the data file %s %s", location, why)
        .hint("save the model again with its data files in its own folder");
  }
}
