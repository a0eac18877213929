/**
 * Handles the TensorFlow ops that Tenon lacks, as composites that the user defines or as custom or
 * Flex operators. Read {@link dev.tenon.formats.tensorflow.extend.OpResolver} first.
 */
package dev.tenon.formats.tensorflow.extend;
