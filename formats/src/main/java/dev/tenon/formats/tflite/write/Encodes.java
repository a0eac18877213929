package dev.tenon.formats.tflite.write;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Marks a static method that takes an op and the list of its result types, and gives its {@link
 * EncodedOperator}. It refuses an op that no single operator expresses, which an expansion may then
 * mend.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
@interface Encodes {}
