/**
 * The pipeline of a conversion: read, optimize, quantize, write and verify. Read {@link
 * dev.tenon.driver.convert.Conversion} first.
 */
package dev.tenon.driver.convert;
