package dev.tenon.spark;

import dev.tenon.api.Model;
import dev.tenon.api.Source;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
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
  private final boolean channelsLast;

  /** Where the model's files and folders really are on the driver. */
  private final ArrayList<String> origins = new ArrayList<>();

  private final Broadcast<HashMap<String, byte[][]>> files;

  /** The files are those that the model was loaded from on the driver. */
  Shipment(SparkSession spark, Path model, List<Path> read, boolean channelsLast) {
    this.channelsLast = channelsLast;
    Path path = model.toAbsolutePath().normalize();
    Path folder = Files.isDirectory(path) ? path : path.resolve("..").normalize();
    name = relative(folder, path);
    // A SavedModel goes whole, since calibration may need parts of it that loading did not.
    boolean whole =
        read.stream()
            .anyMatch(each -> String.valueOf(each.getFileName()).startsWith("saved_model.pb"));
    HashMap<String, byte[][]> contents = new HashMap<>();
    try {
      for (Path root : whole ? List.of(folder) : read) {
        origins.add(root.toRealPath().toString());
        try (Stream<Path> tree = Files.walk(root, FileVisitOption.FOLLOW_LINKS)) {
          for (Path file : tree.filter(Files::isRegularFile).toList())
            contents.put(relative(folder, file), pieces(file));
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    files = JavaSparkContext.fromSparkContext(spark.sparkContext()).broadcast(contents);
  }

  private static String relative(Path folder, Path file) {
    return folder
        .relativize(file.toAbsolutePath().normalize())
        .toString()
        .replace(File.separatorChar, '/');
  }

  /** Whether a file on the driver is a part of the model. */
  boolean cameFrom(Path file) {
    try {
      return Files.exists(file) && origins.stream().anyMatch(file.toRealPath()::startsWith);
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
    return new Arrived(scratch, Source.of(scratch.resolve(name)).channelsLast(channelsLast));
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
    final Source source;
    private final Scratch scratch;
    private int users;
    private @Nullable Model model;

    private Arrived(Scratch scratch, Source source) {
      this.scratch = scratch;
      this.source = source;
    }

    synchronized Model model() {
      if (model == null) model = Model.load(source);
      return model;
    }

    private synchronized void close() {
      if (model != null) model.close();
      scratch.close();
    }
  }
}
