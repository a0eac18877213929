package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.Assert;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Layout.Split;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import dev.tenon.formats.onnx.graph.OnnxValue;
import dev.tenon.formats.onnx.graph.OnnxValue.Maybe;
import dev.tenon.formats.onnx.graph.OnnxValue.Plain;
import dev.tenon.formats.onnx.graph.Scope;
import dev.tenon.formats.onnx.graph.Sequence;
import dev.tenon.formats.onnx.graph.Sequence.Listed;
import dev.tenon.formats.onnx.graph.Sequence.Packed;
import dev.tenon.formats.onnx.proto.ValueInfo;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;
import java.util.stream.IntStream;

/** Ops on sequences and optionals. */
final class SequenceLowerings {
  private SequenceLowerings() {}

  private static Sequence sequence(OnnxValue value) {
    if (value instanceof Sequence sequence) return sequence;
    throw Code.INVALID_OP.refuse("expected a sequence");
  }

  private static Value position(OnnxNode node, int input, Builder b) {
    Value position = Positions.narrowed(b, node.scalar(input));
    return SliceLowerings.fromFront(position, sequence(node.any(0)).length(b), b);
  }

  @LowersOnnx("SequenceEmpty")
  static Sequence empty(OnnxNode node, Builder b) {
    return new Listed(node.dtype("dtype", DType.F32), List.of());
  }

  @LowersOnnx("SequenceConstruct")
  static Sequence construct(OnnxNode node, Builder b) {
    return new Listed(node.input(0).dtype(), node.inputsFrom(0));
  }

  @LowersOnnx("SequenceLength")
  static Value length(OnnxNode node, Builder b) {
    return b.cast(sequence(node.any(0)).length(b), DType.I64);
  }

  @LowersOnnx("SequenceAt")
  static Value at(OnnxNode node, Builder b) {
    return sequence(node.any(0)).at(position(node, 1, b), b);
  }

  @LowersOnnx("SequenceInsert")
  static Sequence insert(OnnxNode node, Builder b) {
    Sequence sequence = sequence(node.any(0));
    return sequence.insert(
        node.has(2) ? position(node, 2, b) : sequence.length(b), node.input(1), b);
  }

  @LowersOnnx("SequenceErase")
  static Sequence erase(OnnxNode node, Builder b) {
    Sequence sequence = sequence(node.any(0));
    return sequence.erase(node.has(1) ? position(node, 1, b) : b.add(sequence.length(b), -1), b);
  }

  /** The second input gives the size of each piece, or one size for all but the last. */
  @LowersOnnx("SplitToSequence")
  static Sequence split(OnnxNode node, Builder b) {
    Value x = node.input(0);
    int axis = node.axis(0, x.rank());
    Value sizes = node.has(1) ? node.sizes(1) : b.index(1);
    if (sizes.rank() == 0) {
      Value extent = b.extent(x, axis);
      Value count = b.div(b.add(extent, b.add(sizes, -1)), sizes);
      sizes = b.min(sizes, b.sub(extent, b.mul(b.iota(count), sizes)));
    }
    boolean squeezed = !node.has(1) && !node.flag("keepdims", true);
    if (sizes.shape().isStatic()) {
      List<Value> pieces = b.emitAll(new Split(x, sizes, axis));
      return new Listed(
          x.dtype(), pieces.stream().map(each -> squeezed ? b.squeeze(each, axis) : each).toList());
    }
    Value lengths = sizes;
    Value starts = b.emit(new Cumulative(Cumulative.Kind.SUM, lengths, 0, true, false));
    return sequence(
        collect(
                b.extent(lengths, 0),
                List.of(x.dtype()),
                (on, i) ->
                    List.of(
                        squeezed
                            ? on.gather(x, i, axis)
                            : on.slice(x, axis, on.gather(starts, i, 0), on.gather(lengths, i, 0))),
                b)
            .getFirst());
  }

  /** Sequences of the given types, to each of which every pass of a loop adds one element. */
  private static List<OnnxValue> collect(
      Value count, List<DType> types, BiFunction<Builder, Value, List<Value>> elements, Builder b) {
    List<OnnxValue> empty =
        types.stream().<OnnxValue>map(type -> new Listed(type, List.of())).toList();
    Iteration.Step step =
        (on, i, state) -> {
          List<Value> items = elements.apply(on, i);
          List<OnnxValue> longer = new ArrayList<>();
          for (OnnxValue each : state)
            longer.add(
                sequence(each).insert(sequence(each).length(on), items.get(longer.size()), on));
          return new Iteration.Pass(on.scalar(DType.BOOL, 1), longer, List.of());
        };
    if (!count.isConstant()) return Iteration.run(b, count, empty, step).state();
    List<OnnxValue> state = empty;
    for (long i = 0; i < count.tensor().getLong(0); i++)
      state = step.build(b, b.index(i), state).state();
    return state;
  }

  @LowersOnnx("SequenceMap")
  static List<OnnxValue> map(OnnxNode node, Builder b) {
    List<DType> types =
        node.graph("body").outputs().stream()
            .map(
                output ->
                    output
                        .dtype()
                        .orElseThrow(
                            () -> node.unsupported("a body whose outputs have no declared type")))
            .toList();
    BiFunction<Builder, Value, List<Value>> body =
        (on, i) -> {
          List<OnnxValue> arguments =
              IntStream.range(0, node.inputCount())
                  .mapToObj(node::any)
                  .map(each -> each instanceof Sequence items ? new Plain(items.at(i, on)) : each)
                  .toList();
          return node.run("body", arguments, on).stream()
              .map(y -> Scope.plain(y.tensor(), on))
              .toList();
        };
    return collect(sequence(node.any(0)).length(b), types, body, b);
  }

  @LowersOnnx("ConcatFromSequence")
  static Value concat(OnnxNode node, Builder b) {
    Sequence sequence = sequence(node.any(0));
    Shape element = sequence.element();
    if (element == null) throw Code.INVALID_OP.refuse("the sequence is empty");
    boolean stacks = node.flag("new_axis", false);
    int axis = Check.axis(node.integer("axis"), element.rank() + (stacks ? 1 : 0));
    if (sequence instanceof Listed(var _, var items))
      return stacks ? b.emit(new Pack(items, axis)) : b.concat(items, axis);
    Packed packed = (Packed) sequence;
    if (stacks && element.isStatic()) {
      Value stack =
          b.reshape(packed.elements(), b.vector(packed.length(b), b.indices(element.sizes())));
      return b.moveAxis(stack, 0, axis);
    }
    BiFunction<Builder, Value, Value> part =
        (on, i) -> stacks ? on.expandDims(packed.at(i, on), axis) : packed.at(i, on);
    return Regions.repeat(
            b,
            b.add(packed.length(b), -1),
            List.of(part.apply(b, b.index(0))),
            (on, i, joined) ->
                List.of(on.concat(List.of(joined.getFirst(), part.apply(on, on.add(i, 1))), axis)))
        .getFirst();
  }

  @LowersOnnx("Optional")
  static Maybe optional(OnnxNode node, Builder b) {
    if (node.has(0)) return Maybe.of(node.any(0), b);
    ValueInfo type = node.attribute("type").type();
    DType dtype = type.dtype().orElseThrow(() -> node.unsupported("an optional of this type"));
    return new Maybe(b.scalar(DType.BOOL, 0), new Listed(dtype, List.of()), type.isTensor());
  }

  @LowersOnnx("OptionalHasElement")
  static Value hasElement(OnnxNode node, Builder b) {
    return node.has(0) ? Maybe.of(node.any(0), b).present() : b.scalar(DType.BOOL, 0);
  }

  @LowersOnnx("OptionalGetElement")
  static OnnxValue getElement(OnnxNode node, Builder b) {
    Maybe maybe = Maybe.of(node.any(0), b);
    b.emitAll(new Assert(maybe.present(), List.of(), "the optional has no element"));
    return maybe.ofTensor() ? new Plain(maybe.content().at(b.index(0), b)) : maybe.content();
  }
}
