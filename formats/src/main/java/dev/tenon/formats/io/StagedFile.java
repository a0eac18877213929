package dev.tenon.formats.io;

import dev.tenon.core.diagnostic.Code;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFileAttributeView;
import java.time.Duration;
import java.time.Instant;
import java.util.HexFormat;
import java.util.Objects;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;

/**
 * A file's next content, written beside it. It can be read back and checked before it takes the
 * file's place, and until then the old file stays whole. Every file is written this way, so the
 * {@link Ledger} can refuse one that is an input or another output.
 */
public final class StagedFile implements AutoCloseable {
  private static final String PREFIX = ".tenon-";

  /** A draft that is this old was left by a process that was killed. */
  private static final Duration ABANDONED = Duration.ofDays(1);

  private static final Set<Path> UNFINISHED = ConcurrentHashMap.newKeySet();

  private final Ledger ledger = Ledger.current();
  private final Path file;
  private final Path target;
  private final Path temporary;

  public StagedFile(Path file) {
    if (Files.isDirectory(file)) throw Code.FILE.refuse("cannot write %s: it is a folder", file);
    // Renaming would put a plain file in the place of a device or a pipe.
    if (Files.exists(file) && !Files.isRegularFile(file))
      throw Code.FILE
          .refuse("cannot write %s: it is not a regular file", file)
          .hint("write to a file, and copy that");
    ledger.checkWrite(file);
    this.file = file;
    try {
      target = Files.isSymbolicLink(file) && Files.exists(file) ? file.toRealPath() : file;
    } catch (IOException e) {
      throw Disk.failure("write", file, e);
    }
    // Text formats are known by their extension.
    String name = String.valueOf(file.getFileName());
    String extension = name.contains(".") ? name.substring(name.lastIndexOf('.')) : "";
    temporary =
        target.resolveSibling(
            PREFIX + HexFormat.of().toHexDigits(new Random().nextLong()) + extension);
  }

  /** Gives the path at which the content can be read. */
  public Path write(Disk.Content content) {
    removeAbandoned(target.toAbsolutePath().resolveSibling("."));
    UNFINISHED.add(temporary);
    try (FileChannel channel =
            FileChannel.open(temporary, StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE);
        OutputStream out =
            new BufferedOutputStream(Channels.newOutputStream(channel), 1 << 16) {
              /** Content may close its stream, as a zip does, before the channel is synced. */
              @Override
              public void close() throws IOException {
                flush();
              }
            }) {
      keepPermissions();
      content.writeTo(out);
      out.flush();
      // Otherwise a power cut could keep the rename and lose the content.
      channel.force(true);
      return temporary;
    } catch (UncheckedIOException e) {
      throw Disk.failure("write", file, Objects.requireNonNull(e.getCause()));
    } catch (IOException e) {
      throw Disk.failure("write", file, e);
    }
  }

  static boolean isDraft(Path file) {
    return UNFINISHED.contains(file);
  }

  /** A private model stays private. */
  private void keepPermissions() {
    try {
      PosixFileAttributeView old = Files.getFileAttributeView(target, PosixFileAttributeView.class);
      if (old != null && Files.exists(target))
        Files.setPosixFilePermissions(temporary, old.readAttributes().permissions());
    } catch (IOException _) {
      // Some file systems have none to keep.
    }
  }

  private static void removeAbandoned(Path folder) {
    Instant before = Instant.now().minus(ABANDONED);
    Pattern name = Pattern.compile(Pattern.quote(PREFIX) + "[0-9a-f]{16}(\\.\\w*)?");
    try (DirectoryStream<Path> drafts =
        Files.newDirectoryStream(
            folder, each -> name.matcher(each.getFileName().toString()).matches())) {
      for (Path each : drafts) {
        if (Files.isRegularFile(each)
            && Files.getLastModifiedTime(each).toInstant().isBefore(before)) Files.delete(each);
      }
    } catch (IOException | DirectoryIteratorException _) {
      // They may be another user's. If the folder is unusable, writing says so.
    }
  }

  public void commit() {
    // More may have been read or written since the draft was begun.
    ledger.checkWrite(file);
    try {
      Files.move(temporary, target, StandardCopyOption.ATOMIC_MOVE);
      ledger.wrote(target);
    } catch (IOException e) {
      throw Disk.failure("write", file, e);
    }
  }

  /** For a process that is told to end. */
  public static void discardAll() {
    UNFINISHED.forEach(each -> each.toFile().delete());
  }

  /** Discards the content unless it was committed. */
  @Override
  public void close() {
    try {
      if (UNFINISHED.remove(temporary) && Files.exists(temporary)) Files.delete(temporary);
    } catch (IOException e) {
      throw Disk.failure("write", file, e);
    }
  }
}
