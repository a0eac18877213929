/**
 * The few operations on lists that the JDK lacks. They are all in {@link
 * dev.tenon.core.collect.Lists}.
 */
package dev.tenon.core.collect;
