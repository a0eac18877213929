package dev.tenon.spark;

import dev.tenon.api.Converter;
import dev.tenon.api.Diagnostic;
import dev.tenon.api.TenonException;
import dev.tenon.spark.RowReader.Sample;
import java.io.IOException;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * Gathers statistics on each partition, and merges them in a tree so that the driver gets only a
 * few.
 */
record SparkCalibration(Shipment shipment, RowReader reader) implements Serializable {
  /** Stands for the statistics of no rows. */
  private static final byte[] NONE = {};

  /** The converter counts its samples, which are this partition's rows. */
  private static final Pattern SAMPLE = Pattern.compile("the calibration data, sample (\\d+)");

  void run(Dataset<Row> rows, Path statisticsFile) {
    byte[] all;
    try {
      all =
          rows.toJavaRDD()
              .mapPartitions(each -> List.of(gather(each)).iterator())
              .treeAggregate(NONE, SparkCalibration::merge, SparkCalibration::merge);
    } catch (Exception e) { // Scala throws its checked SparkException without declaring it.
      if (e.getCause() instanceof TenonException refusal) throw refusal;
      throw e;
    }
    if (all.length == 0)
      throw RowReader.refusal(
          "there are no rows to calibrate on",
          "give some hundred, like those that the model will see");
    try (Scratch scratch = new Scratch()) {
      Converter.mergeStatistics(
          List.of(Files.write(scratch.resolve("all.npz"), all)), statisticsFile);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private byte[] gather(Iterator<Row> rows) throws IOException {
    if (!rows.hasNext()) return NONE;
    Converter converter =
        Converter.from(shipment.receive().source)
            .calibration(() -> reader.read(rows).map(Sample::inputs).iterator());
    try (Scratch scratch = new Scratch()) {
      Path part = scratch.resolve("part.npz");
      converter.calibrate(part);
      return Files.readAllBytes(part);
    } catch (TenonException e) {
      Diagnostic first = e.diagnostics().getFirst();
      // The reader names a row itself, and a file's failure says nothing of what is in it.
      if (first.message().startsWith("partition ")) throw e;
      String partition = "partition " + TaskContext.getPartitionId();
      if (first.code().equals("file")) throw e.about(partition);
      Matcher sample = SAMPLE.matcher(first.message());
      throw Failures.withoutValues(
          e, sample.lookingAt() ? Failures.place(Long.parseLong(sample.group(1))) : partition);
    }
  }

  private static byte[] merge(byte[] left, byte[] right) throws IOException {
    if (left.length == 0 || right.length == 0) return left.length == 0 ? right : left;
    try (Scratch scratch = new Scratch()) {
      Path both = scratch.resolve("both.npz");
      Converter.mergeStatistics(
          List.of(
              Files.write(scratch.resolve("left.npz"), left),
              Files.write(scratch.resolve("right.npz"), right)),
          both);
      return Files.readAllBytes(both);
    }
  }
}
