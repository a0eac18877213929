package dev.tenon.core.rewrite;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Rewrites each op that a target rejects, but only if the rules lead all the way to ops that it
 * accepts. So rules may undo each other, and an op that cannot be helped stays whole for the
 * report.
 */
public final class Legalizer {
  /** Real expansions nest far less deeply. */
  private static final int MOST_NESTED = 8;

  private final List<Rule> rules;
  private final Predicate<Op> accepted;

  public Legalizer(List<Rule> rules, Predicate<Op> accepted) {
    this.rules = List.copyOf(rules);
    this.accepted = accepted;
  }

  public Block apply(Block block) {
    Copier copier =
        new Copier() {
          @Override
          protected List<Value> emit(Op op, Builder b) {
            return fit(op, b, List.of()).orElseGet(() -> b.emitAll(op));
          }
        };
    return copier.copy(block, block.parameterTypes());
  }

  /** Whether the op is accepted, as it is or once rewritten. */
  public boolean fits(Op op) {
    return accepted.test(op) || fit(op, new Builder(), List.of()).isPresent();
  }

  /**
   * What a failed attempt leaves in the builder is dead code.
   *
   * @param path the ops whose expansion this one is part of
   */
  private Optional<List<Value>> fit(Op op, Builder b, List<Object> path) {
    if (accepted.test(op)) return Optional.of(b.emitAll(op));
    List<Object> form = form(op);
    if (path.size() == MOST_NESTED || path.contains(form)) return Optional.empty();
    List<Object> deeper = new ArrayList<>(path);
    deeper.add(form);

    Location location = b.location();
    Operation original = new Operation(op, b.infer(op), List.of(), location);
    UseCounts uses = new UseCounts(new Block(List.of(), List.of(original), original.results()));
    boolean quantized =
        Stream.concat(original.operands().stream(), original.results().stream())
            .anyMatch(value -> value.type().isQuantized());
    for (Rule rule : rules) {
      if (!rule.subject().isInstance(op) || (quantized && !rule.quantized())) continue;
      Builder trial = new Builder();
      trial.at(location);
      List<Value> results =
          rule.apply(op, new RewriteSite(trial, uses, original, original.resultTypes()));
      if (results.isEmpty()) continue;
      Attempt attempt = new Attempt(deeper);
      List<Value> fitted = attempt.inline(trial.finish(results), b, List.of());
      b.at(location);
      if (!attempt.failed) return Optional.of(fitted);
    }
    return Optional.empty();
  }

  /** All that a target can tell ops apart by. */
  private static List<Object> form(Op op) {
    List<Object> form = OpSchema.attributes(op);
    op.operands().forEach(each -> form.add(List.of(each.type(), each.isConstant())));
    return form;
  }

  private final class Attempt extends Copier {
    private final List<Object> path;
    private boolean failed;

    Attempt(List<Object> path) {
      this.path = path;
    }

    @Override
    public void copy(Operation operation, Builder b) {
      if (!failed) super.copy(operation, b);
    }

    @Override
    protected List<Value> emit(Op op, Builder b) {
      Optional<List<Value>> fitted = failed ? Optional.empty() : fit(op, b, path);
      failed |= fitted.isEmpty() || (!op.regions().isEmpty() && !accepted.test(op));
      return fitted.orElseGet(() -> b.infer(op).stream().map(Value::parameter).toList());
    }
  }
}
