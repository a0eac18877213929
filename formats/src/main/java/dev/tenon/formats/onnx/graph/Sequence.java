package dev.tenon.formats.onnx.graph;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A sequence of tensors of one element type. Positions are i32 scalars that count from the front.
 */
public sealed interface Sequence extends OnnxValue {
  DType dtype();

  /** What holds for the shape of every element, or null if there is no element. */
  @Nullable Shape element();

  Value length(Builder b);

  Value at(Value position, Builder b);

  Sequence insert(Value position, Value x, Builder b);

  Sequence erase(Value position, Builder b);

  /** The same sequence as two tensors, given a shape that holds for its elements. */
  Packed packed(Shape element, Builder b);

  /** A sequence whose length is known while reading, which then costs nothing at run time. */
  record Listed(DType dtype, List<Value> items) implements Sequence {
    public Listed {
      for (Value item : items)
        Check.that(item.dtype() == dtype, "a sequence of %s cannot hold %s", dtype, item);
    }

    @Override
    public @Nullable Shape element() {
      return items.stream()
          .map(Value::type)
          .reduce(TensorType::join)
          .map(TensorType::shape)
          .orElse(null);
    }

    @Override
    public Value length(Builder b) {
      return b.index(items.size());
    }

    @Override
    public Value at(Value position, Builder b) {
      return position.isConstant()
          ? items.get(index(position, items.size()))
          : packed(b).at(position, b);
    }

    @Override
    public Sequence insert(Value position, Value x, Builder b) {
      if (!position.isConstant())
        return packed(items.isEmpty() ? x.shape() : requireNonNull(element()), b)
            .insert(position, x, b);
      List<Value> longer = new ArrayList<>(items);
      longer.add(index(position, items.size() + 1), x);
      return new Listed(dtype, longer);
    }

    @Override
    public Sequence erase(Value position, Builder b) {
      if (!position.isConstant()) return packed(b).erase(position, b);
      List<Value> shorter = new ArrayList<>(items);
      shorter.remove(index(position, items.size()));
      return new Listed(dtype, shorter);
    }

    private static int index(Value position, int extent) {
      long index = position.tensor().getLong(0);
      Check.that(index >= 0 && index < extent, "the sequence has no position %d", index);
      return (int) index;
    }

    private Packed packed(Builder b) {
      Check.that(!items.isEmpty(), "the sequence is empty");
      return packed(requireNonNull(element()), b);
    }

    @Override
    public Packed packed(Shape element, Builder b) {
      if (items.isEmpty())
        return new Packed(
            b.zeros(dtype, Shape.of(0)),
            b.zeros(DType.I32, Shape.of(0, element.rank() + 1)),
            element);
      return new Packed(
          b.concat(items.stream().map(x -> b.flatten(x)).toList(), 0),
          b.concat(items.stream().map(x -> Packed.row(x, b)).toList(), 0),
          element);
    }
  }

  /**
   * A sequence whose length is only known at run time. Its elements may differ in size.
   *
   * @param elements all elements, flattened and joined
   * @param shapes one row for each element: its number of elements, and then its shape
   */
  record Packed(Value elements, Value shapes, Shape element) implements Sequence {
    private static Value row(Value x, Builder b) {
      Value count = b.extent(x, Axes.range(0, x.rank()));
      return b.expandDims(b.vector(count, b.shapeOf(x)), 0);
    }

    @Override
    public DType dtype() {
      return elements.dtype();
    }

    @Override
    public Value length(Builder b) {
      return b.extent(shapes, 0);
    }

    /** Where the element at a position begins. */
    private Value offset(Value position, Builder b) {
      Value counts = b.slice(b.gather(shapes, b.index(0), 1), 0, b.index(0), position);
      return b.reduce(Reduce.Kind.SUM, counts, List.of(0), false);
    }

    @Override
    public Value at(Value position, Builder b) {
      Value row = b.gather(shapes, position, 0);
      Value[] extents = new Value[element.rank()];
      Arrays.setAll(
          extents,
          axis ->
              element.dim(axis).isStatic()
                  ? b.index(element.size(axis))
                  : b.gather(row, b.index(axis + 1), 0));
      Value flat = b.slice(elements, 0, offset(position, b), b.gather(row, b.index(0), 0));
      return b.reshape(flat, extents.length == 0 ? b.indices() : b.vector(extents));
    }

    @Override
    public Sequence insert(Value position, Value x, Builder b) {
      Shape wider = new TensorType(dtype(), element).join(x.type()).shape();
      Value offset = offset(position, b);
      return new Packed(
          splice(elements, offset, offset, List.of(b.flatten(x)), b),
          splice(shapes, position, position, List.of(row(x, b)), b),
          wider);
    }

    @Override
    public Sequence erase(Value position, Builder b) {
      Value next = b.add(position, 1);
      return new Packed(
          splice(elements, offset(position, b), offset(next, b), List.of(), b),
          splice(shapes, position, next, List.of(), b),
          element);
    }

    /** Replaces the rows from one position up to another. */
    private static Value splice(Value x, Value from, Value to, List<Value> rows, Builder b) {
      List<Value> parts = new ArrayList<>(rows);
      parts.addFirst(b.slice(x, 0, b.index(0), from));
      parts.add(b.slice(x, 0, to, b.sub(b.extent(x, 0), to)));
      return b.concat(parts, 0);
    }

    @Override
    public Packed packed(Shape wider, Builder b) {
      return new Packed(elements, shapes, wider);
    }
  }
}
