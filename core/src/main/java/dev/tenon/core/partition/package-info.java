/**
 * Merges the vertices of an acyclic graph into groups without making a cycle. Placement and XLA
 * clustering both use {@link dev.tenon.core.partition.Partitioner} for that.
 */
package dev.tenon.core.partition;
