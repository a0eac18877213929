package dev.tenon.core.rewrite;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Marks a rewrite: a static method that takes an op and a {@link RewriteSite}. It returns the
 * values that replace the op's results, or null where it does not apply. The first parameter may be
 * any supertype of the ops that it serves.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface Rule {
  /** What the rule does, as the manual lists it. */
  String value() default "";

  /** Whether every bit of every result is kept, the sign of zero included. */
  boolean exact() default false;

  /** Whether the rule is offered ops with quantized operands or results. */
  boolean quantized() default false;
}
