package dev.tenon.compiler.place;

import dev.tenon.core.device.Hardware;
import dev.tenon.core.device.Inference;
import dev.tenon.core.device.Instruction;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import java.util.Collection;
import java.util.Map;
import java.util.stream.Stream;

/**
 * One way to run a partition.
 *
 * @param block has no parameters; it captures the partition's inputs, or stand-ins for them
 * @param originals the value that each stand-in is for
 * @param cost of the operators alone
 * @param rounds whether quantized arithmetic was changed, so that results differ by its rounding
 */
record DeviceVariant(
    Hardware device,
    Inference inference,
    Block block,
    Map<Value, Value> originals,
    Map<Operation, Instruction> instructions,
    double cost,
    boolean rounds) {
  private static final double PER_CONVERTED_ELEMENT = 2;
  private static final double UNKNOWN_CONVERSION = 1_000_000;

  /** The cost of handing tensors on to another view. Those with an open size are not counted. */
  double transferTo(DeviceVariant next, Collection<Value> passed) {
    double bytes = 0;
    double elements = 0;
    for (Value each : passed) {
      if (!each.shape().isStatic()) continue;
      bytes += (double) each.type().byteSize();
      elements += (double) each.shape().count();
    }
    return moving(device, next.device, bytes) + converting(inference, next.inference, elements);
  }

  /** An accelerator's figures are for its link to the CPU. Between two, the slower link counts. */
  private static double moving(Hardware from, Hardware to, double bytes) {
    if (from.name().equals(to.name())) return 0;
    return Stream.of(from, to)
        .filter(each -> !each.isCpu())
        .mapToDouble(each -> each.transfer().perByte() * bytes + each.transfer().fixed())
        .max()
        .orElseThrow();
  }

  private static double converting(Inference from, Inference to, double elements) {
    if (from == to) return 0;
    if (from == Inference.UNKNOWN || to == Inference.UNKNOWN) return UNKNOWN_CONVERSION;
    return from.isQuantized() || to.isQuantized() ? PER_CONVERTED_ELEMENT * elements : 0;
  }
}
