package dev.tenon.maven;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.DigestOutputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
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

  /** Taken before the conversion, so that a change during it is seen by the next build. */
  private final String sources;

  Receipt(Path folder, Path output, List<String> command, Path basedir, List<Path> classPath)
      throws IOException {
    this.file =
        folder.resolve(UUID.nameUUIDFromBytes(output.toString().getBytes(UTF_8)).toString());
    this.output = output;
    List<Path> read = new ArrayList<>(classPath);
    // Any argument may name a file: a recipe, a device, data to verify on.
    for (String argument : command) {
      String value = argument.replaceFirst("^--[\\w-]+=", "");
      File named =
          new File(value).isAbsolute() ? new File(value) : new File(basedir.toFile(), value);
      // A SavedModel's graph stands for the variables and assets beside it too.
      if (named.getName().startsWith("saved_model.pb")) {
        read.add(named.toPath().resolveSibling("variables"));
        read.add(named.toPath().resolveSibling("assets"));
      }
      if (!value.isEmpty() && named.exists()) read.add(named.toPath());
    }
    this.sources = VERSION + String.join("\n", command) + "\n" + digests(read);
  }

  boolean isCurrent() throws IOException {
    return Files.isRegularFile(file)
        && Files.isRegularFile(output)
        && Files.readString(file).equals(text());
  }

  void save() throws IOException {
    Files.createDirectories(file.getParent());
    Files.writeString(file, text());
  }

  private String text() throws IOException {
    return sources + digests(List.of(output));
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
