package dev.tenon.spark;

import dev.tenon.api.Converter;
import dev.tenon.api.Model;
import dev.tenon.api.Signature;
import dev.tenon.api.Source;
import dev.tenon.api.TenonException;
import dev.tenon.api.TensorSpec;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/**
 * A model that was sent to a cluster. Each row of a DataFrame is one sample, with a column for each
 * input. Immutable: each setting gives a changed copy.
 *
 * {@snippet :
 * Dataset<Row> scored = SparkModel.load(spark, Path.of("model.tflite")).predict(images);
 * }
 *
 * <p>Settings that do not fit the model or the columns are an {@link IllegalArgumentException} at
 * once. A bad row fails the job with a {@link TenonException} that gives the row's position, and
 * none of its values.
 */
public final class SparkModel {
  private final Shipment shipment;
  private final Signature signature;
  private final boolean hasState;
  private final Map<String, String> inputColumns;
  private final Map<String, String> outputColumns;
  private final int batchSize;

  private SparkModel(
      Shipment shipment,
      Signature signature,
      boolean hasState,
      Map<String, String> inputColumns,
      Map<String, String> outputColumns,
      int batchSize) {
    this.shipment = shipment;
    this.signature = signature;
    this.hasState = hasState;
    this.inputColumns = inputColumns;
    this.outputColumns = outputColumns;
    this.batchSize = batchSize;
  }

  /**
   * Broadcasts a model on the driver's disk, to be called by its {@link Model#signature() default
   * signature}.
   */
  public static SparkModel load(SparkSession spark, Path model) {
    return load(spark, model, false, Model::signature);
  }

  /** Broadcasts a model on the driver's disk, to be called by the named signature. */
  public static SparkModel load(SparkSession spark, Path model, String signature) {
    return load(spark, model, false, loaded -> loaded.signature(signature));
  }

  /**
   * Broadcasts a model whose NCHW images are to be {@linkplain Source#channelsLast NHWC} in the
   * columns.
   */
  public static SparkModel loadChannelsLast(SparkSession spark, Path model) {
    return load(spark, model, true, Model::signature);
  }

  private static SparkModel load(
      SparkSession spark, Path path, boolean channelsLast, Function<Model, Signature> choice) {
    try (Model model = Model.load(Source.of(path).channelsLast(channelsLast))) {
      Signature signature = choice.apply(model);
      return new SparkModel(
          new Shipment(spark, path, model.files(), channelsLast),
          signature,
          model.hasState(),
          Map.of(),
          Map.of(),
          1);
    }
  }

  /** Takes an input from a column of another name than its own. */
  public SparkModel input(String name, String column) {
    return new SparkModel(
        shipment,
        signature,
        hasState,
        with(inputColumns, signature.inputs(), name, column),
        outputColumns,
        batchSize);
  }

  /** Puts an output in a column of another name than its own. */
  public SparkModel output(String name, String column) {
    return new SparkModel(
        shipment,
        signature,
        hasState,
        inputColumns,
        with(outputColumns, signature.outputs(), name, column),
        batchSize);
  }

  private static Map<String, String> with(
      Map<String, String> columns, List<TensorSpec> tensors, String name, String column) {
    List<String> names = tensors.stream().map(TensorSpec::name).toList();
    if (!names.contains(name))
      throw new IllegalArgumentException("'" + name + "' is not among " + names);
    Map<String, String> more = new HashMap<>(columns);
    more.put(name, column);
    return more;
  }

  /**
   * Lets {@link #predict} join up to this many rows of one shape in a call. The default is 1, since
   * only the caller knows whether the model keeps the samples of a batch apart.
   */
  public SparkModel batchSize(int rows) {
    if (rows < 1) throw new IllegalArgumentException("a batch needs a row, not " + rows);
    for (TensorSpec each :
        Stream.concat(signature.inputs().stream(), signature.outputs().stream()).toList()) {
      if (rows > 1 && (each.shape().isEmpty() || each.shape().getFirst() != -1))
        throw new IllegalArgumentException(
            "'"
                + each.name()
                + "' has the shape "
                + each.shape()
                + ", with no open first size to batch on");
    }
    return new SparkModel(shipment, signature, hasState, inputColumns, outputColumns, rows);
  }

  /** The rows, with a further column for each output that holds its elements as a flat array. */
  public Dataset<Row> predict(Dataset<Row> rows) {
    if (hasState)
      throw new IllegalArgumentException(
          "the model has variables, so its results would depend on how the rows are partitioned");
    StructType schema = rows.schema();
    for (TensorSpec output : signature.outputs()) {
      String column = outputColumns.getOrDefault(output.name(), output.name());
      if (Stream.of(schema.fieldNames()).anyMatch(column::equalsIgnoreCase))
        throw new IllegalArgumentException(
            "there is already a column '" + column + "'; name another with output(name, column)");
      schema = schema.add(column, Cells.columnType(output.type()), false);
    }
    return rows.mapPartitions(
        new Prediction(shipment, signature.name(), reader(rows), batchSize), Encoders.row(schema));
  }

  /**
   * Calibrates on all the rows, and saves on the driver what {@link Converter#calibrate} would on
   * one machine. {@link Converter#statistics} takes that file.
   */
  public void calibrate(Dataset<Row> rows, Path statisticsFile) {
    if (shipment.cameFrom(statisticsFile))
      throw new IllegalArgumentException(
          "the statistics would replace " + statisticsFile + ", which is a file of the model");
    new SparkCalibration(shipment, reader(rows)).run(rows, statisticsFile);
  }

  private RowReader reader(Dataset<Row> rows) {
    return new RowReader(rows.schema(), signature.inputs(), inputColumns);
  }
}
