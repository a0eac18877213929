/**
 * Keeps quantized ONNX in integers. ONNX gives scales to ops and the IR gives them to tensors, so
 * each op is first written in floats between a dequantize and a quantize, and the quantize then
 * looks back for the integer form of what it rounds. Read {@link QdqParameters} first.
 */
@NullMarked
package dev.tenon.formats.onnx.quantized;

import org.jspecify.annotations.NullMarked;
