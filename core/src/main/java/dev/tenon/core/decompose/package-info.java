/**
 * Writes ops in terms of simpler ones, for any target that lacks them. Read {@link
 * dev.tenon.core.decompose.Decompositions} first.
 */
package dev.tenon.core.decompose;
