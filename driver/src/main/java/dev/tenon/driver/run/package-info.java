/**
 * Prepares a model for running, and calls it on the engine or on the reference evaluator. Read
 * {@link dev.tenon.driver.run.Executable} first.
 */
package dev.tenon.driver.run;
