package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Element;
import java.util.List;

/**
 * How a kernel steps through a tensor.
 *
 * @param strides in bytes, for each of the kernel's axes; along the last, which the lanes run over,
 *     elements are adjacent or the stride is 0. Any other may be {@link Amount#OPEN}
 */
public record Access(Element element, List<Long> strides) {
  long stride(int axis) {
    return strides.get(axis);
  }

  long offset(List<Long> position) {
    long offset = 0;
    for (int axis = 0; axis < position.size(); axis++) {
      if (stride(axis) == Amount.OPEN && position.get(axis) != 0)
        throw new IllegalArgumentException("an open stride cannot be part of an address");
      offset += position.get(axis) * stride(axis);
    }
    return offset;
  }

  boolean repeatsAlongLanes() {
    return strides.getLast() == 0;
  }
}
