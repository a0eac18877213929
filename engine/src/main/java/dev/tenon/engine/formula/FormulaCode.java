package dev.tenon.engine.formula;

import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.formula.Formula.Node;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Emits a formula for some vectors, in whatever registers are free. Three more than one for each
 * vector are enough, since values that do not fit wait in the frame.
 */
public final class FormulaCode {
  /** Where the values that a formula starts from are. */
  public interface Sources {
    /**
     * The tensor's elements: in memory if they can be used as they are, or else in a new register.
     */
    Operand leaf(int tensor, Supplier<Register> newRegister);

    Operand perRow(int node);
  }

  /**
   * One vector to compute.
   *
   * @param total holds the kernel's total, if it has one, and becomes free
   * @param use takes the result, and may overwrite it
   */
  public record Job(Sources sources, @Nullable Register total, Consumer<Register> use) {}

  /**
   * A formula is mostly one chain of dependent instructions, and a core looks only about a hundred
   * ahead. So all the vectors take turns, this many instructions at a time.
   */
  private static final int TURN = 7;

  private final Emitter e;
  private final List<Node> nodes;
  private final Sources sources;
  private final Deque<Register> free;
  private final int[] uses;
  private final Map<Integer, Operand> places = new TreeMap<>();

  private final Deque<Operand.Slot> freeSlots;
  private final Map<Integer, Operand.Slot> slots = new HashMap<>();

  /** Where a value that is in a register can be found too. */
  private final Map<Integer, Operand> copies = new HashMap<>();

  /** The inputs of the instruction at hand, which must stay where they are. */
  private List<Integer> pinned = List.of();

  private FormulaCode(
      Emitter e,
      Formula formula,
      Sources sources,
      Deque<Register> free,
      Deque<Operand.Slot> freeSlots) {
    this.freeSlots = freeSlots;
    this.e = e;
    this.nodes = formula.nodes();
    this.sources = sources;
    this.free = free;
    uses = new int[nodes.size()];
  }

  /** Computes a node for each job, and hands over the results in order. */
  public static void emit(
      Emitter e, Formula formula, int node, List<Job> jobs, Deque<Register> free) {
    Deque<Operand.Slot> freeSlots = new ArrayDeque<>();
    List<FormulaCode> codes = new ArrayList<>();
    List<Integer> order = new ArrayList<>();
    int totalNode = formula.nodes().indexOf(new Formula.Total());
    for (Job job : jobs) {
      FormulaCode code = new FormulaCode(e, formula, job.sources, free, freeSlots);
      order.clear();
      code.count(node, order);
      if (job.total != null && totalNode >= 0 && code.uses[totalNode] > 0)
        code.places.put(totalNode, job.total);
      else if (job.total != null) free.push(job.total);
      codes.add(code);
    }
    int turns = jobs.size() > 1 ? Math.max(1, order.size() / TURN) : 1;
    for (int turn = 0; turn < turns; turn++) {
      List<Integer> part =
          order.subList(order.size() * turn / turns, order.size() * (turn + 1) / turns);
      for (int i = 0; i < jobs.size(); i++) {
        part.forEach(codes.get(i)::compute);
        if (turn < turns - 1) codes.get(i).keepOnly(part.getLast());
        else codes.get(i).deliver(node, jobs.get(i).use);
      }
    }
  }

  /**
   * Counts the uses of each node, and lists those that take an instruction in the order that they
   * run.
   */
  private void count(int node, List<Integer> order) {
    if (uses[node]++ > 0 || nodes.get(node) instanceof Formula.PerRow) return;
    for (int input : nodes.get(node).inputs()) count(input, order);
    if (!nodes.get(node).inputs().isEmpty()) order.add(node);
  }

  private void keepOnly(int kept) {
    for (int node : List.copyOf(places.keySet())) {
      if (node != kept && inRegister(node)) free.push(evict(node));
    }
  }

  private void deliver(int node, Consumer<Register> use) {
    compute(node);
    use.accept(register(node));
    release(List.of(node));
  }

  private void compute(int node) {
    if (places.containsKey(node)) return;
    Node what = nodes.get(node);
    if (!(what instanceof Formula.PerRow)) what.inputs().forEach(this::compute);
    pinned = what.inputs();
    Operand place =
        switch (what) {
          case Formula.Constant(int bits) -> new Operand.Constant(List.of(bits));
          case Formula.Leaf(int tensor) -> sources.leaf(tensor, this::take);
          case Formula.PerRow _ -> sources.perRow(node);
          case Formula.Apply(Lanewise op, List<Integer> inputs) -> apply(op, inputs);
          case Formula.MultiplyAdd(List<Integer> inputs) -> multiplyAdd(inputs);
          case Formula.LookUp(List<Integer> inputs, List<Integer> table) ->
              lookUp(inputs.getFirst(), table);
          case Formula.Total _ -> throw new IllegalStateException("this kernel has no total");
        };
    places.put(node, place);
    pinned = List.of();
  }

  private Register apply(Lanewise op, List<Integer> inputs) {
    List<Integer> ordered =
        op.commutes() && !inRegister(inputs.getFirst()) ? inputs.reversed() : inputs;
    Register a = register(ordered.getFirst());
    Operand b = place(ordered.getLast());
    release(inputs);
    pinned = List.of();
    Register to = take();
    e.apply(op, to, a, b);
    return to;
  }

  /**
   * The instruction overwrites a factor or the addend, so it takes one that is not needed again.
   */
  private Register multiplyAdd(List<Integer> inputs) {
    int addend = inputs.get(2);
    boolean swap =
        !isSpent(inputs.get(0)) && (isSpent(inputs.get(1)) || !inRegister(inputs.get(0)));
    int first = inputs.get(swap ? 1 : 0);
    int second = inputs.get(swap ? 0 : 1);
    Register to;
    if (isSpent(first) && inRegister(second)) {
      to = claim(first);
      e.scaleAndAdd(to, register(second), place(addend));
    } else {
      to = isSpent(addend) ? claim(addend) : copy(addend);
      // The addend may now leave its register, which three registers would not do without.
      pinned = List.of(first, second);
      Register a = register(first);
      e.addProduct(to, a, place(second));
    }
    release(inputs);
    return to;
  }

  private Register lookUp(int index, List<Integer> table) {
    Register to = isSpent(index) ? claim(index) : copy(index);
    Register spare = take();
    e.lookUp(to, table, spare);
    free.push(spare);
    release(List.of(index));
    return to;
  }

  private boolean isSpent(int node) {
    return uses[node] == 1 && inRegister(node);
  }

  private boolean inRegister(int node) {
    return place(node) instanceof Register;
  }

  private Operand place(int node) {
    return Objects.requireNonNull(places.get(node));
  }

  private Register claim(int node) {
    return (Register) Objects.requireNonNull(places.remove(node));
  }

  private Register copy(int node) {
    Operand from = place(node);
    pinned = pinned.subList(0, Math.min(2, pinned.size()));
    Register to = take();
    e.move(to, from);
    return to;
  }

  private Register register(int node) {
    if (place(node) instanceof Register register) return register;
    Register register = take();
    e.move(register, place(node));
    copies.put(node, place(node));
    places.put(node, register);
    return register;
  }

  private void release(List<Integer> inputs) {
    for (int input : inputs) {
      if (--uses[input] > 0) continue;
      if (places.remove(input) instanceof Register register) free.push(register);
      Operand.Slot slot = slots.remove(input);
      if (slot != null) freeSlots.push(slot);
    }
  }

  /** A free register, or else that of the oldest value. */
  private Register take() {
    if (!free.isEmpty()) return free.pop();
    int oldest =
        places.keySet().stream()
            .filter(node -> inRegister(node) && !pinned.contains(node))
            .findFirst()
            .orElseThrow();
    return evict(oldest);
  }

  private Register evict(int node) {
    Register register = claim(node);
    Operand copy = copies.get(node);
    if (copy == null) {
      Operand.Slot slot = freeSlots.isEmpty() ? e.slot() : freeSlots.pop();
      e.spill(slot, register);
      slots.put(node, slot);
      copy = slot;
    }
    places.put(node, copy);
    return register;
  }
}
