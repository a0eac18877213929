/**
 * The ops of StableHLO, as they are read and before they are raised to {@code nn}. {@link
 * dev.tenon.core.hlo.HloDialect} lists them, and {@link dev.tenon.core.hlo.HloLayout} is a short
 * class to read first.
 */
package dev.tenon.core.hlo;
