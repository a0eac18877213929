package dev.tenon.compiler.quantize.search;

import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Norm;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.Images.Resize;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Reductions.L2Normalize;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import java.util.List;

/** What an output means, as far as the ops that make it show, and the measures that suit it. */
enum OutputKind {
  CLASSES(Measure.TOP_1),
  /** A language model's logits: a row for each token that one of its tables has. */
  NEXT_TOKEN(Measure.TOP_1, Measure.DIVERGENCE),
  EMBEDDING(Measure.COSINE),
  /** Token ids, class numbers or truth values, where being near is no better than being far. */
  IDS(Measure.EQUAL),
  OTHER;

  @SuppressWarnings("ImmutableEnumChecker") // The list is immutable.
  final List<Measure> measures;

  OutputKind(Measure... measures) {
    this.measures = List.of(measures);
  }

  static OutputKind of(Value output, Block body) {
    if (!output.type().expressed().isFloat())
      return output.dtype() == DType.BOOL || output.dtype().bits() >= Integer.SIZE ? IDS : OTHER;
    if (output.rank() == 0 || output.dim(-1).is(1)) return OTHER;
    if (Part.isProbability(output)) return CLASSES;
    OutputKind kind = byLastOp(output);
    if (kind == CLASSES && hasTableOf(output.dim(-1), body)) return NEXT_TOKEN;
    return kind == OTHER && output.rank() == 2 ? EMBEDDING : kind;
  }

  /** Looks back through pooling, scaling and the like, to a layer, a norm or an activation. */
  private static OutputKind byLastOp(Value x) {
    Op op = x.producer();
    if (op == null) return OTHER;
    return switch (op) {
      case Weighted _, MatMul _, Softmax _ -> CLASSES;
      case Norm _, L2Normalize _ -> EMBEDDING;
      case Binary binary when isRowFactor(binary.rhs()) -> EMBEDDING;
      case Op.Moves moves -> byLastOp(moves.data().getFirst());
      case Binary _, Reduce _, Pool _, Resize _, Cast _, Quantize _, Dequantize _ ->
          byLastOp(op.operands().getFirst());
      default -> OTHER;
    };
  }

  /** Such as the length of each row, or the number of tokens that were summed into it. */
  private static boolean isRowFactor(Value x) {
    return !x.isConstant() && x.rank() > 0 && x.dim(-1).is(1);
  }

  private static boolean hasTableOf(Dim rows, Block body) {
    return body.operations().stream()
        .anyMatch(
            each ->
                each.op() instanceof Gather gather
                    && gather.input().isConstant()
                    && gather.input().rank() == 2
                    && gather.input().dim(0).equals(rows));
  }
}
