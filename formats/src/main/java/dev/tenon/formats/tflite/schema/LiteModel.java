package dev.tenon.formats.tflite.schema;

import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.SequencedMap;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * A .tflite file as plain data. Tensors and subgraphs are referred to by position.
 *
 * @param archive the zip file of associated files on the end, with offsets from its own start, or
 *     no bytes
 */
public record LiteModel(
    List<Subgraph> subgraphs,
    List<Entry> signatures,
    SequencedMap<String, Tensor> metadata,
    String description,
    Tensor archive,
    Appendix appendix) {
  /** The position of an optional input that is left out. */
  public static final int ABSENT = -1;

  /** The metadata that names the oldest runtime that executes all the file's operators. */
  public static final String MIN_RUNTIME = "min_runtime_version";

  /** The metadata that tells the runtime that buffers lie after the FlatBuffer. */
  static final String BUFFER_LOCATION = "buffer_location";

  public LiteModel(
      List<Subgraph> subgraphs, List<Entry> signatures, SequencedMap<String, Tensor> metadata) {
    this(subgraphs, signatures, metadata, "Converted by Tenon.", Operator.NO_BYTES, Appendix.NONE);
  }

  public record Subgraph(
      String name,
      List<Slot> tensors,
      List<Integer> inputs,
      List<Integer> outputs,
      List<Operator> operators) {}

  /**
   * A tensor. Only a constant has data.
   *
   * @param initial the shape until the caller resizes something; null if not even the rank is given
   */
  public record Slot(
      String name,
      TensorType type,
      Role role,
      @Nullable Tensor data,
      @Nullable Shape initial,
      Ranges ranges) {
    public Slot(
        String name, TensorType type, Role role, @Nullable Tensor data, @Nullable Shape initial) {
      this(name, type, role, data, initial, Ranges.NONE);
    }

    public Slot with(Ranges others) {
      return new Slot(name, type, role, data, initial, others);
    }

    /** With 1 for each size that is open. */
    public Slot(String name, TensorType type, Role role, @Nullable Tensor data) {
      this(
          name,
          type,
          role,
          data,
          Shape.of(LongStream.of(type.shape().partialSizes()).map(Math::abs).toArray()));
    }
  }

  /**
   * The quantization parameters that no kernel reads, but an app or a tool may: the range that
   * calibration saw, and the scales and zero points of a tensor that is not an integer.
   */
  public record Ranges(
      List<Double> min, List<Double> max, List<Double> scales, List<Long> zeroPoints) {
    public static final Ranges NONE = new Ranges(List.of(), List.of(), List.of(), List.of());
  }

  /** What a tensor is, besides its type. */
  public enum Role {
    PLAIN,
    /** The state of a recurrent operator. */
    VARIABLE,
    /**
     * The handle of a variable or a hash table. Its element type means nothing, nor does the
     * next's.
     */
    RESOURCE,
    /** An object that only custom operators understand. */
    VARIANT
  }

  /**
   * The custom name and its options, which are bytes, are empty for a builtin.
   *
   * @param intermediates tensors that only carry the scales of an operator's inner steps
   */
  public record Operator(
      Options options,
      int version,
      List<Integer> inputs,
      List<Integer> outputs,
      String customName,
      Tensor customOptions,
      List<Integer> intermediates) {
    public static final Tensor NO_BYTES = Tensor.vector(DType.U8);

    /** With its code, the custom name that stands for a builtin which is newer than Tenon. */
    public static final String NEWER = "BUILTIN#";

    public Operator(
        Options options,
        int version,
        List<Integer> inputs,
        List<Integer> outputs,
        String customName,
        Tensor customOptions) {
      this(options, version, inputs, outputs, customName, customOptions, List.of());
    }

    public Builtin builtin() {
      return options.builtin();
    }

    public String name() {
      return customName.isEmpty() ? builtin().name() : customName;
    }
  }

  /** A signature: the names of a subgraph's input and output tensors. */
  public record Entry(
      String name,
      int subgraph,
      SequencedMap<String, Integer> inputs,
      SequencedMap<String, Integer> outputs) {}
}
