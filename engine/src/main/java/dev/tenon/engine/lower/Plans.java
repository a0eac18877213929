package dev.tenon.engine.lower;

import dev.tenon.engine.plan.KernelCall;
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

  /**
   * Whether it takes tensors with open sizes. It must then make a guard of all that it assumes
   * about them, and read their values only in {@link KernelCall#forSizes} and in steps in Java. A
   * block in which open sizes meet any other method gets a plan for each shape.
   */
  boolean openSizes() default false;
}
