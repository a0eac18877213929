package dev.tenon.spark;

import dev.tenon.api.DataType;
import dev.tenon.api.Diagnostic;
import dev.tenon.api.TenonException;
import dev.tenon.api.Tensor;
import dev.tenon.api.TensorSpec;
import java.io.Serializable;
import java.util.Collections;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.StructType;

/** Takes a model's inputs from the columns of a partition's rows. */
final class RowReader implements Serializable {
  private static final long serialVersionUID = 1;

  private record Feed(String input, DataType type, List<Long> shape, int column)
      implements Serializable {}

  /** A row, its position in its partition, and the inputs that it holds. */
  record Sample(Row row, long position, Map<String, Tensor> inputs) {}

  private final String[] columns;
  private final Feed[] feeds;

  RowReader(StructType schema, List<TensorSpec> inputs, Map<String, String> renamed) {
    columns = schema.fieldNames();
    feeds =
        inputs.stream()
            .map(each -> feed(schema, each, renamed.getOrDefault(each.name(), each.name())))
            .toArray(Feed[]::new);
  }

  private static Feed feed(StructType schema, TensorSpec input, String column) {
    List<String> names = List.of(schema.fieldNames());
    if (Collections.frequency(names, column) != 1)
      throw new IllegalArgumentException(
          "the input '%s' needs one column '%s', but the columns are %s; name another with input(name, column)"
              .formatted(input.name(), column, names));
    var type = schema.apply(column).dataType();
    if (!Cells.feeds(type, input.type()))
      throw new IllegalArgumentException(
          "the column '%s' is %s, which cannot feed the %s input '%s'"
              .formatted(column, type.simpleString(), input.type(), input.name()));
    return new Feed(input.name(), input.type(), input.shape(), names.indexOf(column));
  }

  /** Reads each row only when it is asked for. */
  Stream<Sample> read(Iterator<Row> rows) {
    return LongStream.iterate(0, _ -> rows.hasNext(), position -> position + 1)
        .mapToObj(position -> read(rows.next(), position));
  }

  private Sample read(Row row, long position) {
    Map<String, Tensor> inputs = new HashMap<>();
    for (Feed feed : feeds) {
      try {
        inputs.put(
            feed.input(),
            Cells.read(
                row.get(feed.column()),
                feed.type(),
                feed.shape().stream().mapToLong(Long::longValue).toArray()));
      } catch (IllegalArgumentException e) {
        throw refusal(
                "column '" + columns[feed.column()] + "': " + e.getMessage(),
                "correct the row, or filter it out")
            .about(Failures.place(position));
      }
    }
    return new Sample(row, position, inputs);
  }

  static TenonException refusal(String message, String hint) {
    return new TenonException(
        List.of(new Diagnostic("bad-input", message, List.of(), List.of(), hint)));
  }
}
