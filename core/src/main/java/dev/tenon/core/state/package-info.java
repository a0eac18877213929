/**
 * Turns the reads and writes of variables into values that flow through branches and loops. Read
 * {@link dev.tenon.core.state.StateLifting} first.
 */
package dev.tenon.core.state;
