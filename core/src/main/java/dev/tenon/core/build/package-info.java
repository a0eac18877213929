/**
 * Builds blocks of IR, inferring types, folding constants and merging equal ops (CSE) as it goes.
 * Read {@link dev.tenon.core.build.BlockBuilder} first; {@link dev.tenon.core.build.Builder} adds
 * short ways to write the common ops.
 */
package dev.tenon.core.build;
