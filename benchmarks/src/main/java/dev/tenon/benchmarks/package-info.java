/**
 * JMH benchmarks that time Tenon and the real LiteRT in one JVM. Read {@link
 * dev.tenon.benchmarks.SideBySide} first, which both benchmarks extend.
 */
package dev.tenon.benchmarks;
