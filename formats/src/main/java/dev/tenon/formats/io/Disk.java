package dev.tenon.formats.io;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.tensor.TemporaryFiles;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotDirectoryException;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Reads and writes files, with failures as refusals that name the file. Every file is opened here,
 * so that the {@link Ledger} knows of it.
 */
public final class Disk {
  private static final String LFS_POINTER = "version https://git-lfs";

  private Disk() {}

  /**
   * Maps a file, or {@link Snapshot#during a private copy} of it. The mapping ends when the last
   * tensor that views it is unreachable.
   */
  public static MemorySegment map(Path file) {
    if (Files.isDirectory(file)) throw Code.FILE.refuse("%s is a folder, not a file", file);
    if (Files.exists(file) && !Files.isRegularFile(file))
      throw Code.FILE
          .refuse("%s is a pipe or a device, not a file", file)
          .hint("save its content to a file first");
    try (FileChannel channel = FileChannel.open(file)) {
      Ledger.current().reads(file);
      if (!Snapshot.isWanted() && mustStayReplaceable(file, channel.size()))
        return Snapshot.during(() -> map(file));
      MemorySegment bytes =
          Snapshot.isWanted()
              ? Snapshot.of(file, channel)
              : channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size(), Arena.ofAuto());
      if (startsWith(bytes, LFS_POINTER))
        throw Code.WRONG_FORMAT
            .refuse("%s is a Git LFS pointer, not the file itself", file)
            .hint("fetch the file with: git lfs pull");
      return bytes;
    } catch (IOException e) {
      throw failure("read", file, e);
    }
  }

  /**
   * Windows neither deletes nor replaces a mapped file, and a mapping lasts until it is collected.
   * So there a draft is copied, as is any file that is small enough for that to cost nothing.
   */
  private static boolean mustStayReplaceable(Path file, long bytes) {
    return TemporaryFiles.ON_WINDOWS
        && (bytes <= Snapshot.MOST_IN_MEMORY || StagedFile.isDraft(file));
  }

  /** Opens a file to be read once from its start. */
  public static InputStream stream(Path file) throws IOException {
    Ledger.current().reads(file);
    return Files.newInputStream(file);
  }

  /** The files of a folder that are inputs because of their names, in order. */
  public static List<Path> list(Path folder, Predicate<String> names) {
    Ledger ledger = Ledger.current();
    try (Stream<Path> entries = Files.list(folder)) {
      ledger.lists(folder, names);
      List<Path> files =
          entries.filter(each -> names.test(each.getFileName().toString())).sorted().toList();
      files.forEach(ledger::reads);
      return files;
    } catch (IOException e) {
      throw failure("read", folder, e);
    }
  }

  /**
   * What a folder holds, in order, without the hidden entries. Listing them makes none an input.
   */
  public static List<Path> visibleEntries(Path folder) {
    try (Stream<Path> entries = Files.list(folder)) {
      return entries
          .filter(each -> !each.getFileName().toString().startsWith("."))
          .sorted()
          .toList();
    } catch (IOException e) {
      throw failure("read", folder, e);
    }
  }

  /** Whether the bytes begin with those of a Latin-1 string. */
  public static boolean startsWith(MemorySegment bytes, String start) {
    long differs =
        bytes.mismatch(MemorySegment.ofArray(start.getBytes(StandardCharsets.ISO_8859_1)));
    return differs < 0 || differs == start.length();
  }

  /** A text file, without the byte-order mark that some editors add. */
  public static String text(Path file) {
    MemorySegment bytes = map(file);
    if (bytes.byteSize() > Integer.MAX_VALUE / 2)
      throw Code.LIMIT.refuse("%s is too large to be read as text", file);
    return new String(utf8(bytes).toArray(JAVA_BYTE), UTF_8);
  }

  /**
   * Text as UTF-8 with no byte-order mark. Windows PowerShell redirects output as UTF-16 with one.
   */
  public static MemorySegment utf8(MemorySegment text) {
    if (startsWith(text, "\u00ef\u00bb\u00bf")) return text.asSlice(3);
    boolean wide = startsWith(text, "\u00ff\u00fe") || startsWith(text, "\u00fe\u00ff");
    return wide && text.byteSize() <= Integer.MAX_VALUE / 2
        ? MemorySegment.ofArray(
            new String(text.toArray(JAVA_BYTE), StandardCharsets.UTF_16).getBytes(UTF_8))
        : text;
  }

  /** Produces a file's content. */
  public interface Content {
    void writeTo(OutputStream out) throws IOException;

    /** The number of bytes, found by producing them. */
    default long size() {
      long[] size = {0};
      try {
        writeTo(
            new OutputStream() {
              @Override
              public void write(int one) {
                size[0]++;
              }

              @Override
              public void write(byte[] bytes, int from, int length) {
                size[0] += length;
              }
            });
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      return size[0];
    }
  }

  /** Writes beside the file and then renames, so that a failure leaves the old file whole. */
  public static void replace(Path file, Content content) {
    try (StagedFile draft = new StagedFile(file)) {
      draft.write(content);
      draft.commit();
    }
  }

  /** Writes memory of any size, in pieces. */
  public static void copy(MemorySegment data, OutputStream out) throws IOException {
    byte[] piece = new byte[(int) Math.min(data.byteSize(), 1 << 18)];
    for (long at = 0; at < data.byteSize(); at += piece.length) {
      int length = (int) Math.min(piece.length, data.byteSize() - at);
      MemorySegment.copy(data, JAVA_BYTE, at, piece, 0, length);
      out.write(piece, 0, length);
    }
  }

  public static Refusal failure(String verb, Path file, IOException e) {
    String cause =
        switch (e) {
          case NoSuchFileException _ ->
              verb.equals("read") ? "there is no such file" : "its folder does not exist";
          case AccessDeniedException _ -> "permission is denied";
          case FileAlreadyExistsException other -> other.getFile() + " is a file, not a folder";
          case NotDirectoryException other -> other.getFile() + " is a file, not a folder";
          case FileSystemException other when other.getReason() != null -> other.getReason();
          default -> e.getMessage();
        };
    Refusal refusal = Code.FILE.refuse("cannot %s %s: %s", verb, file, cause);
    return verb.equals("write") && !(e instanceof NoSuchFileException)
        ? refusal.hint("choose a folder that you may write to, and that has room")
        : refusal;
  }

  public static void makeFolder(Path folder) {
    try {
      Files.createDirectories(folder);
    } catch (FileAlreadyExistsException e) {
      throw Code.FILE.refuse("cannot write into %s: it is a file, not a folder", folder);
    } catch (IOException e) {
      throw failure("write", folder, e);
    }
  }
}
