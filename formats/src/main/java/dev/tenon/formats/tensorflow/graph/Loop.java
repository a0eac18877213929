package dev.tenon.formats.tensorflow.graph;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow;
import dev.tenon.core.nn.ControlFlow.While;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tensorflow.graph.TfValue.Failed;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Lowers a loop. Its body is lowered on the hope that no value changes, and again with weaker
 * assumptions until they hold. So an axis or a shape that is only passed along stays a constant,
 * and a list that the body fills gets its storage before the loop.
 */
public final class Loop {
  private final Importer importer;
  private final Builder outer;
  private final List<Carried> carried;

  private Loop(TfNode node, Builder outer) {
    this.importer = node.importer();
    this.outer = outer;
    this.carried = node.values().stream().map(Carried::new).toList();
  }

  public static List<TfValue> lower(TfNode node, String condition, String body, Builder b) {
    Loop loop = new Loop(node, b);
    Block repeated = loop.settle(body);
    Builder inner = b.region();
    List<TfValue> answers = loop.importer.call(condition, loop.parameters(inner), inner);
    Check.that(answers.size() == 1, "a loop's condition has %d results", answers.size());
    Block test =
        inner.finish(List.of(truth(loop.importer.tensor(answers.getFirst(), inner), inner)));
    List<Value> initial =
        MergedValues.flatten(
            loop.carried.stream().filter(Carried::changes).map(each -> each.entry).toList());
    Iterator<Value> results = b.emitAll(new While(initial, test, repeated)).iterator();
    return loop.carried.stream()
        .map(each -> each.changes() ? MergedValues.refill(each.entry, results) : each.entry)
        .toList();
  }

  /**
   * TensorFlow takes a scalar as true unless it is zero or empty, and others if they have elements.
   */
  public static Value truth(Value x, Builder b) {
    Value scalar = x.rank() == 0 ? x : b.extent(x, Axes.range(0, x.rank()));
    return scalar.dtype() == DType.BOOL
        ? scalar
        : b.compare(Compare.Kind.NOT_EQUAL, scalar, b.zeros(scalar.dtype(), Shape.SCALAR));
  }

  private List<TfValue> parameters(Builder inner) {
    return carried.stream()
        .map(
            each -> each.types == null ? each.entry : each.entry.with(inner.parameters(each.types)))
        .toList();
  }

  private Block settle(String body) {
    while (true) {
      Builder inner = outer.region();
      Importer.Outcome outcome = importer.attempt(body, parameters(inner), inner);
      Check.that(
          outcome.values().size() == carried.size(),
          "a loop takes %d values and gives %d",
          carried.size(),
          outcome.values().size());
      boolean weakened = false;
      for (int i = 0; i < carried.size(); i++)
        weakened |= carried.get(i).admit(outcome.values().get(i), inner);
      if (weakened) continue;
      List<Carried> failing =
          carried.stream().filter(each -> each.changes() && each.next instanceof Failed).toList();
      if (failing.isEmpty() && outcome.lostEffects().isEmpty()) {
        return inner.finish(
            MergedValues.flatten(
                carried.stream().filter(Carried::changes).map(each -> each.next).toList()));
      }
      // The body may be invalid only for something that starts empty, and that it would fill.
      for (Carried each : carried) weakened |= each.openEmptyAxes();
      if (weakened) continue;
      outcome.complete();
      failing.forEach(Carried::fail);
    }
  }

  /** What is assumed of one loop variable. */
  private final class Carried {
    private final TfValue initial;

    /** The initial value, in the form that every iteration has. */
    private TfValue entry;

    /** The types of its parts, or null while it is hoped not to change. */
    private @Nullable List<TensorType> types;

    /** What the latest attempt at the body gave, in the same form. */
    private TfValue next;

    Carried(TfValue initial) {
      this.initial = initial;
      this.entry = initial;
      this.next = initial;
    }

    boolean changes() {
      return types != null;
    }

    /** Takes in the body's result, and tells whether the assumptions had to be weakened for it. */
    boolean admit(TfValue result, Builder inner) {
      if (entry instanceof Failed || (types == null && result.equals(entry))) return false;
      List<TensorType> before = types;
      List<TensorType> known = before == null ? MergedValues.types(entry) : before;
      types = known;
      next = result;
      if (result instanceof Failed) return before == null;
      try {
        TfValue wider = MergedValues.widen(entry, result, importer, outer);
        if (!MergedValues.sameForm(wider, entry)) {
          // Widening the initial value anew keeps a list's unwritten elements known as such.
          entry = MergedValues.widen(initial, wider, importer, outer);
          types = MergedValues.types(entry);
          return true;
        }
        next = MergedValues.widen(result, entry, importer, inner);
        types = ControlFlow.join(known, MergedValues.types(next));
      } catch (Refusal refusal) {
        next = Failed.of(refusal.at(outer.location()));
      }
      return !types.equals(before);
    }

    boolean openEmptyAxes() {
      List<TensorType> before = types;
      if (before == null) return false;
      types =
          before.stream()
              .map(
                  type ->
                      type.with(
                          new Shape(
                              type.shape().dims().stream()
                                  .map(dim -> dim.is(0) ? Dim.UNKNOWN : dim)
                                  .toList())))
              .toList();
      return !types.equals(before);
    }

    void fail() {
      entry = next;
      types = null;
    }
  }
}
