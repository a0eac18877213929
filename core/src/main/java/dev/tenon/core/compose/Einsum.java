package dev.tenon.core.compose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Shapes.Range;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.Dim;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

/** Writes an einsum of one or two operands as transposes, sums and one matrix product. */
public final class Einsum {
  /**
   * The axes under an ellipsis get labels from here on, counted from the last as they broadcast.
   */
  private static final int FIRST_ELLIPSIS_LABEL = 0x100;

  private final Builder b;

  /** A tensor with a label on each axis. */
  private record Term(Value value, List<Integer> labels) {
    List<Integer> axes(List<Integer> of) {
      return of.stream().map(labels::indexOf).toList();
    }
  }

  private Einsum(Builder b) {
    this.b = b;
  }

  /** The equation is explicit, as in {@code "...ij,jk->...ik"}. */
  public static Value build(Builder b, String equation, List<Value> operands) {
    String[] sides = equation.replace(" ", "").replace("...", ".").split("->", -1);
    String[] inputs = sides[0].split(",", -1);
    Check.that(
        sides.length == 2 && inputs.length == operands.size() && inputs.length <= 2,
        "the equation '%s' does not suit %d operands",
        equation,
        operands.size());
    List<List<Integer>> labels = new ArrayList<>();
    int widest = 0;
    for (int i = 0; i < inputs.length; i++) {
      int hidden = Math.max(0, operands.get(i).rank() - inputs[i].replace(".", "").length());
      labels.add(labels(inputs[i], hidden));
      widest = Math.max(widest, hidden);
    }
    return build(b, operands, labels, labels(sides[1], widest));
  }

  /** The same, with a list of labels for each operand and one for the result. */
  public static Value build(
      Builder b, List<Value> operands, List<List<Integer>> labels, List<Integer> output) {
    Check.that(
        Set.copyOf(output).size() == output.size()
            && output.stream()
                .allMatch(label -> labels.stream().anyMatch(each -> each.contains(label))),
        "the result of an einsum repeats a label, or has a new one");
    Einsum einsum = new Einsum(b);
    List<Term> terms = new ArrayList<>();
    for (int i = 0; i < operands.size(); i++) Check.rank(operands.get(i), labels.get(i).size());
    for (int i = 0; i < operands.size(); i++) {
      List<Integer> needed =
          operands.size() == 1 ? output : Lists.concat(output, shared(operands, labels));
      terms.add(einsum.keep(einsum.diagonal(new Term(operands.get(i), labels.get(i))), needed));
    }
    return einsum.arrange(
        terms.size() == 1 ? terms.getFirst() : einsum.contract(terms.get(0), terms.get(1), output),
        output);
  }

  /**
   * The labels that two operands have in common. One that broadcasts from an extent of 1 is left
   * out, since each operand can be summed over it alone.
   */
  private static List<Integer> shared(List<Value> operands, List<List<Integer>> labels) {
    List<Integer> shared = new ArrayList<>();
    for (int label : within(labels.get(0), labels.get(1))) {
      Dim left = operands.get(0).dim(labels.get(0).indexOf(label));
      Dim right = operands.get(1).dim(labels.get(1).indexOf(label));
      if (left.mayEqual(right) || !(left.is(1) || right.is(1))) shared.add(label);
    }
    return shared;
  }

  private static List<Integer> labels(String text, int hidden) {
    return text.chars()
        .flatMap(
            c ->
                c == '.'
                    ? IntStream.range(0, hidden).map(i -> FIRST_ELLIPSIS_LABEL + hidden - i)
                    : IntStream.of(c))
        .boxed()
        .toList();
  }

  /** Removes repeated labels: of n by n elements, every (n + 1)th is on the diagonal. */
  private Term diagonal(Term term) {
    for (int first = 0; first < term.labels.size(); first++) {
      int second = term.labels.lastIndexOf(term.labels.get(first));
      if (second == first) continue;
      List<Integer> rest = Axes.others(List.of(first, second), term.labels.size());
      Value n = b.extent(term.value, List.of(first));
      Value flat =
          b.reshape(
              b.transpose(term.value, Lists.concat(rest, List.of(first, second))),
              b.vector(b.extents(term.value, rest), b.mul(n, n)));
      Value positions = b.mul(b.emit(new Range(b.index(0), n, b.index(1))), b.add(n, 1));
      List<Integer> labels =
          Lists.concat(rest, List.of(first)).stream().map(term.labels::get).toList();
      return diagonal(new Term(b.emit(new Gather(flat, positions, rest.size(), 0)), labels));
    }
    return term;
  }

  /** Sums over the labels that are needed nowhere else. */
  private Term keep(Term term, List<Integer> needed) {
    List<Integer> summed = term.axes(without(term.labels, needed));
    return summed.isEmpty()
        ? term
        : new Term(
            b.reduce(Reduce.Kind.SUM, term.value, summed, false), within(term.labels, needed));
  }

  private Term contract(Term lhs, Term rhs, List<Integer> output) {
    List<Integer> batch = within(within(output, lhs.labels), rhs.labels);
    List<Integer> rows = without(within(output, lhs.labels), batch);
    List<Integer> columns = without(within(output, rhs.labels), batch);
    // With the operands in the result's order, the product needs no transpose.
    if (!rows.isEmpty()
        && !columns.isEmpty()
        && output.indexOf(columns.getFirst()) < output.indexOf(rows.getFirst())) {
      return contract(rhs, lhs, output);
    }
    List<Integer> summed = without(lhs.labels, output);
    // Without a batch the product broadcasts over the leading rows, which so need no reshape.
    List<Integer> lead =
        batch.isEmpty() && rows.size() > 1 ? rows.subList(0, rows.size() - 1) : batch;
    Value product =
        b.emit(
            new MatMul(
                matrices(lhs, lead, without(rows, lead), summed),
                matrices(rhs, batch, summed, columns),
                false,
                false));
    if (rows.size() + batch.size() != lead.size() + 1 || columns.size() != 1) {
      Value batchSizes = b.extents(product, Axes.range(0, batch.size()));
      product =
          b.reshape(
              product,
              b.vector(
                  batchSizes,
                  b.extents(lhs.value, lhs.axes(rows)),
                  b.extents(rhs.value, rhs.axes(columns))));
    }
    return new Term(product, Lists.concat(batch, Lists.concat(rows, columns)));
  }

  private Value matrices(Term term, List<Integer> lead, List<Integer> rows, List<Integer> columns) {
    Value arranged = arrange(term, Lists.concat(lead, Lists.concat(rows, columns)));
    if (rows.size() == 1 && columns.size() == 1) return arranged;
    Value x = term.value;
    return b.reshape(
        arranged,
        b.vector(
            b.extents(x, term.axes(lead)),
            b.extent(x, term.axes(rows)),
            b.extent(x, term.axes(columns))));
  }

  private Value arrange(Term term, List<Integer> order) {
    return b.transpose(term.value, term.axes(order));
  }

  private static List<Integer> within(List<Integer> labels, List<Integer> set) {
    return labels.stream().filter(set::contains).toList();
  }

  private static List<Integer> without(List<Integer> labels, List<Integer> set) {
    return labels.stream().filter(label -> !set.contains(label)).toList();
  }
}
