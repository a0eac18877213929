package dev.tenon.formats.tflite.read;

import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_ABS;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_ADD;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_AND;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_BROADCAST_IN_DIM;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_CBRT;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_CLAMP;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_COMPARE;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_CONCATENATE;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_CONVOLUTION;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_COSINE;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_DIVIDE;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_DOT_GENERAL;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_DYNAMIC_SLICE;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_DYNAMIC_UPDATE_SLICE;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_EXPONENTIAL;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_FLOOR;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_GATHER;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_IOTA;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_LOG;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_LOGISTIC;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_MAXIMUM;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_MINIMUM;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_MULTIPLY;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_NEGATE;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_OR;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_PAD;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_POWER;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_REDUCE;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_REDUCE_WINDOW;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_REMAINDER;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_RESHAPE;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_RNG_BIT_GENERATOR;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_RSQRT;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_SCATTER;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_SELECT;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_SHIFT_LEFT;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_SLICE;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_SORT;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_SUBTRACT;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_TANH;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_TRANSPOSE;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.hlo.Addressing;
import dev.tenon.core.hlo.HloEffects.RngBitGenerator;
import dev.tenon.core.hlo.HloElementwise.HloBinary;
import dev.tenon.core.hlo.HloElementwise.HloCompare;
import dev.tenon.core.hlo.HloElementwise.HloSelect;
import dev.tenon.core.hlo.HloElementwise.HloUnary;
import dev.tenon.core.hlo.HloIndexing.DynamicSlice;
import dev.tenon.core.hlo.HloIndexing.HloGather;
import dev.tenon.core.hlo.HloIndexing.HloScatter;
import dev.tenon.core.hlo.HloLayout.BroadcastInDim;
import dev.tenon.core.hlo.HloLayout.HloPad;
import dev.tenon.core.hlo.HloLayout.HloSlice;
import dev.tenon.core.hlo.HloLayout.Iota;
import dev.tenon.core.hlo.HloLinear.Convolution;
import dev.tenon.core.hlo.HloLinear.DotGeneral;
import dev.tenon.core.hlo.HloReductions.HloReduce;
import dev.tenon.core.hlo.HloReductions.HloSort;
import dev.tenon.core.hlo.HloReductions.ReduceWindow;
import dev.tenon.core.hlo.Sliding;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.Options;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Decoders of the StableHLO ops that the schema has. Result shapes that they need are the file's.
 */
final class HloDecoders {
  private static final Compare.Kind[] DIRECTIONS = {
    Compare.Kind.EQUAL,
    Compare.Kind.NOT_EQUAL,
    Compare.Kind.GREATER_EQUAL,
    Compare.Kind.GREATER,
    Compare.Kind.LESS_EQUAL,
    Compare.Kind.LESS
  };
  private static final int TOTAL_ORDER = 2;

  private HloDecoders() {}

  @Decodes({
    STABLEHLO_LOGISTIC,
    STABLEHLO_ABS,
    STABLEHLO_COSINE,
    STABLEHLO_EXPONENTIAL,
    STABLEHLO_FLOOR,
    STABLEHLO_LOG,
    STABLEHLO_NEGATE,
    STABLEHLO_RSQRT,
    STABLEHLO_TANH,
    STABLEHLO_CBRT
  })
  static Value unary(LiteNode node, Builder b) {
    return node.emit(b, new HloUnary(node.namesake(HloUnary.Kind.class), node.input(0)));
  }

  @Decodes({
    STABLEHLO_ADD,
    STABLEHLO_DIVIDE,
    STABLEHLO_MULTIPLY,
    STABLEHLO_MAXIMUM,
    STABLEHLO_AND,
    STABLEHLO_MINIMUM,
    STABLEHLO_OR,
    STABLEHLO_POWER,
    STABLEHLO_REMAINDER,
    STABLEHLO_SUBTRACT,
    STABLEHLO_SHIFT_LEFT
  })
  static Value binary(LiteNode node, Builder b) {
    return node.emit(
        b, new HloBinary(node.namesake(HloBinary.Kind.class), node.input(0), node.input(1)));
  }

  @Decodes(STABLEHLO_CLAMP)
  static Value clamp(LiteNode node, Builder b) {
    return b.min(b.max(node.input(1), node.input(0)), node.input(2));
  }

  @Decodes(STABLEHLO_SELECT)
  static Value select(LiteNode node, Builder b) {
    return node.emit(b, new HloSelect(node.input(0), node.input(1), node.input(2)));
  }

  @Decodes(STABLEHLO_COMPARE)
  static Value compare(LiteNode node, Builder b) {
    return b.emit(
        new HloCompare(
            node.input(0),
            node.input(1),
            node.choice("direction", DIRECTIONS),
            node.options().integer("type") == TOTAL_ORDER));
  }

  @Decodes(STABLEHLO_RESHAPE)
  static Value reshape(LiteNode node, Builder b) {
    return b.reshape(node.input(0), resultShape(node, b));
  }

  @Decodes(STABLEHLO_CONCATENATE)
  static Value concat(LiteNode node, Builder b) {
    return node.join(b, new Concat(node.inputs(), node.options().integer("dimension")));
  }

  @Decodes(STABLEHLO_TRANSPOSE)
  static Value transpose(LiteNode node, Builder b) {
    return b.emit(new Transpose(node.input(0), node.axes("permutation")));
  }

  @Decodes(STABLEHLO_BROADCAST_IN_DIM)
  static Value broadcast(LiteNode node, Builder b) {
    return b.emit(new BroadcastInDim(node.input(0), resultShape(node, b), node.axes("dimensions")));
  }

  @Decodes(STABLEHLO_IOTA)
  static Value iota(LiteNode node, Builder b) {
    return b.emit(
        new Iota(resultShape(node, b), node.resultType(), node.options().integer("dimension")));
  }

  @Decodes(STABLEHLO_SLICE)
  static Value slice(LiteNode node, Builder b) {
    return b.emit(
        new HloSlice(
            node.input(0),
            b.indices(node.axes("start")),
            b.indices(node.axes("limit")),
            b.indices(node.axes("strides"))));
  }

  @Decodes(STABLEHLO_PAD)
  static Value pad(LiteNode node, Builder b) {
    return node.join(
        b,
        new HloPad(
            node.input(0),
            node.scalar(b, 1),
            b.indices(node.axes("low")),
            b.indices(node.axes("high")),
            b.indices(node.axes("interior"))));
  }

  @Decodes(STABLEHLO_DYNAMIC_SLICE)
  static Value dynamicSlice(LiteNode node, Builder b) {
    return b.emit(new DynamicSlice(node.input(0), node.inputsFrom(1), shape(node.axes("sizes"))));
  }

  @Decodes(STABLEHLO_DYNAMIC_UPDATE_SLICE)
  static Value updateSlice(LiteNode node, Builder b) {
    return node.join(
        b, new UpdateSlice(node.input(0), node.input(1), b.emit(new Pack(node.inputsFrom(2), 0))));
  }

  @Decodes(STABLEHLO_GATHER)
  static Value gather(LiteNode node, Builder b) {
    return b.emit(
        new HloGather(
            node.input(0), node.input(1), b.indices(node.axes("sizes")), addressing(node)));
  }

  @Decodes(STABLEHLO_SCATTER)
  static List<Value> scatter(LiteNode node, Builder b) {
    int count = node.operands().size() / 2;
    List<Value> inputs = node.inputs().subList(0, count);
    return b.emitAll(
        new HloScatter(
            inputs,
            node.input(count),
            node.inputsFrom(count + 1),
            addressing(node),
            combiner(node, b, inputs)));
  }

  @Decodes(STABLEHLO_DOT_GENERAL)
  static Value dot(LiteNode node, Builder b) {
    return node.emit(
        b,
        new DotGeneral(
            node.input(0),
            node.input(1),
            node.axes("lhs_batching"),
            node.axes("rhs_batching"),
            node.axes("lhs_contracting"),
            node.axes("rhs_contracting")));
  }

  @Decodes(STABLEHLO_CONVOLUTION)
  static Value convolution(LiteNode node, Builder b) {
    Options o = node.options();
    List<Integer> spatial = node.axes("kernel_spatial");
    List<Integer> reversal = node.axes("reversal");
    List<Integer> reversed =
        IntStream.range(0, Math.min(spatial.size(), reversal.size()))
            .filter(i -> reversal.get(i) != 0)
            .mapToObj(spatial::get)
            .toList();
    return node.emit(
        b,
        new Convolution(
            node.input(0),
            reversed.isEmpty() ? node.input(1) : b.emit(new Reverse(node.input(1), reversed)),
            layout(
                o.integer("input_batch"), node.axes("input_spatial"), o.integer("input_feature")),
            layout(o.integer("kernel_output"), spatial, o.integer("kernel_input")),
            layout(
                o.integer("output_batch"),
                node.axes("output_spatial"),
                o.integer("output_feature")),
            sliding(node, spatial.size()),
            o.integer("feature_groups"),
            o.integer("batch_groups")));
  }

  @Decodes(STABLEHLO_REDUCE)
  static List<Value> reduce(LiteNode node, Builder b) {
    List<Value> inputs = node.inputs().subList(0, node.operands().size() / 2);
    return b.emitAll(
        new HloReduce(
            inputs,
            node.inputsFrom(inputs.size()),
            node.axes("dimensions"),
            combiner(node, b, inputs)));
  }

  @Decodes(STABLEHLO_REDUCE_WINDOW)
  static List<Value> reduceWindow(LiteNode node, Builder b) {
    List<Value> inputs = node.inputs().subList(0, node.operands().size() / 2);
    List<Value> initial =
        IntStream.range(inputs.size(), node.operands().size())
            .mapToObj(i -> node.scalar(b, i))
            .toList();
    return b.emitAll(
        new ReduceWindow(
            inputs,
            initial,
            shape(node.axes("window")),
            sliding(node, node.input(0).rank()),
            combiner(node, b, inputs)));
  }

  @Decodes(Builtin.REDUCE_WINDOW)
  static List<Value> plainWindow(LiteNode node, Builder b) {
    Check.that(node.options().flag("function"), "REDUCE_WINDOW has no function");
    Binary.Kind[] functions = {
      Binary.Kind.ADD,
      Binary.Kind.ADD,
      Binary.Kind.MUL,
      Binary.Kind.MINIMUM,
      Binary.Kind.MAXIMUM,
      Binary.Kind.AND,
      Binary.Kind.OR
    };
    Value initial = node.scalar(b, 1);
    Block body =
        Regions.block(
            b,
            List.of(initial.type(), initial.type()),
            (inner, pair) ->
                List.of(
                    inner.binary(
                        node.choice("function", functions), pair.getFirst(), pair.getLast())));
    List<Integer> zeros = Collections.nCopies(node.input(0).rank(), 0);
    Sliding sliding =
        new Sliding(
            node.integers(3), zeros, zeros, Collections.nCopies(zeros.size(), 1), node.integers(4));
    return b.emitAll(
        new ReduceWindow(
            List.of(node.input(0)), List.of(initial), shape(node.integers(2)), sliding, body));
  }

  @Decodes(STABLEHLO_SORT)
  static List<Value> sort(LiteNode node, Builder b) {
    Block comparator =
        region(node, b, node.inputs().stream().flatMap(each -> Stream.of(each, each)));
    return b.emitAll(
        new HloSort(
            node.inputs(),
            Check.axis(node.options().integer("dimension"), node.input(0).rank()),
            comparator));
  }

  /** LiteRT's default is Philox. */
  @Decodes(STABLEHLO_RNG_BIT_GENERATOR)
  static List<Value> randomBits(LiteNode node, Builder b) {
    RngBitGenerator.Kind[] kinds = {
      RngBitGenerator.Kind.PHILOX, RngBitGenerator.Kind.PHILOX, RngBitGenerator.Kind.THREE_FRY
    };
    TensorType bits = node.result(1);
    return b.emitAll(
        new RngBitGenerator(
            node.input(0), node.choice("algorithm", kinds), bits.dtype(), bits.shape()));
  }

  private static Value resultShape(LiteNode node, Builder b) {
    if (node.graph().isResized())
      throw Code.UNSUPPORTED_OP.refuse("%s cannot be resized", node.builtin());
    return b.indices(node.result().shape().sizes());
  }

  private static Shape shape(List<Integer> sizes) {
    return Shape.generate(sizes.size(), axis -> Dim.of(sizes.get(axis)));
  }

  private static List<Integer> layout(int first, List<Integer> spatial, int last) {
    return Lists.concat(Lists.concat(List.of(first), spatial), List.of(last));
  }

  private static Addressing addressing(LiteNode node) {
    return new Addressing(
        node.axes("window_dims"),
        node.axes("collapsed_dims"),
        List.of(),
        List.of(),
        node.axes("index_map"),
        node.options().integer("index_vector_dim"));
  }

  private static Sliding sliding(LiteNode node, int rank) {
    Function<String, List<Integer>> steps =
        name -> node.axes(name).isEmpty() ? Collections.nCopies(rank, 1) : node.axes(name);
    List<Integer> padding =
        node.axes("padding").isEmpty() ? Collections.nCopies(2 * rank, 0) : node.axes("padding");
    IntFunction<List<Integer>> side =
        which ->
            IntStream.range(0, padding.size() / 2)
                .mapToObj(axis -> padding.get(2 * axis + which))
                .toList();
    return new Sliding(
        steps.apply("strides"),
        side.apply(0),
        side.apply(1),
        steps.apply("base_dilations"),
        steps.apply("window_dilations"));
  }

  private static Block combiner(LiteNode node, Builder b, List<Value> inputs) {
    return region(node, b, Stream.concat(inputs.stream(), inputs.stream()));
  }

  private static Block region(LiteNode node, Builder b, Stream<Value> elementsOf) {
    return Regions.block(
        b,
        elementsOf.map(each -> each.type().with(Shape.SCALAR)).toList(),
        (inner, scalars) ->
            node.graph().call(node.options().integer("body_subgraph_index"), inner, scalars));
  }
}
