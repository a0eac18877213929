/**
 * Describes one model, or finds the layer where two models begin to differ. Read {@link
 * dev.tenon.driver.inspect.Summary} first.
 */
package dev.tenon.driver.inspect;
