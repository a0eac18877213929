/**
 * The text form of the IR, which {@code tenon opt} prints and the tests are written in. Read {@link
 * dev.tenon.core.text.IrPrinter} first; {@link dev.tenon.core.text.IrParser} reads what it writes.
 */
package dev.tenon.core.text;
