package dev.tenon.driver.verify;

import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.CheckedIndex;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.OneHot;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;

/** Seeded inputs for one signature, in the order in which they are worth trying. */
final class Probes {
  /** How floats are drawn. Each finds faults that the others hide. */
  enum Spread {
    /** Standard normal. */
    UNIT,
    /** Between 0 and 1, which roots, logarithms and probabilities accept. */
    POSITIVE,
    /** Large enough to reach both bounds of a clamp. */
    WIDE,
    /** Small enough for an epsilon to matter. */
    NARROW;

    double of(double normal) {
      return switch (this) {
        case UNIT -> normal;
        case POSITIVE -> 0.5 + 0.5 * normal / Math.sqrt(1 + normal * normal);
        case WIDE -> 4 * normal;
        case NARROW -> normal / 32;
      };
    }
  }

  /** The size of an open first axis, and of open axis {@code i} after it. */
  private record Sizes(long batch, long rest, long perAxis) {}

  /** Distinct sizes expose exchanged axes. Larger ones suit networks that halve their images. */
  private static final List<Sizes> SIZES =
      List.of(
          new Sizes(2, 6, 1),
          new Sizes(1, 16, 0),
          new Sizes(3, 3, 0),
          new Sizes(2, 32, 0),
          new Sizes(1, 96, 0),
          new Sizes(1, 1, 0));

  /** Sizes are left out that would give an input's open axes this many elements. */
  private static final long MOST_OPEN_ELEMENTS = 1 << 20;

  private static final int LONG_AXIS = 64;

  /** Of neighbours along a long axis. */
  private static final double CORRELATION = 0.99;

  /** An inclusive range of integers. */
  private record Range(long low, long high) {}

  /** For integers that index nothing. They may still count iterations or sizes. */
  private static final Range MODEST = new Range(-3, 9);

  /** The shapes of all inputs, and the range of each that holds integers. */
  record Plan(List<Shape> shapes, List<Range> ranges) {}

  private final List<TensorType> types;
  private final List<Plan> plans;

  Probes(Block body) {
    types = body.parameterTypes();
    Map<Value, Range> indexed = indexRanges(body);
    List<Range> widest =
        body.parameters().stream()
            .map(each -> indexed.getOrDefault(each, natural(each.type())))
            .toList();
    Map<String, Long> forced = forcedSizes(body);
    Set<Plan> distinct = new LinkedHashSet<>();
    for (Sizes sizes : SIZES) {
      if (Math.pow((double) sizes.rest, (double) mostOpenAxes()) >= MOST_OPEN_ELEMENTS) continue;
      for (Range limit :
          List.of(
              new Range(Long.MIN_VALUE, Long.MAX_VALUE),
              new Range(0, 255),
              new Range(0, 1),
              new Range(1, 1))) {
        List<Range> ranges =
            IntStream.range(0, types.size())
                .mapToObj(
                    i ->
                        isPlainInteger(types.get(i)) ? within(widest.get(i), limit) : widest.get(i))
                .toList();
        distinct.add(new Plan(shapes(sizes, forced), ranges));
      }
    }
    plans = List.copyOf(distinct);
  }

  private long mostOpenAxes() {
    return types.stream()
        .mapToLong(
            type -> type.shape().dims().stream().skip(1).filter(dim -> !dim.isStatic()).count())
        .max()
        .orElse(0);
  }

  List<Plan> plans() {
    return plans;
  }

  /** Exporters leave some sizes open that a join fixes, such as the depth of a decoder's cache. */
  private static Map<String, Long> forcedSizes(Block body) {
    Map<String, Long> forced = new HashMap<>();
    body.walk(
        operation -> {
          if (!(operation.op() instanceof Concat(List<Value> parts, int joined))) return;
          Shape whole = operation.result().shape();
          for (Value part : parts) {
            for (int axis = 0; axis < whole.rank(); axis++) {
              List<String> symbols = part.dim(axis).symbols();
              if (axis != joined
                  && whole.dim(axis).isStatic()
                  && !symbols.isEmpty()
                  && part.dim(axis).equals(Dim.symbol(symbols.getFirst())))
                forced.putIfAbsent(symbols.getFirst(), whole.size(axis));
            }
          }
        });
    return forced;
  }

  private List<Shape> shapes(Sizes sizes, Map<String, Long> forced) {
    Map<String, Long> symbols = new HashMap<>(forced);
    List<Shape> shapes = new ArrayList<>();
    for (TensorType type : types) {
      Shape shape = type.shape();
      shapes.add(
          Shape.generate(
              shape.rank(),
              axis -> {
                long chosen = axis == 0 ? sizes.batch : sizes.rest + axis * sizes.perAxis;
                Dim dim = shape.dim(axis);
                return Dim.of(
                    dim.isUnknown()
                        ? chosen
                        : Math.max(
                            0,
                            dim.evaluate(symbol -> symbols.computeIfAbsent(symbol, _ -> chosen))));
              }));
    }
    return shapes;
  }

  List<Tensor> draw(Plan plan, Spread spread, SplittableRandom random) {
    List<Tensor> inputs = new ArrayList<>();
    for (int input = 0; input < types.size(); input++) {
      TensorType type = types.get(input).with(plan.shapes.get(input));
      Range range = plan.ranges.get(input);
      TensorBuffer out = new TensorBuffer(type);
      double[] normal =
          type.dtype().part().isFloat() ? normal(type.shape(), random) : new double[0];
      for (long i = 0; i < out.count(); i++) {
        switch (type.dtype()) {
          case STRING -> out.setString(i, Integer.toString(random.nextInt(4)));
          case C64, C128 ->
              out.setComplex(i, spread.of(normal[(int) i]), spread.of(random.nextGaussian()));
          case F16, BF16, F32, F64 -> out.setDouble(i, spread.of(normal[(int) i]));
          default -> out.setLong(i, random.nextLong(range.low, range.high + 1));
        }
      }
      inputs.add(out.freeze());
    }
    return inputs;
  }

  /**
   * Standard normal numbers, which vary slowly along the long axes of an image, as real pixels do.
   * White noise drives a network far outside its range, where rounding swamps any comparison.
   */
  private static double[] normal(Shape shape, SplittableRandom random) {
    double[] values = new double[Limit.narrow(shape.count())];
    for (int i = 0; i < values.length; i++) values[i] = random.nextGaussian();
    double fresh = Math.sqrt(1 - CORRELATION * CORRELATION);
    for (int axis = 1; shape.rank() >= 4 && axis < shape.rank(); axis++) {
      if (shape.size(axis) < LONG_AXIS) continue;
      int stride = (int) shape.from(axis + 1).count();
      int run = (int) shape.from(axis).count();
      for (int first = 0; first < values.length; first += run) {
        for (int i = first + stride; i < first + run; i++)
          values[i] = CORRELATION * values[i - stride] + fresh * values[i];
      }
    }
    return values;
  }

  private static boolean isPlainInteger(TensorType type) {
    return type.dtype().isInteger() && !type.isQuantized();
  }

  /** Bytes are pixels or text, and use their whole range. */
  private static Range natural(TensorType type) {
    DType dtype = type.dtype();
    if (!dtype.isInteger()) return new Range(0, 1);
    return dtype.bits() <= 8 || type.isQuantized() ? whole(dtype) : within(MODEST, whole(dtype));
  }

  private static Range whole(DType type) {
    return type.bits() < 64
        ? new Range(type.min(), type.max())
        : new Range(type.min() / 2, Long.MAX_VALUE / 2);
  }

  private static Range within(Range range, Range limit) {
    return new Range(
        Math.clamp(range.low, limit.low, limit.high),
        Math.clamp(range.high, limit.low, limit.high));
  }

  /** For each integer that ends up as an index, the range that all its uses accept. */
  private static Map<Value, Range> indexRanges(Block body) {
    List<Operation> operations = new ArrayList<>();
    body.walk(operations::add);
    Map<Value, Range> ranges = new HashMap<>();
    BiConsumer<Value, Range> limit =
        (value, range) -> {
          if (!value.isConstant() && isPlainInteger(value.type()))
            ranges.merge(value, within(range, whole(value.dtype())), Probes::within);
        };
    for (Operation operation : operations.reversed()) {
      switch (operation.op()) {
        case Gather(var table, var indices, var axis, var _) when table.dim(axis).isStatic() ->
            limit.accept(indices, new Range(0, Math.max(0, table.dim(axis).size() - 1)));
        case CheckedIndex(_, var indices, var extent) when extent.isConstant() ->
            limit.accept(
                indices, new Range(0, Math.clamp(extent.tensor().getLong(0) - 1, 0, MODEST.high)));
        // One-hot accepts an index out of range, and a look-up that replaces it must too.
        case OneHot op when op.depth().isConstant() ->
            limit.accept(
                op.indices(), new Range(-2, Math.max(0, op.depth().tensor().getLong(0)) + 1));
        default -> {}
      }
      List<Value> sources =
          switch (operation.op()) {
            case Op.Moves moves -> moves.data();
            case Cast _, Select _ -> operation.operands();
            default -> List.of();
          };
      for (Value result : operation.results()) {
        Range range = ranges.get(result);
        if (range != null) sources.forEach(source -> limit.accept(source, range));
      }
    }
    return ranges;
  }
}
