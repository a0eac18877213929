/**
 * StableHLO, as text and as bytecode. Start at {@link dev.tenon.formats.stablehlo.HloFormat}, which
 * calls the readers and writers in the packages below.
 */
package dev.tenon.formats.stablehlo;
