/**
 * The reference evaluator, which defines what every op computes and also folds constants. Read
 * {@link dev.tenon.core.eval.Evaluator} first. The kernels here are those of state, regions and
 * recurrences, and the subpackages hold the other families.
 */
package dev.tenon.core.eval;
