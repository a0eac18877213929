/**
 * LiteRT's fixed-point arithmetic, which the reference evaluator and the engine share so that they
 * round alike. Read {@link dev.tenon.core.fixed.Multiplier} first.
 */
package dev.tenon.core.fixed;
