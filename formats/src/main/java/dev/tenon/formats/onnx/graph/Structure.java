package dev.tenon.formats.onnx.graph;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.onnx.graph.OnnxValue.Maybe;
import dev.tenon.formats.onnx.graph.OnnxValue.Plain;
import dev.tenon.formats.onnx.graph.Sequence.Listed;
import dev.tenon.formats.onnx.graph.Sequence.Packed;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * How an {@link OnnxValue} passes through a branch or a loop, which carry only tensors. All paths
 * must agree on it, so a sequence whose length differs between them is packed.
 */
public sealed interface Structure {
  /** One tensor. */
  record OfTensor() implements Structure {}

  /** A tensor for each element. */
  record OfListed(DType dtype, List<Shape> shapes) implements Structure {}

  /** The two tensors of a packed sequence. */
  record OfPacked(Shape element) implements Structure {}

  /** Whether it is present, and then its content. */
  record OfMaybe(Structure content, boolean ofTensor) implements Structure {}

  static Structure of(OnnxValue value) {
    return switch (value) {
      case Plain _ -> new OfTensor();
      case Listed(var dtype, var items) ->
          new OfListed(dtype, items.stream().map(Value::shape).toList());
      case Packed packed -> new OfPacked(packed.element());
      case Maybe maybe -> new OfMaybe(of(maybe.content()), maybe.ofTensor());
    };
  }

  /** The structure that can hold both this one and the value. */
  default Structure join(OnnxValue value, Builder b) {
    if (this instanceof OfMaybe(var content, var ofTensor))
      return new OfMaybe(content.join(Maybe.of(value, b).content(), b), ofTensor);
    if (this instanceof OfTensor && value instanceof Plain) return this;
    if (value instanceof Maybe maybe && !maybe.ofTensor())
      return new OfMaybe(join(maybe.content(), b), false);
    if (this instanceof OfTensor || !(value instanceof Sequence sequence))
      throw Code.INVALID_OP.refuse("a value is a tensor on one path, and not on another");
    List<Shape> shapes =
        this instanceof OfListed listed ? listed.shapes() : List.of(((OfPacked) this).element());
    if (this instanceof OfListed listed
        && sequence instanceof Listed(var dtype, var items)
        && items.size() == listed.shapes().size())
      return new OfListed(
          dtype,
          IntStream.range(0, items.size())
              .mapToObj(
                  i -> items.get(i).type().with(shapes.get(i)).join(items.get(i).type()).shape())
              .toList());
    return new OfPacked(
        Stream.concat(shapes.stream(), Stream.ofNullable(sequence.element()))
            .map(shape -> new TensorType(sequence.dtype(), shape))
            .reduce(TensorType::join)
            .orElseThrow()
            .shape());
  }

  static List<Structure> join(List<Structure> structures, List<OnnxValue> values, Builder b) {
    Check.that(
        structures.size() == values.size(),
        "one path gives %d values and another %d",
        structures.size(),
        values.size());
    return IntStream.range(0, values.size())
        .mapToObj(i -> structures.get(i).join(values.get(i), b))
        .toList();
  }

  /** The tensors of values that the structures can hold. */
  static List<Value> flatten(List<Structure> structures, List<OnnxValue> values, Builder b) {
    List<Value> tensors = new ArrayList<>();
    for (int i = 0; i < values.size(); i++) structures.get(i).flatten(values.get(i), tensors, b);
    return tensors;
  }

  private void flatten(OnnxValue value, List<Value> into, Builder b) {
    switch (this) {
      case OfTensor _ -> into.add(Scope.plain(value.tensor(), b));
      case OfListed _ -> into.addAll(((Listed) value).items());
      case OfPacked(var element) -> {
        Packed packed = ((Sequence) value).packed(element, b);
        into.addAll(List.of(packed.elements(), packed.shapes()));
      }
      case OfMaybe(var content, var _) -> {
        Maybe maybe = Maybe.of(value, b);
        into.add(maybe.present());
        content.flatten(maybe.content(), into, b);
      }
    }
  }

  /** The inverse of {@link #flatten}. It takes as many tensors as it needs. */
  static List<OnnxValue> rebuild(List<Structure> structures, Iterator<Value> tensors) {
    List<OnnxValue> values = new ArrayList<>();
    for (Structure structure : structures) values.add(structure.rebuild(tensors));
    return values;
  }

  private OnnxValue rebuild(Iterator<Value> tensors) {
    return switch (this) {
      case OfTensor _ -> new Plain(tensors.next());
      case OfListed(var dtype, var shapes) ->
          new Listed(dtype, Stream.generate(tensors::next).limit(shapes.size()).toList());
      case OfPacked(var element) -> new Packed(tensors.next(), tensors.next(), element);
      case OfMaybe(var content, var ofTensor) ->
          new Maybe(tensors.next(), (Sequence) content.rebuild(tensors), ofTensor);
    };
  }
}
