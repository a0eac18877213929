package dev.tenon.formats.stablehlo.write;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Marks how the op that is its first parameter is spelled: it fills in the {@link MlirOpBuilder}
 * that is its second.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
@interface Exports {}
