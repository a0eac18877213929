/**
 * The reference kernels of the ops on strings that need no library. A Java string here holds one
 * byte in each character. Start with {@link dev.tenon.core.eval.strings.StringKernels}.
 */
package dev.tenon.core.eval.strings;
