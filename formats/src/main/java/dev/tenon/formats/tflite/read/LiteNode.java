package dev.tenon.formats.tflite.read;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.RunTimeAxes;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Integers.OnStored;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Integers.Reinterpret;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Activation;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Role;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.Options;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * An operator as its decoder sees it.
 *
 * @param operands empty where an optional input is left out
 */
record LiteNode(
    GraphReader graph, Operator operator, Options options, List<Optional<Value>> operands) {
  /** The result types in the file. Their shapes are only hints: the runtime infers them. */
  List<TensorType> declared() {
    return operator.outputs().stream().map(index -> graph.slot(index).type()).toList();
  }

  /** The file's tensor for an input that is present. */
  Slot slot(int index) {
    return graph.slot(operator.inputs().get(index));
  }

  LiteNode with(Options other) {
    return new LiteNode(graph, operator, other, operands);
  }

  LiteNode with(int index, Value operand) {
    List<Optional<Value>> changed = new ArrayList<>(operands);
    while (changed.size() <= index) changed.add(Optional.empty());
    changed.set(index, Optional.of(operand));
    return new LiteNode(graph, operator, options, changed);
  }

  private boolean isVariable(int index) {
    return index < operands.size()
        && operator.inputs().get(index) != LiteModel.ABSENT
        && slot(index).role() == Role.VARIABLE;
  }

  /** A recurrent layer's state of [batch, width]. If the batch is open, the file's holds. */
  Value state(Builder b, int index, Dim batch, long width) {
    if (!isVariable(index)) return input(index);
    Shape stored = Objects.requireNonNullElse(slot(index).initial(), Shape.SCALAR);
    Check.that(
        width > 0 && stored.count() % width == 0,
        "a state of %s does not suit %d units",
        stored,
        width);
    Shape shape = Shape.of(batch.isStatic() ? batch.size() : stored.count() / width, width);
    return graph
        .resources()
        .state(b, graph.stateName(operator.inputs().get(index)), slot(index).type().with(shape));
  }

  /** Stores the next state, if the input is a variable tensor. */
  void keep(Builder b, int index, Value next) {
    if (isVariable(index))
      graph
          .resources()
          .assign(b, LiteResources.handle(graph.stateName(operator.inputs().get(index))), next);
  }

  /** An option that is a list of integers. */
  List<Integer> axes(String option) {
    return options.numbers(option).stream()
        .map(x -> Math.clamp(x.longValue(), Integer.MIN_VALUE, Integer.MAX_VALUE))
        .toList();
  }

  /** An option that is an enum's code. */
  <T> T choice(String option, T[] byCode) {
    int code = options.integer(option);
    Check.that(
        code >= 0 && code < byCode.length, "%s cannot have %d as its %s", builtin(), code, option);
    return byCode[code];
  }

  Builtin builtin() {
    return options.builtin();
  }

  /** The enum constant that has the operator's name. */
  <E extends Enum<E>> E namesake(Class<E> kinds) {
    return Enum.valueOf(kinds, builtin().name().replaceFirst("^(REDUCE|STABLEHLO)_", ""));
  }

  Optional<Value> optional(int index) {
    return index < operands.size() ? operands.get(index) : Optional.empty();
  }

  Value input(int index) {
    return optional(index)
        .orElseThrow(() -> Code.DAMAGED_FILE.refuse("%s lacks its input %d", builtin(), index));
  }

  List<Value> inputs() {
    return IntStream.range(0, operands.size()).mapToObj(this::input).toList();
  }

  List<Value> inputsFrom(int first) {
    return inputs().stream().skip(first).toList();
  }

  long[] constants(int index) {
    Check.type(DType::isInteger, input(index));
    return input(index).tensor().toLongs();
  }

  /** Builds an op along the one axis that an input holds, which may be known only at run time. */
  Value along(Builder b, int index, int rank, BiFunction<Builder, Integer, Value> op) {
    return allAlong(b, index, rank, (on, axis) -> List.of(op.apply(on, axis))).getFirst();
  }

  List<Value> allAlong(
      Builder b, int index, int rank, BiFunction<Builder, Integer, List<Value>> op) {
    Check.type(DType::isInteger, input(index));
    return RunTimeAxes.allAlong(b, input(index), rank, op);
  }

  TensorType result() {
    return result(0);
  }

  TensorType result(int index) {
    Check.that(index < operator.outputs().size(), "%s has no output %d", builtin(), index);
    return graph.slot(operator.outputs().get(index)).type();
  }

  DType resultType() {
    return result().dtype();
  }

  /** Emits the op in the arithmetic that the file's types call for, with the fused activation. */
  Value emit(Builder b, Op.Single op) {
    if (op.operands().stream().noneMatch(operand -> operand.type().isQuantized())) {
      return activation().apply(b, b.emit(op));
    }
    if (op.operands().getFirst().dtype() == DType.F32 && resultType() == DType.F32) {
      return activation().apply(b, b.emit(new Hybrid(op, isAsymmetric(op))));
    }
    Quantization quantization = result().quantization();
    if (quantization == null) {
      throw Code.INVALID_OP.refuse(
          "%s has a quantized input, but its output has no scale", builtin());
    }
    return b.emit(
        new Quantized(
            (Op.Single) OpSchema.map(op, x -> scaled(b, x), region -> region),
            activation().low(),
            activation().high(),
            resultType(),
            quantization));
  }

  /**
   * The converter gives the scale 0 to a tensor that is always zero, such as a first state. The
   * least float stands for it: both give a multiplier of 0.
   */
  Value scaled(Builder b, Value x) {
    boolean unscaled =
        result().isQuantized() && x.dtype() == resultType() && !x.type().isQuantized();
    return unscaled ? reinterpret(b, x, Quantization.perTensor(Float.MIN_VALUE, 0)) : x;
  }

  /** Emits an op whose kernel takes no notice of scales. */
  List<Value> emitOnStored(Builder b, Op op) {
    boolean quantized = op.operands().stream().anyMatch(operand -> operand.type().isQuantized());
    return b.emitAll(quantized ? new OnStored(op) : op);
  }

  /** Convolutions have no option for it: each of their kernels has its one way. */
  private boolean isAsymmetric(Op op) {
    if (builtin().hasOption("asymmetric_quantize_inputs"))
      return options.flag("asymmetric_quantize_inputs");
    return !(op instanceof Conv conv) || Hybrid.isAsymmetric(conv);
  }

  Activation activation() {
    int code = builtin().hasOption("activation") ? options.integer("activation") : 0;
    if (code >= Activation.values().length) {
      throw Code.UNSUPPORTED_OP.refuse(
          "%s has the fused activation %d, which is not a clamp", builtin(), code);
    }
    return Activation.values()[code];
  }

  /** The scalar that stands for zero among a type's elements. */
  static Value zeroOf(TensorType elements) {
    TensorType type = elements.with(Shape.SCALAR);
    return Value.of(
        type.isQuantized()
            ? Tensor.ofLongs(type, _ -> Affine.of(type).zero())
            : Tensor.zeros(type));
  }

  /** An input with one element, as a scalar. */
  Value scalar(Builder b, int index) {
    return input(index).rank() == 0 ? input(index) : b.reshape(input(index));
  }

  List<Integer> integers(int index) {
    return LongStream.of(constants(index))
        .mapToObj(x -> Math.clamp(x, Integer.MIN_VALUE, Integer.MAX_VALUE))
        .toList();
  }

  /** Emits an op that moves elements from several tensors, whose scales may differ. */
  Value join(Builder b, Op.Single op) {
    boolean alike =
        ((Op.Moves) op)
            .data().stream()
                .allMatch(
                    each -> Objects.equals(each.type().quantization(), result().quantization()));
    return alike ? activation().apply(b, b.emit(op)) : emit(b, op);
  }

  /** The same integers without their scale. */
  static Value stored(Builder b, Value x) {
    return reinterpret(b, x, null);
  }

  static Value reinterpret(Builder b, Value x, @Nullable Quantization quantization) {
    if (Objects.equals(x.type().quantization(), quantization)) return x;
    if (x.isConstant())
      return Value.of(x.tensor().as(new TensorType(x.dtype(), x.shape(), quantization)));
    return b.emit(
        new Reinterpret(x, b.shapeOf(x), new TensorType(x.dtype(), Shape.SCALAR, quantization)));
  }
}
