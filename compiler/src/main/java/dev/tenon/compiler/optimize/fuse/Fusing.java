package dev.tenon.compiler.optimize.fuse;

import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.table.AnnotatedMethod;
import java.lang.invoke.MethodHandles;
import java.util.List;

/** Rules that merge a layer with the ops beside it. */
public final class Fusing {
  public static final List<AnnotatedMethod<Rule>> RULES =
      AnnotatedMethod.scan(
          MethodHandles.lookup(),
          Rule.class,
          WeightRules.class,
          LookupRules.class,
          PaddingRules.class,
          DilationRules.class);

  private Fusing() {}
}
