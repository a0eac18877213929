/**
 * Connects the quantizer to files: calibration data, recipes and stored statistics. Read {@link
 * dev.tenon.driver.quantize.Quantizing} first.
 */
package dev.tenon.driver.quantize;
