/**
 * Replaces StableHLO ops with the {@code nn} ops that compute the same, so that the optimizer and
 * the engine can work on them. Read {@link dev.tenon.compiler.raise.Raising} first.
 */
package dev.tenon.compiler.raise;
