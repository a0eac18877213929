package dev.tenon.formats.onnx.graph;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Marks the lowering of some ONNX ops: a static method that takes an {@link OnnxNode} and a
 * builder, and returns a value or a list of them. The list may stop before outputs that the node
 * leaves out. An op outside ONNX's own domain is named as in {@code com.microsoft.Gelu}.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface LowersOnnx {
  String[] value();
}
