package dev.tenon.formats.onnx.graph;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.formats.onnx.proto.NodeProto;

/**
 * The branches of an {@code If} give tensors of different ranks, as when PyTorch exports "squeeze
 * this axis if its extent is 1". The IR needs one rank, so the reader tries each branch alone.
 */
public final class BranchConflict extends RuntimeException {
  private final transient NodeProto node;
  private final Refusal reason;

  BranchConflict(NodeProto node, Refusal reason) {
    super(reason);
    this.node = node;
    this.reason = reason;
  }

  public NodeProto node() {
    return node;
  }

  /** What to report if the rest of the model allows both branches, or neither. */
  public Refusal reason() {
    return reason;
  }
}
