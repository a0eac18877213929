package dev.tenon.maven;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.buildtools.Settings;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.FileTime;
import java.security.DigestOutputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;

/**
 * What an output was made from. It goes by contents and not by times, which a checkout changes and
 * a copy may keep.
 */
final class Receipt {
  private static final String VERSION = "tenon receipt 1\n";

  private final Path file;
  private final Path output;

  /** The files and folders that the arguments name. */
  private final List<Path> read;

  /** The further outputs that the arguments name, such as a report. */
  private final List<Path> written;

  /**
   * The further files that the model refers to, such as ONNX's external data. Only Tenon can tell
   * them, so they are those of the last conversion.
   */
  private List<Path> referenced = List.of();

  private final FileTime started = FileTime.from(Instant.now());

  /** Taken before the conversion, so that a change during it is seen by the next build. */
  private final String sources;

  Receipt(Path folder, Path output, Settings settings, List<Path> classPath) throws IOException {
    this.file =
        folder.resolve(UUID.nameUUIDFromBytes(output.toString().getBytes(UTF_8)).toString());
    this.output = output;
    this.read = new ArrayList<>(classPath);
    settings.filesRead().stream().map(File::toPath).forEach(read::add);
    this.written =
        Settings.filesWritten(settings.project(), settings.arguments()).values().stream()
            .map(File::toPath)
            .toList();
    this.sources = VERSION + String.join("\n", settings.command()) + "\n" + digests(read);
  }

  /** Takes the files that a conversion read. */
  void addInputs(List<Path> inputs) {
    referenced = inputs.stream().filter(each -> read.stream().noneMatch(each::startsWith)).toList();
  }

  /** Whether the conversion reads this file, by its name or as a part of a SavedModel. */
  boolean reads(Path candidate) throws IOException {
    if (!Files.exists(candidate)) return false;
    for (Path source : Stream.concat(read.stream(), referenced.stream()).toList()) {
      if (!Files.exists(source)) continue;
      boolean whole =
          source.endsWith("variables")
              || source.endsWith("assets")
              || Files.exists(source.resolve("saved_model.pb"));
      if (whole
          ? candidate.toRealPath().startsWith(source.toRealPath())
          : Files.isSameFile(source, candidate)) return true;
    }
    return false;
  }

  /**
   * Moves a file that comes with the output, such as a recipe, into place. It gives false, and
   * leaves what is there, if that is not what the last build wrote.
   */
  boolean deliver(Path made, Path place) throws IOException {
    Path record = file.resolveSibling(file.getFileName() + "-" + place.getFileName());
    String fresh = digest(made);
    if (Files.exists(place)) {
      String found = digest(place);
      boolean ours = Files.exists(record) && Files.readString(record).equals(found);
      if (!found.equals(fresh) && (!ours || reads(place))) return false;
    }
    Files.move(made, place, StandardCopyOption.ATOMIC_MOVE);
    Files.createDirectories(record.getParent());
    Files.writeString(record, fresh);
    return true;
  }

  boolean isCurrent() throws IOException {
    if (!Files.isRegularFile(inputList())) return false;
    addInputs(Files.readAllLines(inputList()).stream().map(Path::of).toList());
    return Files.isRegularFile(file)
        && Files.isRegularFile(output)
        && Files.readString(file).equals(text());
  }

  void save() throws IOException {
    Files.createDirectories(file.getParent());
    Files.write(inputList(), referenced.stream().map(Path::toString).toList());
    // A referenced file is digested only now, so one that changed meanwhile leaves the output
    // stale.
    String text = text();
    for (Path each : referenced) {
      if (Files.getLastModifiedTime(each).compareTo(started) > 0) text = "";
    }
    Files.writeString(file, text);
  }

  private Path inputList() {
    return file.resolveSibling(file.getFileName() + ".inputs");
  }

  private String text() throws IOException {
    return sources + digests(referenced) + digests(List.of(output)) + digests(written);
  }

  private static String digests(List<Path> roots) throws IOException {
    StringBuilder lines = new StringBuilder();
    for (Path root : roots) {
      if (!Files.exists(root)) continue;
      try (Stream<Path> tree = Files.walk(root, FileVisitOption.FOLLOW_LINKS)) {
        for (Path each : tree.filter(Files::isRegularFile).sorted().toList())
          lines.append(digest(each)).append(' ').append(each).append('\n');
      }
    }
    return lines.toString();
  }

  private static String digest(Path path) throws IOException {
    try (InputStream in = Files.newInputStream(path)) {
      MessageDigest sha = MessageDigest.getInstance("SHA-256");
      in.transferTo(new DigestOutputStream(OutputStream.nullOutputStream(), sha));
      return HexFormat.of().formatHex(sha.digest());
    } catch (NoSuchAlgorithmException e) {
      throw new AssertionError("every Java has SHA-256", e);
    }
  }
}
