package dev.tenon.core.eval.integer;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Marks the integer kernel of the op that is its first parameter. The second is the {@link
 * dev.tenon.core.nn.Integers.Quantized} around it. It gives the result's stored integers, as any
 * integer type and not yet clamped.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
@interface EvaluatesQuantized {}
