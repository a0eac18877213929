package dev.tenon.spark;

import dev.tenon.api.Model;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;

/**
 * A model's files on their way to the executors, where the tasks that run together share one copy.
 */
final class Shipment implements Serializable {
  private static final long serialVersionUID = 1;

  /** A file goes in pieces, since it may be larger than an array. */
  private static final int PIECE = 1 << 26;

  /** Those that tasks in this process are using. It is also their lock. */
  private static final Map<UUID, Arrived> IN_USE = new HashMap<>();

  private final UUID id = UUID.randomUUID();
  private final String name;

  /** Where the model's file or folder really is on the driver. */
  private final String origin;

  private final Broadcast<HashMap<String, byte[][]>> files;

  Shipment(SparkSession spark, Path model) {
    Path path = model.toAbsolutePath().normalize();
    // A SavedModel's graph is nothing without the variables beside it.
    Path root =
        String.valueOf(path.getFileName()).startsWith("saved_model.pb")
            ? path.resolve("..").normalize()
            : path;
    name = String.valueOf(root.getFileName());
    HashMap<String, byte[][]> contents = new HashMap<>();
    try (Stream<Path> tree = Files.walk(root, FileVisitOption.FOLLOW_LINKS)) {
      origin = root.toRealPath().toString();
      for (Path file : tree.filter(Files::isRegularFile).toList())
        contents.put(
            Path.of(name)
                .resolve(root.relativize(file))
                .toString()
                .replace(java.io.File.separatorChar, '/'),
            pieces(file));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    files = JavaSparkContext.fromSparkContext(spark.sparkContext()).broadcast(contents);
  }

  /** Whether a file on the driver is the model, or is already in its folder. */
  boolean cameFrom(Path file) {
    try {
      return Files.exists(file) && file.toRealPath().startsWith(origin);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static byte[][] pieces(Path file) throws IOException {
    byte[][] pieces = new byte[Math.toIntExact(Math.ceilDiv(Files.size(file), PIECE))][];
    try (InputStream in = Files.newInputStream(file)) {
      for (int i = 0; i < pieces.length; i++) pieces[i] = in.readNBytes(PIECE);
    }
    return pieces;
  }

  /** The model on this executor, until the current task ends. */
  Arrived receive() throws IOException {
    synchronized (IN_USE) {
      Arrived arrived = IN_USE.containsKey(id) ? IN_USE.get(id) : unpack();
      IN_USE.put(id, arrived);
      arrived.users++;
      TaskContext.get().addTaskCompletionListener((TaskCompletionListener) _ -> release(arrived));
      return arrived;
    }
  }

  private Arrived unpack() throws IOException {
    Scratch scratch = new Scratch();
    try {
      for (Map.Entry<String, byte[][]> file : files.value().entrySet()) {
        Path path = scratch.resolve(file.getKey());
        Files.createDirectories(path.getParent());
        try (OutputStream out = Files.newOutputStream(path)) {
          for (byte[] piece : file.getValue()) out.write(piece);
        }
      }
    } catch (IOException | RuntimeException e) {
      scratch.close();
      throw e;
    }
    return new Arrived(scratch, scratch.resolve(name));
  }

  private void release(Arrived arrived) {
    synchronized (IN_USE) {
      if (--arrived.users > 0) return;
      IN_USE.remove(id);
    }
    arrived.close();
  }

  /**
   * The files on an executor's disk, and the model that was loaded from them if a task wanted it.
   */
  static final class Arrived {
    final Path path;
    private final Scratch scratch;
    private int users;
    private @Nullable Model model;

    private Arrived(Scratch scratch, Path path) {
      this.scratch = scratch;
      this.path = path;
    }

    synchronized Model model() {
      if (model == null) model = Model.load(path);
      return model;
    }

    private synchronized void close() {
      if (model != null) model.close();
      scratch.close();
    }
  }
}
