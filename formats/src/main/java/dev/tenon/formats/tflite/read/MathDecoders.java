package dev.tenon.formats.tflite.read;

import static dev.tenon.formats.tflite.schema.Builtin.ABS;
import static dev.tenon.formats.tflite.schema.Builtin.ADD;
import static dev.tenon.formats.tflite.schema.Builtin.ADD_N;
import static dev.tenon.formats.tflite.schema.Builtin.ARG_MAX;
import static dev.tenon.formats.tflite.schema.Builtin.ARG_MIN;
import static dev.tenon.formats.tflite.schema.Builtin.ATAN2;
import static dev.tenon.formats.tflite.schema.Builtin.BITCAST;
import static dev.tenon.formats.tflite.schema.Builtin.BITWISE_XOR;
import static dev.tenon.formats.tflite.schema.Builtin.CAST;
import static dev.tenon.formats.tflite.schema.Builtin.CEIL;
import static dev.tenon.formats.tflite.schema.Builtin.COS;
import static dev.tenon.formats.tflite.schema.Builtin.CUMSUM;
import static dev.tenon.formats.tflite.schema.Builtin.DEQUANTIZE;
import static dev.tenon.formats.tflite.schema.Builtin.DIV;
import static dev.tenon.formats.tflite.schema.Builtin.ELU;
import static dev.tenon.formats.tflite.schema.Builtin.EQUAL;
import static dev.tenon.formats.tflite.schema.Builtin.EXP;
import static dev.tenon.formats.tflite.schema.Builtin.FAKE_QUANT;
import static dev.tenon.formats.tflite.schema.Builtin.FLOOR;
import static dev.tenon.formats.tflite.schema.Builtin.FLOOR_DIV;
import static dev.tenon.formats.tflite.schema.Builtin.FLOOR_MOD;
import static dev.tenon.formats.tflite.schema.Builtin.GELU;
import static dev.tenon.formats.tflite.schema.Builtin.GREATER;
import static dev.tenon.formats.tflite.schema.Builtin.GREATER_EQUAL;
import static dev.tenon.formats.tflite.schema.Builtin.HARD_SWISH;
import static dev.tenon.formats.tflite.schema.Builtin.L2_NORMALIZATION;
import static dev.tenon.formats.tflite.schema.Builtin.LEAKY_RELU;
import static dev.tenon.formats.tflite.schema.Builtin.LESS;
import static dev.tenon.formats.tflite.schema.Builtin.LESS_EQUAL;
import static dev.tenon.formats.tflite.schema.Builtin.LOG;
import static dev.tenon.formats.tflite.schema.Builtin.LOGICAL_AND;
import static dev.tenon.formats.tflite.schema.Builtin.LOGICAL_NOT;
import static dev.tenon.formats.tflite.schema.Builtin.LOGICAL_OR;
import static dev.tenon.formats.tflite.schema.Builtin.LOGISTIC;
import static dev.tenon.formats.tflite.schema.Builtin.LOG_SOFTMAX;
import static dev.tenon.formats.tflite.schema.Builtin.MAXIMUM;
import static dev.tenon.formats.tflite.schema.Builtin.MEAN;
import static dev.tenon.formats.tflite.schema.Builtin.MINIMUM;
import static dev.tenon.formats.tflite.schema.Builtin.MUL;
import static dev.tenon.formats.tflite.schema.Builtin.NEG;
import static dev.tenon.formats.tflite.schema.Builtin.NOT_EQUAL;
import static dev.tenon.formats.tflite.schema.Builtin.POW;
import static dev.tenon.formats.tflite.schema.Builtin.PRELU;
import static dev.tenon.formats.tflite.schema.Builtin.QUANTIZE;
import static dev.tenon.formats.tflite.schema.Builtin.REDUCE_ALL;
import static dev.tenon.formats.tflite.schema.Builtin.REDUCE_ANY;
import static dev.tenon.formats.tflite.schema.Builtin.REDUCE_MAX;
import static dev.tenon.formats.tflite.schema.Builtin.REDUCE_MIN;
import static dev.tenon.formats.tflite.schema.Builtin.REDUCE_PROD;
import static dev.tenon.formats.tflite.schema.Builtin.RELU;
import static dev.tenon.formats.tflite.schema.Builtin.RELU6;
import static dev.tenon.formats.tflite.schema.Builtin.RELU_0_TO_1;
import static dev.tenon.formats.tflite.schema.Builtin.RELU_N1_TO_1;
import static dev.tenon.formats.tflite.schema.Builtin.RIGHT_SHIFT;
import static dev.tenon.formats.tflite.schema.Builtin.ROUND;
import static dev.tenon.formats.tflite.schema.Builtin.RSQRT;
import static dev.tenon.formats.tflite.schema.Builtin.SELECT;
import static dev.tenon.formats.tflite.schema.Builtin.SELECT_V2;
import static dev.tenon.formats.tflite.schema.Builtin.SIGN;
import static dev.tenon.formats.tflite.schema.Builtin.SIN;
import static dev.tenon.formats.tflite.schema.Builtin.SOFTMAX;
import static dev.tenon.formats.tflite.schema.Builtin.SQRT;
import static dev.tenon.formats.tflite.schema.Builtin.SQUARE;
import static dev.tenon.formats.tflite.schema.Builtin.SQUARED_DIFFERENCE;
import static dev.tenon.formats.tflite.schema.Builtin.SUB;
import static dev.tenon.formats.tflite.schema.Builtin.SUM;
import static dev.tenon.formats.tflite.schema.Builtin.TANH;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.RunTimeAxes;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.FakeQuant;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Integers.Requantize;
import dev.tenon.core.nn.Integers.ScaledSoftmax;
import dev.tenon.core.nn.Reductions.ArgReduce;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.nn.Reductions.L2Normalize;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Activation;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.Options;
import java.util.List;
import java.util.Objects;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/** Decoders of elementwise operators and reductions. */
final class MathDecoders {
  private MathDecoders() {}

  @Decodes({
    ABS,
    CEIL,
    COS,
    ELU,
    EXP,
    FLOOR,
    HARD_SWISH,
    LOG,
    NEG,
    ROUND,
    RSQRT,
    SIGN,
    SIN,
    SQRT,
    SQUARE,
    TANH
  })
  static Value unary(LiteNode node, Builder b) {
    return node.emit(b, new Unary(node.namesake(Unary.Kind.class), node.input(0)));
  }

  @Decodes(LOGISTIC)
  static Value logistic(LiteNode node, Builder b) {
    return node.emit(b, new Unary(Unary.Kind.SIGMOID, node.input(0)));
  }

  @Decodes(LOGICAL_NOT)
  static Value not(LiteNode node, Builder b) {
    return b.unary(Unary.Kind.NOT, node.input(0));
  }

  @Decodes(GELU)
  static Value gelu(LiteNode node, Builder b) {
    return node.emit(
        b,
        new Unary(
            node.options().flag("approximate") ? Unary.Kind.GELU_TANH : Unary.Kind.GELU,
            node.input(0)));
  }

  @Decodes({RELU, RELU6, RELU_N1_TO_1})
  static Value relu(LiteNode node, Builder b) {
    Activation bounds = node.namesake(Activation.class);
    return node.emit(b, new Clamp(node.input(0), bounds.low(), bounds.high()));
  }

  @Decodes(RELU_0_TO_1)
  static Value unitClamp(LiteNode node, Builder b) {
    return node.emit(b, new Clamp(node.input(0), 0, 1));
  }

  @Decodes(LEAKY_RELU)
  static Value leakyRelu(LiteNode node, Builder b) {
    return node.emit(
        b,
        new Binary(
            Binary.Kind.PRELU, node.input(0), b.like(node.input(0), node.options().real("alpha"))));
  }

  @Decodes({
    ADD,
    SUB,
    MUL,
    DIV,
    FLOOR_DIV,
    FLOOR_MOD,
    MAXIMUM,
    MINIMUM,
    POW,
    PRELU,
    SQUARED_DIFFERENCE,
    ATAN2
  })
  static Value binary(LiteNode node, Builder b) {
    UnaryOperator<Value> aligned = x -> shifts(node) ? shifted(b, x, node.result()) : x;
    return node.emit(
        b,
        new Binary(
            node.namesake(Binary.Kind.class),
            aligned.apply(node.input(0)),
            aligned.apply(node.input(1))));
  }

  /** The oldest 16-bit addition, for scales that are powers of 2, rounds each operand first. */
  private static boolean shifts(LiteNode node) {
    return node.builtin().hasOption("pot_scale_int16")
        && node.options().flag("pot_scale_int16")
        && Stream.of(node.input(0).type(), node.input(1).type(), node.result())
            .allMatch(
                type ->
                    type.dtype() == DType.I16
                        && type.isQuantized()
                        && Math.scalb(1f, Math.getExponent(Affine.of(type).scale()))
                            == Affine.of(type).scale());
  }

  private static Value shifted(Builder b, Value x, TensorType result) {
    Quantization to = Objects.requireNonNull(result.quantization());
    return to.equals(x.type().quantization())
        ? x
        : b.emit(new Quantize(b.emit(new Dequantize(x)), DType.I16, to));
  }

  @Decodes(RIGHT_SHIFT)
  static Value shift(LiteNode node, Builder b) {
    return b.binary(Binary.Kind.SHIFT_RIGHT, node.input(0), node.input(1));
  }

  @Decodes({LOGICAL_AND, LOGICAL_OR, BITWISE_XOR})
  static Value bits(LiteNode node, Builder b) {
    return b.binary(
        Binary.Kind.valueOf(node.builtin().name().replaceFirst(".*_", "")),
        node.input(0),
        node.input(1));
  }

  @Decodes(ADD_N)
  static Value addAll(LiteNode node, Builder b) {
    return node.inputs().stream()
        .skip(1)
        .reduce(node.input(0), (sum, x) -> node.emit(b, new Binary(Binary.Kind.ADD, sum, x)));
  }

  @Decodes({EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL})
  static List<Value> compare(LiteNode node, Builder b) {
    return node.emitOnStored(
        b, new Compare(node.namesake(Compare.Kind.class), node.input(0), node.input(1)));
  }

  /** In SELECT, a vector condition chooses whole rows. */
  @Decodes({SELECT, SELECT_V2})
  static Value select(LiteNode node, Builder b) {
    boolean rows =
        node.builtin() == SELECT && node.input(0).rank() == 1 && node.input(1).rank() > 1;
    Value condition = rows ? b.along(0, node.input(1).rank(), node.input(0)) : node.input(0);
    return node.emit(b, new Select(condition, node.input(1), node.input(2)));
  }

  @Decodes({CAST, Builtin.STABLEHLO_CONVERT})
  static Value cast(LiteNode node, Builder b) {
    Value x = node.input(0);
    return x.dtype() == node.resultType()
        ? x
        : node.emitOnStored(b, new Cast(x, node.resultType())).getFirst();
  }

  @Decodes(BITCAST)
  static Value bitcast(LiteNode node, Builder b) {
    return b.emit(new Bitcast(LiteNode.stored(b, node.input(0)), node.resultType()));
  }

  @Decodes(value = DEQUANTIZE, weights = true)
  static Value dequantize(LiteNode node, Builder b) {
    return b.emit(new Dequantize(node.input(0)));
  }

  @Decodes(value = QUANTIZE, weights = true)
  static Value quantize(LiteNode node, Builder b) {
    Quantization to = node.result().quantization();
    if (to == null) throw Code.INVALID_OP.refuse("the output of QUANTIZE has no scale");
    Value x = node.input(0);
    // Most kernels take i32 as plain integers, so the value has lost the scale that the file gives
    // it.
    if (x.dtype() == DType.I32) x = LiteNode.reinterpret(b, x, node.slot(0).type().quantization());
    return b.emit(
        x.type().isQuantized()
            ? new Requantize(x, node.resultType(), to)
            : new Quantize(x, node.resultType(), to));
  }

  @Decodes(FAKE_QUANT)
  static Value fakeQuant(LiteNode node, Builder b) {
    Options o = node.options();
    return node.emit(
        b,
        new FakeQuant(
            node.input(0),
            b.scalar(DType.F32, o.real("min")),
            b.scalar(DType.F32, o.real("max")),
            o.integer("num_bits"),
            o.flag("narrow_range")));
  }

  @Decodes(CUMSUM)
  static Value cumulativeSum(LiteNode node, Builder b) {
    Options o = node.options();
    return node.along(
        b,
        1,
        node.input(0).rank(),
        (on, axis) ->
            node.emit(
                on,
                new Cumulative(
                    Cumulative.Kind.SUM,
                    node.input(0),
                    axis,
                    o.flag("exclusive"),
                    o.flag("reverse"))));
  }

  @Decodes({MEAN, SUM, REDUCE_PROD, REDUCE_MAX, REDUCE_MIN, REDUCE_ANY, REDUCE_ALL})
  static Value reduce(LiteNode node, Builder b) {
    Reduce.Kind kind = node.namesake(Reduce.Kind.class);
    boolean keepDims = node.options().flag("keep_dims");
    Value x = node.input(0);
    if (node.input(1).isConstant())
      return node.emit(
          b, new Reduce(kind, x, Check.sortedAxes(node.constants(1), x.rank()), keepDims));
    RunTimeAxes axes = new RunTimeAxes(b, x, RunTimeAxes.checked(b, node.input(1), x.rank()));
    Value reduced = node.emit(b, new Reduce(kind, axes.moveLast(), axes.last(), keepDims));
    return keepDims ? axes.moveBack(reduced) : reduced;
  }

  @Decodes({ARG_MAX, ARG_MIN})
  static List<Value> argReduce(LiteNode node, Builder b) {
    ArgReduce.Kind kind = node.builtin() == ARG_MAX ? ArgReduce.Kind.MAX : ArgReduce.Kind.MIN;
    return node.allAlong(
        b,
        1,
        node.input(0).rank(),
        (on, axis) ->
            node.emitOnStored(on, new ArgReduce(kind, node.input(0), axis, node.resultType())));
  }

  @Decodes({SOFTMAX, LOG_SOFTMAX})
  static Value softmax(LiteNode node, Builder b) {
    double beta = node.builtin() == SOFTMAX ? node.options().real("beta") : 1;
    Value x = node.input(0);
    if (beta != 1 && x.type().isQuantized()) return node.emit(b, new ScaledSoftmax(x, beta));
    return node.emit(
        b, new Softmax(node.namesake(Softmax.Kind.class), beta == 1 ? x : b.mul(x, beta)));
  }

  @Decodes(L2_NORMALIZATION)
  static Value normalize(LiteNode node, Builder b) {
    return node.emit(b, new L2Normalize(node.input(0)));
  }
}
