package dev.tenon.engine.lower;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Marks a method that adds the tuned steps for an op, given the op and a {@link PlanSite}. If it
 * gives false it must have added nothing, and the reference evaluator runs the op.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
@interface Plans {
  /**
   * Whether the method ends with {@link PlanSite#finish}. It then takes in the elementwise ops
   * after it, and is offered the op's quantized forms too.
   */
  boolean finishes() default false;
}
