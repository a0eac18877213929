/**
 * Applies rewrite rules to a program, either until none fires or until a target accepts every op.
 * Read {@link dev.tenon.core.rewrite.Rule} first, and then {@link dev.tenon.core.rewrite.Rewriter}.
 */
package dev.tenon.core.rewrite;
