package dev.tenon.compiler.quantize;

import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * The two ends of a language model: the table that token ids pick rows from, and the last layer,
 * which has a row for each token too. Nothing follows that layer to average its errors out, so it
 * keeps 8 bits. The table is rounded in the same way, so that tied weights are stored once.
 */
final class Vocabulary {
  private final Set<Tensor> heads = new HashSet<>();

  Vocabulary(Program model) {
    for (Block body : model.bodies()) {
      Set<Shape> tables = new HashSet<>();
      List<Value> filters = new ArrayList<>();
      body.walk(
          operation -> {
            if (picksRows(operation.op())) tables.add(operation.operands().getFirst().shape());
            if (operation.op() instanceof Weighted layer && layer.filter().isConstant())
              filters.add(layer.filter());
          });
      if (!filters.isEmpty() && tables.contains(filters.getLast().shape()))
        heads.add(filters.getLast().tensor());
    }
  }

  private static boolean picksRows(Op op) {
    return op instanceof Gather gather
        && gather.input().isConstant()
        && gather.input().rank() == 2
        && gather.axis() == 0;
  }

  boolean isHead(Op op) {
    return op instanceof FullyConnected layer
        && layer.filter().isConstant()
        && heads.contains(layer.filter().tensor());
  }

  boolean isTable(Op op) {
    return picksRows(op)
        && heads.stream().anyMatch(head -> head.shape().equals(op.operands().getFirst().shape()));
  }
}
