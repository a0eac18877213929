package dev.tenon.spark;

import dev.tenon.api.DataType;
import dev.tenon.api.Session;
import dev.tenon.api.Tensor;
import dev.tenon.spark.RowReader.Sample;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import java.util.stream.Gatherers;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.util.TaskCompletionListener;

/** Runs a model over one partition, and holds no more than a batch of it. */
record Prediction(Shipment shipment, String signature, RowReader reader, int batchSize)
    implements MapPartitionsFunction<Row, Row> {
  @Override
  public Iterator<Row> call(Iterator<Row> rows) throws IOException {
    if (!rows.hasNext()) return rows;
    TaskContext task = TaskContext.get();
    Session session = shipment.receive().model().newSession(task.cpus());
    task.addTaskCompletionListener((TaskCompletionListener) _ -> session.close());
    return reader
        .read(rows)
        .gather(Gatherers.windowFixed(batchSize))
        .flatMap(batch -> run(session, batch).stream())
        .iterator();
  }

  private List<Row> run(Session session, List<Sample> batch) {
    if (batch.size() > 1 && batch.stream().allMatch(each -> joins(batch.getFirst(), each))) {
      Map<String, Tensor> inputs = new HashMap<>();
      for (String name : batch.getFirst().inputs().keySet())
        inputs.put(name, join(batch.stream().map(each -> each.inputs().get(name)).toList()));
      Map<String, Tensor> outputs;
      try {
        outputs = session.run(signature, inputs);
      } catch (CancellationException killed) {
        throw killed;
      } catch (RuntimeException ofSomeRow) {
        return singly(session, batch);
      }
      outputs.forEach(
          (name, output) -> {
            if (output.shape()[0] != batch.size())
              throw RowReader.refusal(
                  "%d rows gave the output '%s' the shape %s"
                      .formatted(batch.size(), name, Arrays.toString(output.shape())),
                  "leave batchSize at 1");
          });
      return IntStream.range(0, batch.size())
          .mapToObj(
              i ->
                  extended(
                      batch.get(i).row(), outputs.values().stream().map(each -> part(each, i))))
          .toList();
    }
    return singly(session, batch);
  }

  private List<Row> singly(Session session, List<Sample> batch) {
    List<Row> results = new ArrayList<>();
    for (Sample sample : batch) {
      try {
        results.add(
            extended(sample.row(), session.run(signature, sample.inputs()).values().stream()));
      } catch (CancellationException killed) {
        throw killed;
      } catch (RuntimeException e) {
        throw Failures.withoutValues(e, Failures.place(sample.position()));
      }
    }
    return results;
  }

  private static boolean joins(Sample first, Sample other) {
    return other.inputs().entrySet().stream()
        .allMatch(
            each ->
                each.getValue().shape()[0] == 1
                    && Arrays.equals(
                        each.getValue().shape(),
                        Objects.requireNonNull(first.inputs().get(each.getKey())).shape()));
  }

  private static Tensor join(List<Tensor> parts) {
    DataType type = parts.getFirst().type();
    long[] shape = parts.getFirst().shape();
    shape[0] = parts.size();
    if (type == DataType.STRING)
      return Tensor.of(
          parts.stream().flatMap(each -> Stream.of(each.toByteStrings())).toArray(byte[][]::new),
          shape);
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    for (Tensor part : parts) bytes.writeBytes(part.memory().toArray(ValueLayout.JAVA_BYTE));
    return Tensor.wrap(type, MemorySegment.ofArray(bytes.toByteArray()), shape);
  }

  private static Tensor part(Tensor whole, int row) {
    int count = Math.toIntExact(whole.size() / whole.shape()[0]);
    if (whole.type() == DataType.STRING)
      return Tensor.of(
          Arrays.copyOfRange(whole.toByteStrings(), row * count, (row + 1) * count), count);
    long bytes = (long) count * whole.type().byteSize();
    return Tensor.wrap(whole.type(), whole.memory().asSlice(row * bytes, bytes), count);
  }

  private static Row extended(Row row, Stream<Tensor> outputs) {
    return RowFactory.create(
        Stream.concat(IntStream.range(0, row.size()).mapToObj(row::get), outputs.map(Cells::write))
            .toArray());
  }
}
