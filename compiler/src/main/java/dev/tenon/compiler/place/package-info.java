/**
 * Splits a program into partitions and chooses a device for each, so that the total cost is least.
 * Read {@link dev.tenon.compiler.place.Placer} first.
 */
package dev.tenon.compiler.place;
