package dev.tenon.core.eval.kernel;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Marks the reference kernel of the op that is its first parameter. The op's operands are constants
 * that hold the actual tensors. The second parameter is what else the kernel needs: its {@code
 * TensorType}, the {@code List} of its result types, or the evaluator's {@code Frame}.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface Evaluates {
  /** Whether the kernel understands quantized operands. Ops that only move elements always do. */
  boolean quantized() default false;
}
