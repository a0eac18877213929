package dev.tenon.core.ir;

import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.IntUnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * What an operation computes. Every op is a record: its {@link Value} components are operands, its
 * {@link Block} components are regions, an op among them lends it its own, and the rest are
 * attributes. Printing, parsing, copying and merging all come from the components, through {@link
 * OpSchema}.
 *
 * <p>The interfaces in here are traits: an op declares the properties that passes ask about.
 */
public interface Op {
  /** The result types. Refuses operands or attributes that break the op's rules. */
  List<TensorType> inferAll();

  /** The op's own effect, apart from those of its regions. */
  default Effect effect() {
    return Effect.NONE;
  }

  /**
   * Whether each element of the results is an element of an operand, moved or chosen by its order.
   * Such an op gives the same whether its operands are quantized before it or its results after it,
   * so on quantized tensors it keeps their scale and zero point.
   */
  default boolean keepsQuantization() {
    return this instanceof Moves;
  }

  default List<Value> operands() {
    return OpSchema.of(getClass()).collect(this, Value.class);
  }

  default List<Block> regions() {
    return OpSchema.of(getClass()).collect(this, Block.class);
  }

  default String mnemonic() {
    return OpSchema.of(getClass()).mnemonic(this);
  }

  /** An op with exactly one result. */
  interface Single extends Op {
    TensorType infer();

    @Override
    default List<TensorType> inferAll() {
      return List.of(infer());
    }
  }

  /** An op that only moves elements of its data operands, whatever their type and value. */
  interface Moves extends Op {
    /** The operands whose elements are moved. The others say where to. */
    default List<Value> data() {
      return List.of(operands().getFirst());
    }
  }

  /** The op that this one stands for: the float op inside a {@link Wrapper}, or else itself. */
  default Op unwrapped() {
    return this instanceof Wrapper wrapper ? wrapper.op() : this;
  }

  /** An op that computes another op on quantized numbers. */
  interface Wrapper extends Permutable {
    Op op();

    @Override
    default @Nullable AxisMap axisMap() {
      return op() instanceof Permutable inner ? inner.axisMap() : null;
    }

    @Override
    default Op renumbered(IntUnaryOperator input, IntUnaryOperator result) {
      OpSchema schema = OpSchema.of(getClass());
      List<Object> parts = schema.parts(this);
      parts.set(0, ((Permutable) op()).renumbered(input, result));
      return (Op) schema.create(parts);
    }
  }

  /** An op that can work on tensors whose axes are in another order. */
  interface Permutable extends Op {
    /** Null if these particular operands or attributes rule out another order. */
    @Nullable AxisMap axisMap();

    /**
     * The op with the axes that its attributes name at new positions. The functions give the new
     * position of an axis of the first operand, and of the result.
     */
    default Op renumbered(IntUnaryOperator input, IntUnaryOperator result) {
      return this;
    }
  }

  /** An op whose result has each element computed from the operands' elements at the same place. */
  interface Elementwise extends Single, Permutable {
    @Override
    default AxisMap axisMap() {
      List<Value> operands = operands();
      return AxisMap.aligned(operands, operands.stream().mapToInt(Value::rank).max().orElse(0));
    }
  }

  /** An elementwise op of several operands, which broadcast against each other as in NumPy. */
  interface Broadcasting extends Elementwise {}

  /**
   * An op that works on each row along the last axis of its first operand, apart from the others.
   */
  interface Rowwise extends Single, Permutable {
    @Override
    default AxisMap axisMap() {
      return AxisMap.alongLast(operands());
    }
  }

  /**
   * A branch or a loop, whose regions are whole computations and not functions of single numbers.
   */
  interface Control extends Op {}

  /** An op that prepares or decodes strings. It runs, but no format can hold it. */
  interface OnStrings extends Op {}

  /** An op whose reference kernel needs a third-party library, and so lies in another module. */
  interface NeedsLibrary extends Op {}
}
