package dev.tenon.formats.tensorflow.graph;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Marks the lowering of some TensorFlow ops: a static method that takes a {@link TfNode} and a
 * builder. It returns a {@code Value} or {@link TfValue}, a list of them, or nothing.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface Lowers {
  String[] value();

  /**
   * The names of the outputs, for an op with several. Functions refer to outputs by name. A list of
   * outputs is written {@code name*attribute}, where the attribute gives its length.
   */
  String[] outputs() default {};

  Support support() default Support.CONVERTS;

  /** What the ops cannot do, in a line for the manual. */
  String limits() default "";

  /** How far Tenon takes an op. */
  enum Support {
    CONVERTS,
    RUNS,
    REFUSED
  }
}
