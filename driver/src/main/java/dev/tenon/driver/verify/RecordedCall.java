package dev.tenon.driver.verify;

import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.Tensor;
import java.util.List;

/**
 * One call of a signature, with what the source gave for it. Tensors are in the signature's order.
 *
 * @param nudged the outputs for slightly different inputs, or empty if those were not tried
 */
record RecordedCall(
    Signature signature, List<Tensor> inputs, List<Tensor> outputs, List<Tensor> nudged) {}
