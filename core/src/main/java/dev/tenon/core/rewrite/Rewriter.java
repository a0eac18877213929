package dev.tenon.core.rewrite;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.build.Regions;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiPredicate;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Applies rules until none fires. Each sweep copies the block and offers every op to the rules on
 * the way, so a rule sees operands that are already rewritten, and nothing is ever mutated.
 */
public final class Rewriter {
  /** Real chains of rewrites are far shorter. Reaching this means that rules undo each other. */
  private static final int MOST_SWEEPS = 64;

  /** Rules that multiply a block's size without end would not live to see the last sweep. */
  private static final long MOST_GROWTH = 256;

  private static final long FREE_GROWTH = 200_000;

  /** A rule that fired, or that matched an op of the result and gave a reason to decline. */
  public record Event(String rule, Location location, @Nullable String skipped) {}

  private final List<Rule> rules;
  private final BiPredicate<Op, Location> offered;
  private final Map<Class<?>, List<Rule>> bySubject = new ConcurrentHashMap<>();

  public Rewriter(List<Rule> rules) {
    this(rules, _ -> true);
  }

  /** Leaves alone the ops that are not {@code offered}, as a target does those that are legal. */
  public Rewriter(List<Rule> rules, Predicate<Op> offered) {
    this(rules, (op, _) -> offered.test(op));
  }

  /** The same, where it matters which layer an op belongs to. */
  public Rewriter(List<Rule> rules, BiPredicate<Op, Location> offered) {
    this.rules = List.copyOf(rules);
    this.offered = offered;
  }

  public List<Rule> rules() {
    return rules;
  }

  public Program apply(Program program) {
    return program.mapBodies(body -> apply(body, Trace.NONE));
  }

  public Block apply(Block block, Trace trace) {
    long size = block.size();
    long mostSize = MOST_GROWTH * size + FREE_GROWTH;
    long leastSize = size;
    Set<String> suspects = new TreeSet<>();
    for (int round = 1; ; round++) {
      Sweep sweep = new Sweep(block, trace);
      block = sweep.copy(block, block.parameterTypes());
      long sizeBefore = size;
      size = block.size();
      // Merging and dropping operations can leave a value with one use, which rules wait for.
      boolean settled = sweep.fired.isEmpty() && size >= sizeBefore;
      // A block that still shrinks is not in a cycle, but finishing it would take quadratic time.
      if (settled || (round >= MOST_SWEEPS && size < leastSize)) {
        sweep.skips.forEach(trace::record);
        return block;
      }
      if (round <= MOST_SWEEPS / 2) {
        leastSize = Math.min(leastSize, size);
        suspects.clear();
      }
      suspects.addAll(sweep.fired);
      if (round == MOST_SWEEPS || size > mostSize)
        throw Code.INTERNAL.refuse("the rules %s never settle", suspects);
    }
  }

  /** A branch or loop goes only to the rules that name its class. */
  private List<Rule> rulesFor(Op op) {
    return bySubject.computeIfAbsent(
        op.getClass(),
        type ->
            rules.stream()
                .filter(
                    rule ->
                        op instanceof Op.Control
                            ? rule.subject() == type
                            : rule.subject().isInstance(op))
                .toList());
  }

  private final class Sweep extends Copier {
    private final UseCounts uses;
    private final Trace trace;
    private final Set<String> fired = new TreeSet<>();
    private final List<Event> skips = new ArrayList<>();

    /** The operations that are being copied, innermost first. */
    private final Deque<Operation> open = new ArrayDeque<>();

    Sweep(Block block, Trace trace) {
      this.uses = new UseCounts(block);
      this.trace = trace;
    }

    @Override
    public void bind(List<Value> originals, List<Value> replacements) {
      super.bind(originals, replacements);
      for (int i = 0; i < originals.size(); i++) uses.pass(originals.get(i), replacements.get(i));
    }

    @Override
    public void copy(Operation operation, Builder b) {
      open.push(operation);
      try {
        b.at(operation.location());
        boolean flow = operation.op() instanceof Op.Control && !rulesFor(operation.op()).isEmpty();
        List<Value> replacement = flow ? rewrite(rebound(operation, b), b) : List.of();
        if (replacement.isEmpty()) super.copy(operation, b);
        else bind(operation.results(), replacement);
      } finally {
        open.pop();
      }
    }

    /** The op on the copies of its inputs, with no rule applied inside its regions. */
    private Op rebound(Operation operation, Builder b) {
      Copier plain = new Copier();
      plain.bind(operation.inputs(), operation.inputs().stream().map(this::copyOf).toList());
      return OpSchema.map(
          operation.op(),
          this::copyOf,
          region ->
              Regions.block(
                  b,
                  region.parameterTypes(),
                  (inner, given) -> plain.inline(region, inner, given)));
    }

    @Override
    protected List<Value> emit(Op op, Builder b) {
      List<Value> replacement = rewrite(op, b);
      return replacement.isEmpty() ? b.emitAll(op) : replacement;
    }

    /** What replaces the op's results, or an empty list if it stays. */
    private List<Value> rewrite(Op op, Builder b) {
      List<Rule> candidates = rulesFor(op);
      if (candidates.isEmpty() || trace.isSpent() || !offered.test(op, b.location()))
        return List.of();
      List<TensorType> types =
          op instanceof Op.Control ? open.getFirst().resultTypes() : b.infer(op);
      boolean constant = op.effect() == Effect.NONE && op.regions().isEmpty();
      boolean quantized = false;
      for (Value operand : op.operands()) {
        constant &= operand.isConstant();
        quantized |= operand.type().isQuantized();
      }
      for (TensorType type : types) quantized |= type.isQuantized();
      if (constant) {
        List<Value> folded = b.emitAll(op); // Folding goes before any rule.
        if (folded.stream().allMatch(Value::isConstant)) return folded;
      }
      Location location = b.location();
      for (Rule rule : candidates) {
        if (quantized && !rule.quantized()) continue;
        RewriteSite site = new RewriteSite(b, uses, open.getFirst(), types);
        List<Value> replacement = rule.apply(op, site);
        if (!replacement.isEmpty()) {
          checkTypes(rule, types, replacement);
          fired.add(rule.name());
          trace.record(new Event(rule.name(), b.location(), null));
          return replacement;
        }
        if (site.reason() != null) skips.add(new Event(rule.name(), location, site.reason()));
        b.at(location);
      }
      return List.of();
    }

    private static void checkTypes(Rule rule, List<TensorType> before, List<Value> after) {
      if (before.size() != after.size()
          || !IntStream.range(0, before.size())
              .allMatch(i -> before.get(i).mayEqual(after.get(i).type()))) {
        throw Code.INTERNAL.refuse("the rule %s turned %s into %s", rule.name(), before, after);
      }
    }
  }
}
