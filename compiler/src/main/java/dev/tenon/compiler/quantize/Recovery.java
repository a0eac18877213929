package dev.tenon.compiler.quantize;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.raise.Raising;
import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.hlo.HloElementwise.HloUnary;
import dev.tenon.core.hlo.HloElementwise.UniformQuantize;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Layout.BroadcastTo;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Recovers quantization that a model spells out in arithmetic. Each rounding to at most 256 levels
 * becomes a quantize and a dequantize, and what is computed from its integers is followed as {@link
 * Steps}: the zero point goes through each layer as a constant, and so meets the model's own
 * correction for it. Nothing is taken on trust: a correction that is off stays as a bias.
 *
 * <p>It runs before the optimizer, which would fold the scales into the layers around them.
 */
public final class Recovery extends Copier {
  /** A rounding to more levels than 16 bits have is that of an accumulator, and is dropped. */
  private static final double MOST_LEVELS = 1 << 16;

  private final Map<Value, Levels> roundings = new HashMap<>();
  private final Map<Value, Steps> steps = new HashMap<>();
  private boolean changed;

  private Recovery() {}

  /** The model as it was read, raised and with annotations; empty if it spells none out. */
  public static Optional<Program> apply(Program source) {
    List<Op> found = new ArrayList<>();
    source
        .bodies()
        .forEach(
            body ->
                body.walk(
                    operation -> {
                      if (Levels.at(operation.op()).isPresent()
                          || operation
                              .op()
                              .mnemonic()
                              .matches("stablehlo.(round.*|floor|uniform_quantize)"))
                        found.add(operation.op());
                    }));
    if (found.isEmpty()) return Optional.empty();
    Recovery recovery = new Recovery();
    Copier plain =
        new Copier() {
          @Override
          protected List<Value> emit(Op op, Builder b) {
            Value simpler =
                switch (op) {
                  case Dequantize(var sum)
                      when sum.dtype() == DType.I32
                          && sum.producer() instanceof UniformQuantize wide ->
                      b.cast(wide.operand(), DType.F32);
                  case HloUnary(var kind, var x) when kind == HloUnary.Kind.ROUND_NEAREST_AFZ ->
                      b.unary(Unary.Kind.ROUND, x);
                  default -> null;
                };
            recovery.changed |= simpler != null && op instanceof Dequantize;
            return simpler == null ? b.emitAll(op) : List.of(simpler);
          }
        };
    Program raised =
        Raising.apply(source.mapBodies(body -> plain.copy(body, body.parameterTypes())));
    Program recovered = raised.mapBodies(body -> recovery.copy(body, body.parameterTypes()));
    return recovery.changed ? Optional.of(recovered) : Optional.empty();
  }

  @Override
  public void copy(Operation operation, Builder b) {
    super.copy(operation, b);
    if (!(operation.op() instanceof Op.Single op)
        || !operation.regions().isEmpty()
        || !operation.result().dtype().isReal()) return;
    Value result = operation.result();
    Optional<Levels> rounding =
        Levels.at(op)
            .map(Levels::withEarlierBounds)
            .or(
                () ->
                    op.operands().stream()
                        .map(roundings::get)
                        .filter(Objects::nonNull)
                        .findFirst()
                        .flatMap(before -> before.after(op)));
    rounding.ifPresent(each -> roundings.put(result, each));
    Steps known =
        rounding
            .filter(Levels::isBounded)
            .map(each -> annotate(each, b))
            .orElseGet(() -> follow(op, b));
    if (known == null || !known.real().shape().mayEqual(result.shape())) return;
    steps.put(result, known);
    if (Dataflow.isReal(result)) bind(List.of(result), List.of(known.build(b)));
  }

  private @Nullable Steps annotate(Levels rounding, Builder b) {
    if (rounding.low() > 0 || rounding.high() < 0) return null;
    double levels = rounding.high() - rounding.low() + 1;
    Value real = copyOf(rounding.real());
    if (levels <= MOST_LEVELS)
      real =
          levels < 3
              ? null
              : Trained.annotate(
                  real,
                  (float) (1 / rounding.gain()),
                  (long) rounding.low(),
                  (long) rounding.high(),
                  b);
    else if (rounding.low() > -MOST_LEVELS || steps.isEmpty()) return null;
    changed |= real != null;
    return real == null ? null : Steps.of(real, rounding.gain(), rounding.offset());
  }

  /** What the op makes of steps, if it is linear in them. */
  private @Nullable Steps follow(Op.Single op, Builder b) {
    if (op instanceof Binary binary) return arithmetic(binary, b);
    Steps x = op.operands().isEmpty() ? null : steps.get(op.operands().getFirst());
    if (x == null) return null;
    return switch (op) {
      // Narrower types come only after a clamp to their range.
      case Cast cast -> cast.to() == DType.F32 || (cast.to().isInteger() && holds(cast)) ? x : null;
      case Weighted layer -> layer(layer, x, b);
      case MatMul product -> product(product, x, b);
      case Transpose turn when !x.isUniform() ->
          new Steps(
                  b.transpose(x.real(), turn.permutation()),
                  x.gain(),
                  x.offset()
                      .reshape(x.offset().shape().padTo(turn.input().rank()))
                      .transpose(turn.permutation()),
                  x.size())
              .tidied();
      case Pad pad when x.isUniform() && pad.fill().isConstant() && x.gain() != 0 ->
          x.on(
              b.emit(
                  new Pad(
                      x.real(),
                      copyOf(pad.amounts()),
                      b.scalar(
                          DType.F32,
                          (pad.fill().tensor().getDouble(0) - x.uniformOffset()) / x.gain()))));
      case Op.Moves moves when x.isUniform() && moves.data().size() == 1 ->
          x.on(onReal(op, x.real(), b));
      case Pool pool
          when x.isUniform()
              && x.gain() > 0
              && (pool.kind() == Pool.Kind.MAX || Dataflow.isReal(pool.input())) ->
          x.on(onReal(op, x.real(), b));
      default -> null;
    };
  }

  /** Whether a cast to integers changes no number. */
  private boolean holds(Cast cast) {
    DType to = cast.to();
    Levels levels = roundings.get(cast.input());
    if (to.isSigned() && to.bits() >= Integer.SIZE) return isWhole(cast.input());
    return levels != null
        ? levels.low() + levels.offset() >= (double) to.min()
            && levels.high() + levels.offset() <= (double) to.max()
        : cast.input().dtype().isInteger()
            && to.isSigned()
            && to.bits() > cast.input().dtype().bits();
  }

  private boolean isWhole(Value x) {
    if (x.dtype().isInteger() || roundings.containsKey(x)) return true;
    if (x.isConstant()) return x.tensor().allMatch(each -> each == Math.rint(each));
    return x.producer() instanceof Binary(var kind, var lhs, var rhs)
        && (kind == Binary.Kind.ADD || kind == Binary.Kind.SUB)
        && isWhole(lhs)
        && isWhole(rhs);
  }

  private Value onReal(Op.Single op, Value real, Builder b) {
    return b.emit(
        (Op.Single)
            OpSchema.map(
                op,
                each -> each == op.operands().getFirst() ? real : copyOf(each),
                region -> region));
  }

  private @Nullable Steps arithmetic(Binary op, Builder b) {
    // A narrow integer may wrap around, which is not linear.
    if (op.lhs().dtype() != DType.F32
        && !(op.lhs().dtype().isSigned() && op.lhs().dtype().bits() >= Integer.SIZE)) return null;
    boolean swapped = op.kind().commutes() && !steps.containsKey(op.lhs());
    Steps x = steps.get(swapped ? op.rhs() : op.lhs());
    Value other = swapped ? op.lhs() : op.rhs();
    if (x == null) return null;
    Steps y = steps.get(other);
    if (y != null) {
      return op.kind() == Binary.Kind.ADD && y.gain() == x.gain()
          ? x.on(b.add(x.real(), y.real())).plus(y.offset())
          : null;
    }
    Tensor constant = constant(other, false);
    if (constant == null || constant.count() == 0 || !constant.allMatch(Double::isFinite))
      return null;
    double first = constant.getDouble(0);
    Tensor operand =
        constant.allMatch(each -> each == first) ? Tensor.scalar(DType.F32, first) : constant;
    if (!x.real().shape().mayEqual(op.infer().shape())
        || !operand.shape().fitsInto(x.real().shape())) return null;
    return switch (op.kind()) {
      case ADD -> x.plus(operand);
      case SUB -> x.plus(Steps.fold(Binary.Kind.MUL, operand, Tensor.scalar(DType.F32, -1)));
      case MUL -> x.times(operand, b);
      case DIV ->
          Dataflow.isReal(other) && operand.allMatch(each -> each != 0)
              ? x.times(Steps.fold(Binary.Kind.DIV, Tensor.scalar(DType.F32, 1), operand), b)
              : null;
      // A ReLU on integers is a maximum with the zero point.
      case MAXIMUM, MINIMUM ->
          x.isUniform() && x.gain() > 0 && operand.count() == 1
              ? x.on(
                  b.binary(
                      op.kind(),
                      x.real(),
                      b.scalar(DType.F32, (first - x.uniformOffset()) / x.gain())))
              : null;
      default -> null;
    };
  }

  private @Nullable Steps layer(Weighted op, Steps x, Builder b) {
    Tensor filter = constant(op.filter(), true);
    Tensor bias = constant(op.bias(), true);
    if (filter == null || bias == null || !x.isUniform() || !isWide(op.input())) return null;
    Weighted plain = op.with(Value.of(filter), b.zeros(DType.F32, bias.shape()));
    Steps sums = Steps.of(onReal(plain, x.real(), b), x.gain(), 0);
    if (x.uniformOffset() == 0) return sums.plus(bias);
    // Only padding makes the zero point's share differ from place to place.
    Shape shape = op.input().shape();
    if (op instanceof Windowed sliding
        && !sliding.window().same()
        && !sliding.window().hasExplicitPadding()) {
      shape =
          Shape.generate(
              shape.rank(),
              axis ->
                  axis == 0 || axis == op.input().rank() - 1
                      ? op.input().dim(axis)
                      : Dim.of(sliding.window().span(axis - 1, sliding.extents().size(axis - 1))));
    }
    shape =
        op instanceof FullyConnected
            ? shape.from(shape.rank() - 1)
            : op instanceof Windowed ? shape.with(0, Dim.ONE) : shape;
    Op probe =
        OpSchema.map(plain, each -> each == op.input() ? each : copyOf(each), region -> region);
    if (!shape.isStatic() || probe.operands().stream().skip(1).anyMatch(each -> !each.isConstant()))
      return null;
    Value zeroPoints = Value.of(x.offset().reshape(Shape.SCALAR).splat(shape));
    return sums.plus(
            Evaluator.fold(
                    OpSchema.map(
                        probe, each -> each == op.input() ? zeroPoints : each, region -> region))
                .getFirst())
        .plus(bias);
  }

  private @Nullable Steps product(MatMul op, Steps x, Builder b) {
    if (!x.isUniform() || !isWide(op.lhs())) return null;
    Steps y = steps.get(op.rhs());
    if (y != null) {
      boolean centred = x.uniformOffset() == 0 && y.isUniform() && y.uniformOffset() == 0;
      return centred
          ? Steps.of(
              b.emit(new MatMul(x.real(), y.real(), op.transposeLhs(), op.transposeRhs())),
              x.gain() * y.gain(),
              0)
          : null;
    }
    Tensor weights = constant(op.rhs(), true);
    if (weights == null) return null;
    Value row =
        Value.of(
            x.offset()
                .reshape(Shape.SCALAR)
                .splat(Shape.of(1, weights.shape().size(op.transposeRhs() ? -1 : -2))));
    return Steps.of(
            b.emit(new MatMul(x.real(), Value.of(weights), op.transposeLhs(), op.transposeRhs())),
            x.gain(),
            0)
        .plus(
            Evaluator.fold(new MatMul(row, Value.of(weights), false, op.transposeRhs()))
                .getFirst());
  }

  private static boolean isWide(Value summed) {
    return summed.dtype().bits() >= Integer.SIZE;
  }

  /**
   * The f32 elements of a value that depends on no input, however large the builder found them.
   *
   * @param whole false to leave out a last broadcast
   */
  private static @Nullable Tensor constant(Value value, boolean whole) {
    Value folded =
        evaluate(!whole && value.producer() instanceof BroadcastTo spread ? spread.input() : value);
    return folded == null || folded.type().isQuantized()
        ? null
        : Evaluator.fold(new Cast(folded, DType.F32)).getFirst().resolved();
  }

  private static @Nullable Value evaluate(Value value) {
    if (value.isConstant()) return value;
    if (!(value.producer() instanceof Op.Single op)
        || op.effect() != Effect.NONE
        || !op.regions().isEmpty()) return null;
    Map<Value, Value> operands = new HashMap<>();
    for (Value operand : op.operands()) {
      Value known = evaluate(operand);
      if (known == null) return null;
      operands.put(operand, known);
    }
    return Value.of(
        Evaluator.fold(
                OpSchema.map(op, each -> requireNonNull(operands.get(each)), region -> region))
            .getFirst());
  }
}
