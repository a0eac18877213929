package dev.tenon.compiler;

import dev.tenon.compiler.optimize.fuse.FusePass;
import dev.tenon.compiler.optimize.layout.LayoutPass;
import dev.tenon.compiler.optimize.loops.LoopRules;
import dev.tenon.compiler.optimize.recognize.RecognizePass;
import dev.tenon.compiler.optimize.simplify.SimplifyPass;
import dev.tenon.compiler.raise.Raising;
import dev.tenon.core.diagnostic.Spelling;
import dev.tenon.core.ir.Program;
import dev.tenon.core.rewrite.Trace;
import java.util.List;
import java.util.stream.Stream;

/** The optimizer's passes, by the names that {@code tenon opt} knows them by. */
public final class Passes {
  private static final Pass RAISE = new Pass("raise", Raising.RULES, true);
  private static final Pass SIMPLIFY = new Pass("simplify", SimplifyPass.RULES);
  private static final Pass RECOGNIZE = new Pass("recognize", RecognizePass.RULES);
  private static final Pass LAYOUT = new Pass("layout", LayoutPass.RULES);
  private static final Pass FUSE = new Pass("fuse", FusePass.RULES);
  private static final Pass LOOPS = new Pass("loops", LoopRules.RULES);

  /** Each rule is in exactly one of these. */
  public static final List<Pass> GROUPS = List.of(SIMPLIFY, RECOGNIZE, LAYOUT, FUSE, LOOPS);

  private static final Pass OPTIMIZE = union("optimize", GROUPS);

  private Passes() {}

  private static Pass union(String name, List<Pass> passes) {
    return new Pass(name, passes.stream().flatMap(pass -> pass.rules().stream()).toList());
  }

  static List<Pass> all() {
    return Stream.of(List.of(new Pass("fold", List.of()), RAISE), GROUPS, List.of(OPTIMIZE))
        .flatMap(List::stream)
        .toList();
  }

  public static List<String> names() {
    return all().stream().map(Pass::name).toList();
  }

  public static Pass named(String name) {
    return all().stream()
        .filter(pass -> pass.name().equals(name))
        .findFirst()
        .orElseThrow(() -> Spelling.unknown("pass", name, names()));
  }

  /** Formulas are found first, while no layer has taken in a part of one. */
  public static Pipeline standard() {
    return new Pipeline(List.of(RAISE, union("prepare", List.of(SIMPLIFY, RECOGNIZE)), OPTIMIZE));
  }

  public static Program optimize(Program program) {
    return standard().apply(program, Trace.NONE, (_, _) -> {});
  }
}
