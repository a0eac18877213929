package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.Recipe.Choice;
import dev.tenon.compiler.quantize.Selection.Form;
import dev.tenon.compiler.quantize.Target.Scales;
import dev.tenon.compiler.quantize.calibrate.Patches;
import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Global;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow.Case;
import dev.tenon.core.nn.ControlFlow.If;
import dev.tenon.core.nn.ControlFlow.While;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.Integers.Requantize;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.nn.Variables.ReadVariable;
import dev.tenon.core.nn.Variables.WriteVariable;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Rebuilds a program with each operation in its chosen precision. A value stays on the grid that
 * its producer gave it, and is converted only for a user that needs another.
 */
final class Fusion {
  /** XNNPACK refuses to add a tensor whose scale is much finer than the sum's. */
  private static final float LEAST_ADDEND_SCALE = 0x1p-9f;

  private final Evidence evidence;
  private final Selection selection;
  private final Solver solver;
  private final ChannelGains gains;
  private final StoredWeights storedWeights;
  private final Function<Operation, Choice> choices;
  private final Map<Value, Value> copies = new HashMap<>();

  /** A loop's body is built more than once. */
  private final Map<Operation, IntegerLayer> layers = new HashMap<>();

  private final Map<Operation, Double> noise = new LinkedHashMap<>();
  private final Map<Tensor, Integer> sharers = new HashMap<>();

  Fusion(
      Selection selection,
      Solver solver,
      Evidence evidence,
      StoredWeights storedWeights,
      Set<Operation> widened,
      Function<Operation, Choice> choices) {
    this.selection = selection;
    this.solver = solver;
    this.evidence = evidence;
    this.storedWeights = storedWeights;
    this.choices = choices;
    gains =
        new ChannelGains(
            selection,
            solver,
            evidence,
            widened,
            operation -> choices.apply(operation).perTensor());
    for (Operation operation : evidence.flow().operations()) {
      if (operation.op() instanceof Weighted layer && layer.filter().isConstant())
        sharers.merge(layer.filter().tensor(), 1, Integer::sum);
    }
  }

  Program apply(Program program) {
    Program fused =
        program.mapBodies(
            body -> {
              Builder b = new Builder();
              return b.finish(inline(body, b, b.parameters(body.parameterTypes()), _ -> null));
            });
    return new Program(fused.signatures(), program.globals().stream().map(this::global).toList());
  }

  /** For each operation that changed, the relative RMS error that its own rounding adds. */
  Map<Operation, Double> noise() {
    return noise;
  }

  private Global global(Global global) {
    Affine grid =
        solver
            .storage(global.name())
            .map(storage -> solver.grid(global.name(), storage))
            .orElse(null);
    return grid == null
        ? global
        : new Global(
            global.name(),
            IntegerOps.type(grid, global.type().shape()),
            IntegerOps.quantize(global.initial(), grid));
  }

  /** Gives each result on the grid for its position, or with none as it was. */
  private List<Value> inline(
      Block block, Builder b, List<Value> arguments, IntFunction<@Nullable Affine> grids) {
    Location outside = b.location();
    bind(block.parameters(), arguments);
    Set<Operation> fused = new HashSet<>();
    for (Operation operation : block.operations()) {
      if (fused.contains(operation)) continue;
      b.at(operation.location());
      Form form = selection.forms().get(operation);
      noise.remove(operation);
      List<Value> results =
          Dataflow.isControlFlow(operation)
              ? controlFlow(operation, form, b)
              : form == null ? inFloats(operation, b) : inIntegers(operation, form, b);
      if (form != null && form.clamp() != null) fused.add(form.clamp());
      bind(form == null ? operation.results() : form.results(operation), results);
    }
    List<Value> results = convert(block.results(), grids, b);
    b.at(outside);
    return results;
  }

  private void bind(List<Value> originals, List<Value> replacements) {
    for (int i = 0; i < originals.size(); i++) copies.put(originals.get(i), replacements.get(i));
  }

  private List<Value> convert(List<Value> values, IntFunction<@Nullable Affine> grids, Builder b) {
    return IntStream.range(0, values.size())
        .mapToObj(i -> convert(values.get(i), grids.apply(i), b))
        .toList();
  }

  /** A value of the original on a grid, or with none in its original type. */
  private Value convert(Value original, @Nullable Affine grid, Builder b) {
    Value copy = copies.getOrDefault(original, original);
    if (!Dataflow.isReal(original)) return copy;
    if (grid == null) return copy.type().isQuantized() ? b.emit(new Dequantize(copy)) : copy;
    Quantization parameters = IntegerOps.parameters(grid);
    if (copy.type().isQuantized())
      return Affine.of(copy.type()).equals(grid)
          ? copy
          : b.emit(new Requantize(copy, grid.storage(), parameters));
    return copy.isConstant()
        ? Value.of(IntegerOps.quantize(copy.tensor(), grid))
        : b.emit(new Quantize(copy, grid.storage(), parameters));
  }

  private List<Value> controlFlow(Operation operation, @Nullable Form form, Builder b) {
    List<Value> results = operation.results();
    IntFunction<@Nullable Affine> grids =
        i ->
            form == null || !Dataflow.isReal(results.get(i))
                ? null
                : solver.shared(results.get(i), form.storage());
    Function<Block, Regions.Body> region =
        block -> (inner, parameters) -> inline(block, inner, parameters, grids);
    return switch (operation.op()) {
      case If(var condition, var then, var otherwise) ->
          Regions.ifElse(
              b, convert(condition, null, b), region.apply(then), region.apply(otherwise));
      case Case(var index, var branches) ->
          Regions.caseOf(b, convert(index, null, b), branches.stream().map(region).toList());
      case While(var initial, var condition, var body) -> {
        // What the loop reads from outside is then rounded once, and not in each iteration.
        for (Value outer : operation.inputs()) {
          if (form != null
              && Dataflow.isReal(outer)
              && !outer.isConstant()
              && !copies.getOrDefault(outer, outer).type().isQuantized()
              && evidence.hasRange(outer, form.storage()))
            convert(outer, solver.grid(outer, form.storage()), b);
        }
        List<Value> start = convert(initial, grids, b);
        List<TensorType> widest =
            IntStream.range(0, start.size())
                .mapToObj(i -> start.get(i).type().with(results.get(i).shape()))
                .toList();
        yield Regions.loop(
            b,
            start,
            widest,
            (inner, carried) -> inline(condition, inner, carried, _ -> null),
            region.apply(body));
      }
      default -> throw new IllegalArgumentException(operation.toString());
    };
  }

  private List<Value> inFloats(Operation operation, Builder b) {
    Value first =
        operation.operands().isEmpty() ? null : copies.get(operation.operands().getFirst());
    boolean activation =
        first != null
            && Stream.of(DType.I8, DType.I16)
                .anyMatch(storage -> Evidence.inStorage(first.type(), storage).isPresent());
    if (first != null && activation) {
      if (operation.op() instanceof Dequantize) return List.of(first);
      if (operation.op() instanceof ShapeOf shape)
        return b.emitAll(new ShapeOf(first, shape.indexType()));
      if (operation.op() instanceof Quantize quantize
          && Dataflow.isReal(quantize.input())
          && quantize.quantization().axis() < 0
          && quantize.storage().bytes() <= 2) {
        return List.of(convert(quantize.input(), Affine.of(operation.result().type()), b));
      }
    }
    Op op =
        OpSchema.map(
            operation.op(),
            operand -> convert(operand, null, b),
            region ->
                Regions.block(
                    b,
                    region.parameterTypes(),
                    (inner, parameters) -> inline(region, inner, parameters, _ -> null)));

    Choice choice = choices.apply(operation);
    if (choice.precision() == Precision.FLOAT || choice.precision().isInteger())
      return b.emitAll(op);
    return storedWeights.emit(
        op, choice, inputs(operation), b, added -> addNoise(operation, added));
  }

  private List<Value> inIntegers(Operation operation, Form form, Builder b) {
    DType storage = form.storage();
    Op op = operation.op();
    if (op instanceof ReadVariable(var name, var type))
      return b.emitAll(
          new ReadVariable(name, IntegerOps.type(solver.grid(name, storage), type.shape())));
    if (op instanceof WriteVariable(var value, var name))
      return b.emitAll(new WriteVariable(convert(value, solver.grid(name, storage), b), name));
    // Integers have no NaN, so a guard against one, as after a masked softmax, has nothing to do.
    if (op instanceof Select(var condition, _, var x)
        && condition.producer() instanceof Compare(var kind, var lhs, var rhs)
        && kind == Compare.Kind.NOT_EQUAL
        && lhs == x
        && rhs == x
        && x.shape().equals(operation.result().shape())
        && copies.getOrDefault(x, x).type().isQuantized())
      return List.of(convert(x, solver.grid(operation.result(), storage), b));
    Emulation emulation = form.emulation();
    if (form.kernel().scales() == Scales.FREE) {
      if (emulation == null) return List.of(rescaling(operation, form, b));
      Affine wanted = solver.grid(operation.result(), storage);
      addRoundingNoise(operation, operation.result(), wanted);
      // A table takes bytes as they are, whatever the width of its result.
      UnaryOperator<Value> argument =
          x ->
              copies.getOrDefault(x, x).dtype() == DType.I8 && Dataflow.isReal(x)
                  ? operand(operation, x, DType.I8, wanted, b)
                  : operand(operation, x, storage, wanted, b);
      return emulation.emit(withCopiedIndices(op), argument, wanted, b);
    }
    Affine grid =
        form.kernel().scales() == Scales.SAME
            ? operation.results().size() == 1
                ? solver.grid(operation.result(), storage)
                : solver.shared(operation.results().getFirst(), storage)
            : solver.shared(
                operation.operands().stream()
                    .filter(operand -> !operand.isConstant())
                    .findFirst()
                    .orElseThrow(),
                storage);
    if (emulation != null)
      return emulation.emit(withCopiedIndices(op), x -> convert(x, grid, b), grid, b);
    Op same = OpSchema.map(op, operand -> convert(operand, grid, b), region -> region);
    return b.emitAll(IntegerOps.wrap(same, form, grid));
  }

  private Value rescaling(Operation operation, Form form, Builder b) {
    DType storage = form.storage();
    Value result = form.results(operation).getFirst();
    Affine fixed = form.kernel().fixed();
    RefinedRoot root =
        storage == DType.I16 ? RefinedRoot.of(operation, evidence).orElse(null) : null;
    if (root != null && copies.getOrDefault(root.deviations(), result).dtype() == DType.I16) {
      Affine grid = solver.grid(result, storage);
      Value variance = operand(operation, operation.operands().getFirst(), storage, grid, b);
      addRoundingNoise(operation, result, grid);
      return root.emit(operand(operation, root.deviations(), storage, grid, b), variance, grid, b);
    }
    Smoothing after = gains.after(operation).orElse(null);
    Affine wanted =
        fixed != null ? fixed : after != null ? after.grid(storage) : solver.grid(result, storage);
    Op op;
    if (operation.op() instanceof Weighted layer) {
      Smoothing before = gains.before(operation).orElse(null);
      Value input =
          before == null
              ? operand(operation, layer.input(), storage, wanted, b)
              : before.narrow(operand(operation, layer.input(), DType.I16, wanted, b), b);
      IntegerLayer integer =
          layers.computeIfAbsent(
              operation,
              _ ->
                  IntegerLayer.of(
                      layer,
                      Affine.of(input.type()),
                      wanted,
                      choices.apply(operation).perTensor(),
                      gains.of(operation),
                      inputs(operation)));
      addNoise(operation, integer.noise());
      op =
          OpSchema.map(
              layer.with(integer.filter(), integer.bias()),
              each -> each == layer.input() ? input : copies.getOrDefault(each, each),
              region -> region);
    } else {
      op =
          OpSchema.map(
              operation.op(),
              each ->
                  IntegerOps.takesIntegers(operation.op(), each)
                      ? operand(operation, each, storage, wanted, b)
                      : convert(each, null, b),
              region -> region);
    }
    Affine grid =
        new Affine(
            storage,
            (float) Math.max(wanted.scale(), IntegerOps.unit(op) / form.kernel().mostMultiplier()),
            wanted.zero());
    Value computed = b.emitAll(IntegerOps.wrap(op, form, grid)).getFirst();
    if (after == null) {
      addRoundingNoise(operation, result, grid);
      return computed;
    }
    evidence
        .seen(result)
        .filter(seen -> seen.rms() > 0)
        .ifPresent(seen -> addNoise(operation, after.roundingError() / seen.rms()));
    return after.widen(computed, solver.grid(result, DType.I16), b);
  }

  /** The op with its real operands still those of the original. */
  private Op withCopiedIndices(Op op) {
    return OpSchema.map(
        op, x -> Dataflow.isReal(x) ? x : copies.getOrDefault(x, x), region -> region);
  }

  /** An operand of a kernel that takes any scale. */
  private Value operand(Operation user, Value original, DType storage, Affine result, Builder b) {
    Value copy = copies.getOrDefault(original, original);
    if (copy.type().isQuantized())
      return convert(
          original,
          Evidence.inStorage(copy.type(), storage).orElseGet(() -> solver.grid(original, storage)),
          b);
    if (!original.isConstant()) return convert(original, solver.grid(original, storage), b);
    Affine grid = Range.of(original.tensor(), storage);
    boolean adds =
        user.op() instanceof Binary binary
            && (binary.kind() == Binary.Kind.ADD || binary.kind() == Binary.Kind.SUB);
    return convert(
        original,
        adds
            ? new Affine(
                storage, Math.max(grid.scale(), result.scale() * LEAST_ADDEND_SCALE), grid.zero())
            : grid,
        b);
  }

  /**
   * Weights that several layers share are rounded for none of them, so that they are stored once.
   */
  private Rounding.@Nullable Inputs inputs(Operation operation) {
    if (!(operation.op() instanceof Weighted layer
            && layer.filter().isConstant()
            && layer.bias().isConstant())
        || sharers.getOrDefault(layer.filter().tensor(), 0) > 1) return null;
    return Patches.of(layer)
        .flatMap(
            patches ->
                evidence
                    .moments(operation, patches)
                    .map(
                        moments ->
                            new Rounding.Inputs(patches, moments, gains.of(operation).input())))
        .orElse(null);
  }

  private void addNoise(Operation operation, double added) {
    noise.merge(operation, added, Math::hypot);
  }

  private void addRoundingNoise(Operation operation, Value result, Affine grid) {
    evidence.seen(result).ifPresent(seen -> addNoise(operation, Range.noise(seen, grid)));
  }
}
