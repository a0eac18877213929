package dev.tenon.formats.tflite.write;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.Images.Resize;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.GatherNd;
import dev.tenon.core.nn.Indexing.OneHot;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Randoms.Multinomial;
import dev.tenon.core.nn.Randoms.RandomFill;
import dev.tenon.core.nn.Rearrangements.Dilate;
import dev.tenon.core.nn.Rearrangements.SpaceToBatch;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.Scatter;
import dev.tenon.core.nn.Scatters.ScatterNd;
import dev.tenon.core.nn.Scatters.Segment;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.nn.Searches.NonMaxSuppression;
import dev.tenon.core.nn.Searches.TopK;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Brings ops to the element types that the runtime's operators take. */
final class TypeExpansions {
  static final List<Rule> RULES =
      List.of(
          Rule.of("castInSteps", Cast.class, TypeExpansions::castInSteps),
          Rule.of("narrowIndices", Op.class, TypeExpansions::narrowIndices),
          Rule.of("reinterpret", Op.class, TypeExpansions::reinterpret),
          Rule.of("widen", Op.class, TypeExpansions::widen),
          Rule.of("widenRandom", RandomFill.class, TypeExpansions::widenRandom));

  /** The largest position that is kept. An expansion may still add 1 to it. */
  private static final int FARTHEST = Integer.MAX_VALUE - 1;

  private TypeExpansions() {}

  /** A size or position fits in 32 bits wherever the runtime can hold the tensor. */
  private static @Nullable List<Value> narrowIndices(Op op, RewriteSite site) {
    Builder b = site.builder();
    if (operands(op, true).allMatch(index -> index.dtype() == DType.I32)) return null;
    // For these a position far out of range is valid or is an error, and must not wrap around.
    boolean saturates =
        switch (op) {
          case StridedSlice _,
              UpdateSlice _,
              OneHot _,
              Gather _,
              GatherNd _,
              Scatter _,
              ScatterNd _,
              Segment _ ->
              true;
          default -> false;
        };
    return b.emitAll(
        map(
            op,
            true,
            index ->
                b.cast(
                    saturates && index.dtype() == DType.I64
                        ? b.clamp(index, -FARTHEST, FARTHEST)
                        : index,
                    DType.I32)));
  }

  /**
   * Half floats are computed as f32, and small integers as i32. Casting back rounds or wraps as the
   * op would.
   */
  private static @Nullable List<Value> widen(Op op, RewriteSite site) {
    DType narrow = elementType(op);
    if (narrow == null || op instanceof Bitcast || op instanceof Dequantize) return null;
    DType wide =
        switch (narrow) {
          case F16, BF16 -> DType.F32;
          case I8, U8, I16, U16 -> DType.I32;
          case U32 -> DType.I64;
          case BOOL ->
              op instanceof Binary || op instanceof Select || op instanceof Reduce
                  ? narrow
                  : DType.I32;
          default -> narrow;
        };
    if (wide == narrow || op instanceof Cast || sameBits(op, narrow) != null) return null;
    Builder b = site.builder();
    Op widened = map(op, false, x -> b.cast(x, wide));
    if (widened instanceof Binary(var kind, var x, var count)
        && (kind == Binary.Kind.SHIFT_LEFT || kind == Binary.Kind.SHIFT_RIGHT)) {
      widened = new Binary(kind, x, b.clamp(count, 0, narrow.bits() - 1));
    }
    // The wide type's identity would not survive the cast.
    boolean hasIdentity = op.mnemonic().matches("nn\\.(segment|cumulative)_(max|min)");
    double low =
        narrow.isInteger()
            ? (double) narrow.min()
            : op instanceof Segment ? -narrow.largest() : Double.NEGATIVE_INFINITY;
    double high = narrow.isInteger() ? (double) narrow.max() : -low;
    List<Value> results = b.emitAll(widened);
    List<TensorType> types = op.inferAll();
    return IntStream.range(0, results.size())
        .mapToObj(
            i ->
                b.cast(
                    hasIdentity ? b.clamp(results.get(i), low, high) : results.get(i),
                    types.get(i).dtype()))
        .toList();
  }

  /** What only moves or wraps bits works on the signed integers of the same width. */
  private static @Nullable List<Value> reinterpret(Op op, RewriteSite site) {
    DType type = elementType(op);
    DType signed = type == null ? null : sameBits(op, type);
    if (type == null || signed == null) return null;
    Builder b = site.builder();
    return b.emitAll(map(op, false, x -> b.emit(new Bitcast(x, signed)))).stream()
        .map(result -> op instanceof Compare ? result : b.emit(new Bitcast(result, type)))
        .toList();
  }

  private static @Nullable DType sameBits(Op op, DType type) {
    boolean blind =
        switch (op) {
          case Op.Moves _, Select _, SpaceToBatch _, OneHot _ -> true;
          case Binary binary ->
              type.isInteger()
                  && switch (binary.kind()) {
                    case ADD, SUB, MUL, AND, OR, XOR -> true;
                    default -> false;
                  };
          case Compare compare ->
              type.isInteger()
                  && (compare.kind() == Compare.Kind.EQUAL
                      || compare.kind() == Compare.Kind.NOT_EQUAL);
          default -> false;
        };
    return !blind
        ? null
        : switch (type) {
          case U32 -> DType.I32;
          case U64, F64, C64 -> DType.I64;
          default -> null;
        };
  }

  /**
   * A uniform half float takes the low bits of the draw, as in TensorFlow. Rounding could make it
   * 1.
   */
  private static @Nullable Value widenRandom(RandomFill op, RewriteSite site) {
    if (op.dtype().bits() != Short.SIZE) return null;
    Builder b = site.builder();
    Value wide = b.emit(new RandomFill(op.kind(), op.shape(), DType.F32, op.seed(), op.seed2()));
    Value low = b.mul(wide, 1 << (DType.F32.fractionBits() - op.dtype().fractionBits()));
    return b.cast(
        op.kind() == RandomFill.Kind.UNIFORM ? b.sub(low, b.floor(low)) : wide, op.dtype());
  }

  /** Casts that the runtime lacks go by way of a type that holds every value. */
  private static @Nullable Value castInSteps(Cast op, RewriteSite site) {
    Builder b = site.builder();
    DType from = op.input().dtype();
    if (from == DType.U64 && (op.to().isInteger() || op.to() == DType.BOOL))
      return b.cast(b.emit(new Bitcast(op.input(), DType.I64)), op.to());
    if (op.to() == DType.U64 && (from.isInteger() || from == DType.BOOL))
      return b.emit(new Bitcast(b.cast(op.input(), DType.I64), DType.U64));
    return null;
  }

  /** The type of the elements that a pure op works on. */
  private static @Nullable DType elementType(Op op) {
    if (!op.regions().isEmpty() || (op.effect() != Effect.NONE && !(op instanceof Multinomial)))
      return null;
    return operands(op, false).map(Value::dtype).findFirst().orElse(null);
  }

  /** Whether the operand at a position holds sizes or positions. */
  private static boolean isIndex(Op op, int position) {
    return switch (op) {
      case Concat _, Pack _, Dilate _ -> false;
      case Pad _, Scatter _ -> position == 1;
      case UpdateSlice _, NonMaxSuppression _ -> position == 2;
      case Op.Moves _, Segment _, TopK _, SpaceToBatch _, Resize _, Multinomial _ -> position > 0;
      case OneHot _ -> position < 2;
      case ScatterNd _ -> position != 1;
      case TransposedConv _ -> position == 3;
      default -> op instanceof RandomFill;
    };
  }

  private static boolean isChosen(Op op, int position, boolean indices) {
    return isIndex(op, position) == indices && !(op instanceof Select && position == 0);
  }

  /** The operands that are indices, or else those that hold elements. */
  private static Stream<Value> operands(Op op, boolean indices) {
    List<Value> all = op.operands();
    return IntStream.range(0, all.size()).filter(i -> isChosen(op, i, indices)).mapToObj(all::get);
  }

  private static Op map(Op op, boolean indices, UnaryOperator<Value> change) {
    int[] position = {0};
    return OpSchema.map(
        op,
        operand -> isChosen(op, position[0]++, indices) ? change.apply(operand) : operand,
        region -> region);
  }
}
