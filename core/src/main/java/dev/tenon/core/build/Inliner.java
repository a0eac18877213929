package dev.tenon.core.build;

import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.nn.Foreign.NamedCall;
import java.util.ArrayList;
import java.util.List;

/** Replaces each named call by its decomposition. */
public final class Inliner extends Copier {
  private Inliner() {}

  /** The same block if it has no such call. */
  public static Block apply(Block block) {
    return calls(block).isEmpty() ? block : new Inliner().copy(block, block.parameterTypes());
  }

  /** The operations that are named calls, at any depth. */
  public static List<Operation> calls(Block block) {
    List<Operation> calls = new ArrayList<>();
    block.walk(
        each -> {
          if (each.op() instanceof NamedCall) calls.add(each);
        });
    return calls;
  }

  @Override
  public void copy(Operation operation, Builder b) {
    if (operation.op() instanceof NamedCall call) {
      bind(
          operation.results(),
          inline(call.decomposition(), b, call.inputs().stream().map(this::copyOf).toList()));
    } else {
      super.copy(operation, b);
    }
  }
}
