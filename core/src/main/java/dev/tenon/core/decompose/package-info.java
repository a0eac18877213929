/**
 * Writes ops in terms of other ops, for any target that lacks them. Read {@link
 * dev.tenon.core.decompose.Decompositions} first, which is the table that each target picks from.
 * {@link dev.tenon.core.decompose.Alternatives} adds the rules that may undo each other.
 */
package dev.tenon.core.decompose;
