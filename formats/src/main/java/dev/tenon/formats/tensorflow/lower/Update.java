package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.formats.tensorflow.graph.TfNode;
import dev.tenon.formats.tensorflow.graph.TfValue;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/**
 * One step of an optimizer, with the op's inputs by name. The first few are variables, and a
 * formula sets their next values. The sparse form of an op has indices after its gradient, and
 * applies the formula to each of those rows in turn.
 */
final class Update {
  final Builder b;
  private final Map<String, Value> values;

  private Update(Builder b, Map<String, Value> values) {
    this.b = b;
    this.values = values;
  }

  /** Both lists are names with spaces between. One of the others is {@code grad}. */
  static TfValue apply(
      TfNode node, Builder b, String variables, String others, Consumer<Update> formula) {
    List<String> state = List.of(variables.split(" ", -1));
    List<String> names = new ArrayList<>(Lists.concat(state, List.of(others.split(" ", -1))));
    if (node.has("Tindices")) names.add(names.indexOf("grad") + 1, "indices");
    Map<String, Value> inputs = new HashMap<>();
    for (String name : names) inputs.put(name, node.input(inputs.size()));
    Update whole = new Update(b, inputs);
    List<Value> next =
        node.has("Tindices") ? whole.byRows(state, formula) : whole.after(formula, state);
    for (int i = 0; i < next.size(); i++)
      node.importer().variables().write(node.variable(i), next.get(i), b);
    return node.value(0);
  }

  private List<Value> after(Consumer<Update> formula, List<String> state) {
    formula.accept(this);
    return state.stream().map(this::get).toList();
  }

  /** A row that is named twice is updated twice, so the rows cannot be taken all at once. */
  private List<Value> byRows(List<String> state, Consumer<Update> formula) {
    Value indices = b.checked(Positions.narrowed(b, get("indices")), b.extent(get("var"), 0));
    return Regions.repeat(
        b,
        b.extent(indices, 0),
        state.stream().map(this::get).toList(),
        (on, i, tables) -> {
          Value row = on.gather(indices, i, 0);
          Update one = new Update(on, new HashMap<>(values));
          one.set("grad", on.gather(get("grad"), i, 0));
          for (int at = 0; at < tables.size(); at++)
            one.set(state.get(at), on.gather(tables.get(at), row, 0));
          List<Value> rows = one.after(formula, state);
          Value corner = on.perAxis(get("var").rank(), 0, row, 0);
          return IntStream.range(0, rows.size())
              .mapToObj(
                  at ->
                      on.emit(
                          new UpdateSlice(tables.get(at), on.expandDims(rows.get(at), 0), corner)))
              .toList();
        });
  }

  Value get(String name) {
    return Objects.requireNonNull(values.get(name), name);
  }

  /** Gives the new value. */
  Value set(String name, Value value) {
    values.put(name, value);
    return value;
  }

  Value squaredGradient() {
    return b.mul(get("grad"), get("grad"));
  }

  Value oneMinus(String name) {
    return b.sub(b.like(get(name), 1), get(name));
  }

  /** Moves an exponential average toward a sample, and gives the new average. */
  Value average(String name, Value sample, String decay) {
    return set(name, b.add(get(name), b.mul(b.sub(sample, get(name)), oneMinus(decay))));
  }

  /** Subtracts a step, times a rate, from the weights. */
  void descend(Value step, Value rate) {
    set("var", b.sub(get("var"), b.mul(step, rate)));
  }
}
