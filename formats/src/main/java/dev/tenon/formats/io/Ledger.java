package dev.tenon.formats.io;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The files that one command or API call reads and writes. {@link Disk} enters each file that is
 * read and {@link StagedFile} asks before each write, so no output replaces an input or another
 * output. Files are compared as the system resolves them, through symbolic and hard links.
 */
public final class Ledger {
  /** A thread that the work starts shares its ledger. */
  private static final InheritableThreadLocal<@Nullable Ledger> CURRENT =
      new InheritableThreadLocal<>();

  /**
   * @param role completes the sentence "the output would replace FILE, which ..."
   */
  private record Input(Predicate<Path> includes, String role) {}

  private final List<Input> inputs = new ArrayList<>();

  /** The paths that need no further entry when they are read. */
  private final Set<Path> known = new HashSet<>();

  /** The outputs that the user named, each with its flag. */
  private final Map<Path, String> announced = new LinkedHashMap<>();

  private final Set<Path> written = new HashSet<>();
  private final Set<Path> read = new LinkedHashSet<>();

  private Ledger() {}

  /** Does the work with an empty ledger of its own. */
  public static <T> T keeping(Supplier<T> work) {
    Ledger outer = CURRENT.get();
    CURRENT.set(new Ledger());
    try {
      return work.get();
    } finally {
      CURRENT.set(outer);
    }
  }

  /** Outside {@link #keeping}, this is a ledger that nobody keeps, which refuses nothing. */
  public static Ledger current() {
    Ledger ledger = CURRENT.get();
    return ledger == null ? new Ledger() : ledger;
  }

  /** Enters a file that is read. */
  synchronized void reads(Path file) {
    boolean readsBack = !written.isEmpty() && written.contains(resolved(file));
    if (readsBack) return;
    read.add(file);
    protect(file, "is an input");
  }

  /** The files that the work has read so far, apart from those that it wrote itself. */
  public synchronized List<Path> filesRead() {
    return read.stream().filter(Files::exists).toList();
  }

  /**
   * Enters a file, or a folder with all that is in it, whether or not it exists yet.
   *
   * @param role completes the sentence "the output would replace FILE, which ..."
   */
  public synchronized void protect(Path path, String role) {
    if (known.add(path)) add(new Input(output -> isWithin(output, path), role));
  }

  /** Enters a folder whose files with such names are inputs, as a new one would be next time. */
  synchronized void lists(Path folder, Predicate<String> names) {
    Predicate<Path> isListed =
        file ->
            isSame(file.resolveSibling("."), folder)
                && names.test(String.valueOf(file.getFileName()));
    add(
        new Input(
            output -> isListed.test(output.toAbsolutePath()) || isListed.test(resolved(output)),
            "counts as an input in the folder " + folder));
  }

  /** Lets an output replace this file although it is read, since the user asked for just that. */
  public synchronized void exempt(Path file) {
    known.add(file);
  }

  /** Enters an output ahead of time, so that a clash is refused before anything is written. */
  public synchronized void announce(Path output, String flag) {
    announced.forEach(
        (other, otherFlag) -> {
          if (isSame(output, other)) throw clash(flag, output, "is also given as " + otherFlag);
        });
    announced.put(output, flag);
    checkWrite(output);
  }

  /** Refuses a file that the work reads, or has written. */
  synchronized void checkWrite(Path output) {
    inputs.forEach(input -> check(output, input));
    if (written.contains(resolved(output)))
      throw clash(nameOf(output), output, "was just written as another output");
  }

  synchronized void wrote(Path output) {
    written.add(resolved(output));
  }

  /** Lets a second attempt at the work write the same outputs again. */
  public synchronized void startOver() {
    written.clear();
  }

  private void add(Input input) {
    inputs.add(input);
    announced.keySet().forEach(output -> check(output, input));
  }

  private void check(Path output, Input input) {
    if (input.includes.test(output)) throw clash(nameOf(output), output, input.role);
  }

  private String nameOf(Path output) {
    return announced.getOrDefault(output, "the output");
  }

  private static Refusal clash(String name, Path output, String role) {
    return Code.FILE
        .refuse(
            "%s would %s %s, which %s",
            name, Files.exists(output) ? "replace" : "write", output, role)
        .hint("choose another name or folder for the output");
  }

  /** A file in a folder may be a link to one that lies elsewhere. */
  private static boolean isWithin(Path output, Path input) {
    if (resolved(output).startsWith(resolved(input))) return true;
    if (!Files.exists(output) || !Files.exists(input)) return false;
    try (Stream<Path> files = Files.walk(input, FileVisitOption.FOLLOW_LINKS)) {
      return files.anyMatch(each -> isSame(output, each));
    } catch (IOException | UncheckedIOException _) {
      // Any file there that the work does read has an entry of its own.
      return false;
    }
  }

  /** Whether two paths name one file, or would if it existed. */
  public static boolean isSame(Path a, Path b) {
    try {
      return Files.isSameFile(a, b);
    } catch (IOException notYetThere) {
      return resolved(a).equals(resolved(b));
    }
  }

  /** The path with no links, as far as it exists. */
  private static Path resolved(Path path) {
    Path absolute = path.toAbsolutePath();
    try {
      return absolute.toRealPath();
    } catch (IOException notYetThere) {
      Path folder = absolute.getParent();
      return folder == null
          ? absolute
          : resolved(folder).resolve(absolute.getFileName()).normalize();
    }
  }
}
