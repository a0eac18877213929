package dev.tenon.formats.onnx.graph;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import java.util.List;

/**
 * What a name in an ONNX graph stands for. The IR has only tensors, so the others are made of them.
 */
public sealed interface OnnxValue permits OnnxValue.Plain, OnnxValue.Maybe, Sequence {
  /** A tensor. */
  record Plain(Value value) implements OnnxValue {}

  /**
   * An optional. An optional tensor is held as a sequence of at most one, which needs no stand-in
   * for a tensor that is absent.
   *
   * @param present a bool scalar
   */
  record Maybe(Value present, Sequence content, boolean ofTensor) implements OnnxValue {
    /** Ops and loops that take an optional also take a value that is always there. */
    public static Maybe of(OnnxValue value, Builder b) {
      Value yes = b.scalar(DType.BOOL, 1);
      return switch (value) {
        case Maybe maybe -> maybe;
        case Sequence sequence -> new Maybe(yes, sequence, false);
        case Plain(var x) -> new Maybe(yes, new Sequence.Listed(x.dtype(), List.of(x)), true);
      };
    }
  }

  static List<OnnxValue> of(List<Value> tensors) {
    return tensors.stream().<OnnxValue>map(Plain::new).toList();
  }

  /** Refuses a sequence or an optional. */
  default Value tensor() {
    if (this instanceof Plain(var value)) return value;
    throw Code.INVALID_OP.refuse("expected a tensor, but got a sequence or an optional");
  }
}
