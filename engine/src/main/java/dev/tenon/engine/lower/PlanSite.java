package dev.tenon.engine.lower;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Integers;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.formula.ByteTables;
import dev.tenon.engine.formula.Term;
import dev.tenon.engine.formula.Terms;
import dev.tenon.engine.memory.Buffer;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.PlanBuilder;
import dev.tenon.engine.plan.StepInfo;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;

/**
 * An operation that is being planned, with the elementwise ones that follow it. It gathers the
 * formula of their epilogue. A quantized result is worked out in floats, counted in steps of its
 * scale from its zero point, and rounded wherever the model rounds.
 */
final class PlanSite {
  final Planner planner;
  final PlanBuilder builder;
  final ValueStorage storage;
  final Outputs outputs;
  final Copies copies;
  final Terms terms = new Terms();

  private final List<Operation> group;
  private final List<View> leaves = new ArrayList<>();
  private final Map<Value, Term> reals = new HashMap<>();
  private final Map<Value, Term> steps = new HashMap<>();
  private final ByteTables tables = new ByteTables(terms);
  private int wholeRows = -1;

  PlanSite(Planner planner, Outputs outputs, List<Operation> group) {
    this.planner = planner;
    this.builder = planner.builder;
    this.storage = planner.storage;
    this.outputs = outputs;
    this.group = group;
    copies = new Copies(builder, operation().location());
  }

  Operation operation() {
    return group.getFirst();
  }

  /** The only result of the group that is stored. */
  Value result() {
    return group.getLast().result();
  }

  long[] sizes() {
    return result().shape().sizes();
  }

  /** The result's extents, which unlike its {@link #sizes} may be open. */
  List<Size> extents() {
    return extents(result());
  }

  List<Size> extents(Value value) {
    return builder.sizes().of(value.shape());
  }

  /** The elements of a value that {@link ValueStorage#followsFromSizes follows from sizes}. */
  List<Size> contents(Value value) {
    return value.contents().stream().map(builder.sizes()::of).toList();
  }

  /** A size as a number in the formula. */
  Term number(Size size) {
    if (!size.isOpen()) return terms.constant((double) size.get());
    View view = View.allocate(Encoding.F32);
    java(
        "sizes",
        List.of(view.buffer()),
        () -> view.buffer().memory().set(ValueLayout.JAVA_FLOAT_UNALIGNED, 0, (float) size.get()));
    return leaf(view);
  }

  View view(Value value) {
    return storage.view(value);
  }

  /** For an op that only makes another view. */
  boolean is(View view) {
    storage.bind(result(), view);
    return true;
  }

  /** The stored numbers of a view that broadcasts to the result, less the one that stands for 0. */
  Term leaf(View view) {
    return addLeaf(copies.loadable(view).broadcastTo(extents()));
  }

  /** The same for a view with one more axis, which the formula must combine. */
  Term rows(View view) {
    wholeRows = leaves.size();
    return addLeaf(copies.loadable(view));
  }

  private Term addLeaf(View view) {
    leaves.add(view);
    return terms.leaf(leaves.size() - 1).plus(-view.encoding().zero());
  }

  /** The numbers that a value stands for, or the bits of an i32. */
  Term real(Value value) {
    Term known = reals.get(value);
    if (known == null) {
      known =
          ElementwiseFormulas.isNumber(value)
              ? ElementwiseFormulas.number(terms, value)
              : steps(value).times(unit(value));
      reals.put(value, known);
    }
    return known;
  }

  /** The same in steps of a quantized value's scale. */
  private Term steps(Value value) {
    return steps.computeIfAbsent(
        value,
        _ ->
            ElementwiseFormulas.isNumber(value)
                ? terms.constant(
                    (double) (value.tensor().getLong(0) - Affine.of(value.type()).zero()))
                : held(value, leaf(view(value)), 0));
  }

  /** What one step of a value stands for. */
  static double unit(Value value) {
    return value.type().isQuantized() ? Affine.of(value.type()).scale() : 1;
  }

  /** The unit that {@link #finish} counts the operation's result in. */
  double unit() {
    return unit(operation().result());
  }

  /** Adds the step for a group that is all elementwise. */
  void map() {
    map(elementwise(operation()));
  }

  /** Adds the step for a result that needs no kernel but its formula. */
  boolean map(Term result) {
    BoundEpilogue sink = finish(result, extents());
    return add(sink.formula().readsWholeRows() ? "rows" : "map", 0, copies.tasks(sink));
  }

  /**
   * Appends the rest of the group to the operation's result, and finds a place for the outcome.
   *
   * @param sizes the result's shape as the kernel sees it
   */
  BoundEpilogue finish(Term result, long... sizes) {
    return finish(result, Size.listOf(sizes));
  }

  BoundEpilogue finish(Term result, List<Size> sizes) {
    View output = outputs.of(result());
    if (output.reshape(sizes) == null) output = View.allocate(output.encoding(), extents());
    storage.bind(result(), output);
    return finishInto(output, result, sizes);
  }

  /** The same into a given place, which the caller binds. */
  BoundEpilogue finishInto(View output, Term result, List<Size> sizes) {
    Term last = bounded(operation(), ByteRounding.withoutHalves(operation().op(), result));
    for (int i = 1; i < group.size(); i++) {
      Value before = group.get(i - 1).result();
      if (before.type().isQuantized()) {
        steps.put(before, held(before, last.apply(Lanewise.ROUND), 0));
      } else {
        reals.put(before, last);
      }
      last = bounded(group.get(i), elementwise(group.get(i)));
    }
    // Storing an integer rounds, but adding a zero point first would round once more.
    if (result().type().isQuantized()
        && (!output.encoding().element().isInteger() || output.encoding().zero() != 0))
      last = last.apply(Lanewise.ROUND);
    List<View> views = new ArrayList<>(leaves);
    views.add(output);
    for (int i = 0; i < views.size(); i++) {
      if (i == wholeRows) continue;
      View view = copies.reshaped(views.get(i), sizes);
      views.set(
          i, wholeRows < 0 ? view : view.insert(view.rank(), leaves.get(wholeRows).extent(-1), 0));
    }
    Term stored = held(result(), last.plus(output.encoding().zero()), output.encoding().zero());
    return new BoundEpilogue(
        terms.finish(builder.machine().looksUp() ? tables.apply(stored) : stored), views);
  }

  /** Notes that a term holds a value's steps, plus a shift. */
  private Term held(Value value, Term term, int shift) {
    return ElementwiseFormulas.isQuantizedByte(value)
        ? tables.isByte(term, (int) value.dtype().min() - Affine.of(value.type()).zero() + shift)
        : term;
  }

  private Term elementwise(Operation operation) {
    Supplier<Term> real =
        () ->
            Objects.requireNonNull(ElementwiseFormulas.of(operation.op(), this::real))
                .times(1 / unit(operation.result()));
    return switch (operation.op()) {
      case Quantized q -> ByteRounding.elementwise(q, this::steps, real);
      case Integers.Requantize op -> ByteRounding.requantized(op, this::steps, real);
      default -> real.get();
    };
  }

  private static Term bounded(Operation operation, Term steps) {
    if (!operation.result().type().isQuantized()) return steps;
    Affine grid = Affine.of(operation.result().type());
    return operation.op() instanceof Quantized q
        ? steps.saturate(q.min() - grid.zero(), q.max() - grid.zero())
        : steps.saturate(
            (double) grid.storage().min() - grid.zero(),
            (double) grid.storage().max() - grid.zero());
  }

  private Size bytes(Value value) {
    return Size.product(extents(value)).times(value.dtype().bytes());
  }

  StepInfo info(String kernel, long operations) {
    return info(kernel, Size.of(operations));
  }

  private StepInfo info(String kernel, Size operations) {
    Size bytes = bytes(result());
    List<String> ops = new ArrayList<>();
    for (Operation each : group) {
      ops.add(each.op().unwrapped().mnemonic());
      for (Value input : each.operands()) {
        if (input.operation() == null || !group.contains(input.operation()))
          bytes = bytes.plus(bytes(input));
      }
    }
    return new StepInfo(kernel, String.join(" ", ops), operation().location(), operations, bytes);
  }

  boolean add(String kernel, long operations, List<List<KernelCall>> tasks) {
    return add(kernel, Size.of(operations), tasks);
  }

  boolean add(String kernel, Size operations, List<List<KernelCall>> tasks) {
    builder.kernels(info(kernel, operations), tasks);
    return true;
  }

  /** Adds a step in Java, whose refusals name the operation's place. */
  void java(String kernel, List<Buffer> uses, Runnable action) {
    StepInfo info = new StepInfo(kernel, operation().op().mnemonic(), operation().location(), 0, 0);
    builder.java(
        info,
        uses,
        () -> {
          try {
            action.run();
          } catch (Refusal refusal) {
            throw refusal.at(info.location());
          }
        });
  }
}
