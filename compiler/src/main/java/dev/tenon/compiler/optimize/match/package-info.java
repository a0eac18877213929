/**
 * The pattern matching that the optimizer's passes share. Read {@link
 * dev.tenon.compiler.optimize.match.Match} first, which holds the questions that rules ask of a
 * value.
 */
package dev.tenon.compiler.optimize.match;
