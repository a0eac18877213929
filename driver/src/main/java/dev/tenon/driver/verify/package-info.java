/**
 * Runs a converted model and its source on the same inputs, and decides whether they agree. Read
 * {@link dev.tenon.driver.verify.Checker} first.
 */
package dev.tenon.driver.verify;
