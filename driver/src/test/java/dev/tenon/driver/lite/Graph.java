package dev.tenon.driver.lite;

import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Role;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import dev.tenon.formats.tflite.schema.Options;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Builds a subgraph operator by operator, for files that Tenon's writer would not make. */
final class Graph {
  private final List<Slot> slots = new ArrayList<>();
  private final List<Integer> inputs = new ArrayList<>();
  private final List<Operator> operators = new ArrayList<>();

  static TensorType f32(long... sizes) {
    return TensorType.of(DType.F32, sizes);
  }

  int add(Slot slot) {
    slots.add(slot);
    return slots.size() - 1;
  }

  int tensor(TensorType type) {
    return add(new Slot("t" + slots.size(), type, Role.PLAIN, null));
  }

  int handle() {
    return add(new Slot("t" + slots.size(), TensorType.of(DType.I32), Role.RESOURCE, null));
  }

  int input(TensorType type) {
    return input(tensor(type));
  }

  int input(int tensor) {
    inputs.add(tensor);
    return tensor;
  }

  int constant(Tensor data) {
    return add(new Slot("t" + slots.size(), data.type(), Role.PLAIN, data));
  }

  int integers(long... values) {
    return constant(Tensor.vector(DType.I32, values));
  }

  int random(long... sizes) {
    return constant(new Samples(slots.size(), 1).next(f32(sizes)));
  }

  int op(Builtin builtin, TensorType result, Integer... operands) {
    return op(Options.of(builtin), result, operands);
  }

  int op(Options options, TensorType result, Integer... operands) {
    int output = tensor(result);
    op(options, List.of(operands), List.of(output));
    return output;
  }

  void op(Options options, List<Integer> operands, List<Integer> results) {
    operators.add(new Operator(options, 1, operands, results, "", Operator.NO_BYTES));
  }

  List<Integer> custom(String name, Tensor options, List<Integer> operands, TensorType... types) {
    return custom(name, options, operands, Stream.of(types).map(this::tensor).toList());
  }

  List<Integer> custom(String name, Tensor options, List<Integer> operands, List<Integer> results) {
    operators.add(new Operator(Options.of(Builtin.CUSTOM), 1, operands, results, name, options));
    return results;
  }

  Subgraph finish(Integer... outputs) {
    return new Subgraph("graph", slots, inputs, List.of(outputs), operators);
  }

  LiteModel model(Integer... outputs) {
    return model(finish(outputs));
  }

  static LiteModel model(Subgraph... subgraphs) {
    return new LiteModel(List.of(subgraphs), List.of(), new TreeMap<>());
  }
}
