/**
 * Tables of annotated static methods, such as the lowerings and the reference kernels. {@link
 * dev.tenon.core.table.AnnotatedMethod} is one row of such a table.
 */
package dev.tenon.core.table;
