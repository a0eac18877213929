package dev.tenon.compiler;

import dev.tenon.compiler.raise.Raising;
import dev.tenon.core.build.Pruning;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Program;
import dev.tenon.core.rewrite.BlockRule;
import dev.tenon.core.rewrite.Rewrite;
import dev.tenon.core.rewrite.Rewriter;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.rewrite.Trace;
import java.util.Collection;
import java.util.List;

/**
 * A named set of rules. Any pass also folds constants, merges equal ops (common subexpression
 * elimination, CSE) and drops dead ones (DCE).
 *
 * @param translates whether it replaces the ops of a source format, which is no matter of choice
 * @param rules the block rules among these run before the others, and once more on what those leave
 */
public record Pass(String name, List<? extends Rewrite> rules, boolean translates) {
  public Pass {
    rules = List.copyOf(rules);
  }

  public Pass(String name, List<? extends Rewrite> rules) {
    this(name, rules, false);
  }

  public List<String> ruleNames() {
    return rules.stream().map(Rewrite::name).toList();
  }

  <T extends Rewrite> List<T> rules(Class<T> kind) {
    return rules.stream().filter(kind::isInstance).map(kind::cast).toList();
  }

  /** Whether there is nothing to translate. */
  boolean isIdle(Program program) {
    return translates && !Raising.isNeeded(program);
  }

  public Program apply(Program program, Trace trace) {
    if (isIdle(program)) return program;
    Rewriter rewriter = new Rewriter(rules(Rule.class));
    return program.mapBodies(
        body -> {
          Block first = pruned(rewriter.apply(applyBlockRules(body, trace), trace));
          Block second = applyBlockRules(first, trace);
          return second == first ? first : pruned(rewriter.apply(second, trace));
        });
  }

  private Block applyBlockRules(Block body, Trace trace) {
    for (BlockRule rule : rules(BlockRule.class)) {
      Block changed = trace.isSpent() ? body : rule.body().apply(body);
      if (changed != body) trace.record(new Rewriter.Event(rule.name(), Location.unknown(), null));
      body = changed;
    }
    return body;
  }

  /** Rules may leave a branch's result or a loop's value unused. */
  private static Block pruned(Block body) {
    return body.size() > body.operations().size() ? Pruning.apply(body) : body;
  }

  /** Without the rules of these names. */
  public Pass without(Collection<String> names) {
    return new Pass(
        name, rules.stream().filter(rule -> !names.contains(rule.name())).toList(), translates);
  }

  /** With only the rules that keep every bit. */
  Pass exact() {
    return translates
        ? this
        : new Pass(name, rules.stream().flatMap(rule -> rule.exactPart().stream()).toList());
  }
}
