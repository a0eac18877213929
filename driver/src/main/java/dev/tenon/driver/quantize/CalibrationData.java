package dev.tenon.driver.quantize;

import dev.tenon.compiler.quantize.calibrate.Sample;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.driver.quantize.QuantizeOptions.Progress;
import dev.tenon.formats.io.Disk;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * The user's samples. A few, spread evenly, are held out in memory to judge results by; all the
 * others are streamed from disk each time they are wanted.
 */
final class CalibrationData {
  /** With fewer, none can be spared. */
  private static final int FEW = 10;

  private static final int VERY_FEW = 20;
  private static final long MOST_HELD_BYTES = 8 << 20;
  private static final int LEAST_HELD = 4;

  /** One sample in {@code every} is held out, but no more than {@code most}. */
  record Split(int every, int most) {
    static final Split FOR_REPORT = new Split(5, 100);
    static final Split FOR_SEARCH = new Split(2, 256);

    /** For when the statistics come from elsewhere. */
    static final Split ALL = new Split(1, 256);
  }

  private final List<Path> files;
  private final Photos photos;
  private final List<Signature> signatures;
  private final Consumer<String> warn;
  private final Progress progress;
  private final long count;
  private final long stride;
  private final long toHold;
  private final boolean shared;
  private final List<Sample> heldOut = new ArrayList<>();
  private boolean seenAll;

  private interface Reading {
    void read(SampleReader file) throws IOException;
  }

  /**
   * Checks the names, shapes and types of all the data. Its elements are checked as they are read.
   */
  CalibrationData(
      Path path,
      Photos photos,
      Program model,
      Split split,
      Consumer<String> warn,
      Progress progress) {
    this.photos = photos;
    this.files = list(path, photos, warn);
    this.signatures = distinct(model);
    this.warn = warn;
    this.progress = progress;
    long[] total = {0};
    Set<String> unused = new TreeSet<>();
    read(
        () -> total[0],
        file -> {
          total[0] += file.count();
          unused.addAll(file.unused());
        });
    count = total[0];
    if (count == 0)
      throw Code.BAD_INPUT
          .refuse("%s has no samples", path)
          .hint("give some hundred, like those that the model will see");
    if (!unused.isEmpty())
      warn.accept(
          "the calibration data's "
              + String.join(", ", unused)
              + " is no input of the model, and is ignored");
    if (count < VERY_FEW)
      warn.accept(
          "there are very few calibration samples ("
              + count
              + "); ranges need about 100 to be reliable");
    long bytes =
        signatures.stream()
            .flatMap(
                each ->
                    Stream.concat(
                        each.body().parameters().stream(), each.body().results().stream()))
            .mapToLong(
                port ->
                    LongStream.of(port.shape().partialSizes())
                        .map(size -> Math.max(1, size))
                        .reduce(Float.BYTES, (a, b) -> a * b))
            .sum();
    long room =
        (long) split.most() * MOST_HELD_BYTES / Split.FOR_REPORT.most() / Math.max(1, bytes);
    shared = count < FEW && split.every() > 1;
    toHold =
        shared
            ? count
            : Math.min(count / split.every(), Math.clamp(room, LEAST_HELD, split.most()));
    stride = count / toHold;
  }

  /** Of signatures that share a body, the first. */
  static List<Signature> distinct(Program model) {
    Set<Block> bodies = new HashSet<>();
    return model.signatures().stream().filter(each -> bodies.add(each.body())).toList();
  }

  /** A folder's arrays, or its photos if it has none. */
  private static List<Path> list(Path path, Photos photos, Consumer<String> warn) {
    List<Path> files =
        Files.isDirectory(path)
            ? Disk.list(path, name -> name.matches("(?i)[^.].*\\.np[yz]"))
            : List.of(path);
    if (files.isEmpty()) return photos.list(path, warn);
    if (photos.scale().isGiven() && !isPhoto(files.getFirst())) {
      throw Code.BAD_INPUT
          .refuse("%s and %s apply to photos, but %s holds arrays", Setting.MEAN, Setting.STD, path)
          .hint("leave them out, and scale the arrays as the application does");
    }
    return files;
  }

  private static boolean isPhoto(Path file) {
    return Photos.isPhoto(String.valueOf(file.getFileName()));
  }

  private void read(LongSupplier position, Reading reading) {
    for (Path path : files) {
      try (SampleReader file =
          isPhoto(path) ? photos.open(path, signatures) : new SampleFile(path, signatures)) {
        reading.read(file);
      } catch (IOException e) {
        throw Disk.failure("read", path, e);
      } catch (Refusal refusal) {
        throw refusal.about(path + ", sample " + position.getAsLong());
      }
    }
  }

  /** Whether the samples that judge a result also calibrated it. */
  boolean isShared() {
    return shared;
  }

  /** Streams the samples that are not held out. */
  void forCalibration(Consumer<Sample> action) {
    stream("calibrating", action);
  }

  List<Sample> heldOut() {
    if (!seenAll) stream("reading samples", _ -> {});
    return heldOut;
  }

  private void stream(String task, Consumer<Sample> action) {
    heldOut.clear();
    long[] position = {0};
    Set<Sample> different = new HashSet<>();
    read(
        () -> position[0],
        file -> {
          for (long i = 0; i < file.count(); i++) {
            Sample sample = file.next();
            if (different.size() < 2) different.add(sample);
            boolean held = position[0] % stride == stride - 1 && heldOut.size() < toHold;
            if (held) heldOut.add(sample);
            if (!held || shared) action.accept(sample);
            progress.update(task, ++position[0], count);
          }
          file.finish();
        });
    if (!seenAll && count > 1 && different.size() == 1)
      warn.accept(
          "all " + count + " calibration samples are the same, so the ranges fit only that one");
    seenAll = true;
  }
}
