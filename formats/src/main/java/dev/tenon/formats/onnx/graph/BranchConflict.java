package dev.tenon.formats.onnx.graph;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.formats.onnx.proto.Node;

/**
 * The branches of an {@code If} give tensors of different ranks, as when PyTorch exports "squeeze
 * this axis if its extent is 1". The IR needs one rank, so the reader tries each branch alone.
 */
public final class BranchConflict extends RuntimeException {
  private final transient Node node;
  private final Refusal reason;

  BranchConflict(Node node, Refusal reason) {
    super(reason);
    this.node = node;
    this.reason = reason;
  }

  public Node node() {
    return node;
  }

  /** What to report if the rest of the model allows both branches, or neither. */
  public Refusal reason() {
    return reason;
  }
}
