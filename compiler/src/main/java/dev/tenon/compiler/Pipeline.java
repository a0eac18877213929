package dev.tenon.compiler;

import dev.tenon.core.diagnostic.Spelling;
import dev.tenon.core.ir.Program;
import dev.tenon.core.rewrite.Trace;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.BiConsumer;
import java.util.stream.Stream;

/** Passes that run in order. */
public record Pipeline(List<Pass> passes) {
  public Pipeline {
    passes = List.copyOf(passes);
  }

  /** Refuses a name that no rule has. */
  public Pipeline without(Collection<String> names) {
    Set<String> known = new TreeSet<>();
    Stream.concat(passes.stream(), Passes.all().stream())
        .forEach(pass -> known.addAll(pass.ruleNames()));
    for (String name : names) {
      if (!known.contains(name))
        throw Spelling.unknown("rule", name, known).hint("docs/reference/rules.md lists the rules");
    }
    return new Pipeline(passes.stream().map(pass -> pass.without(names)).toList());
  }

  /** With only the rules that keep every bit. */
  public Pipeline exact() {
    return new Pipeline(passes.stream().map(Pass::exact).toList());
  }

  public Program apply(Program program, Trace trace, BiConsumer<Pass, Program> afterEach) {
    for (Pass pass : passes) {
      if (pass.isIdle(program)) continue;
      program = pass.apply(program, trace);
      afterEach.accept(pass, program);
    }
    return program;
  }
}
