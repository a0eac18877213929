package dev.tenon.core.nn;

import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.List;

/** Ops that find elements by their values. Several have results whose size depends on the data. */
public final class Searches {
  private Searches() {}

  /**
   * The {@code k} largest along the last axis, falling, and their i32 positions. Ties keep their
   * order.
   */
  @Mnemonic("nn.top_k")
  public record TopK(Value input, Value k) implements Op {
    @Override
    public List<TensorType> inferAll() {
      Check.type(DType::isReal, input);
      Check.type(DType::isInteger, k);
      Check.rank(k, 0);
      Dim count = k.contents().getFirst();
      Dim extent = Check.leastRank(input, 1).dim(-1);
      Check.that(
          !count.isStatic() || !extent.isStatic() || count.size() <= extent.size(),
          "%s has fewer than %s elements in a row",
          input,
          count);
      Shape shape = input.shape().with(input.rank() - 1, count);
      return List.of(input.type().with(shape), new TensorType(DType.I32, shape));
    }
  }

  /**
   * A vector's distinct elements in order of appearance, and each element's position among them.
   */
  @Mnemonic("nn.unique")
  public record Unique(Value input, DType indexType) implements Op {
    @Override
    public List<TensorType> inferAll() {
      Check.that(indexType.isInteger(), "%s cannot hold a position", indexType);
      return List.of(
          input.type().with(Shape.unknown(1)), new TensorType(indexType, Check.rank(input, 1)));
    }
  }

  /** The i64 coordinates of the elements that are not zero, one row for each. */
  @Mnemonic("nn.nonzero")
  public record NonZero(Value input) implements Op.Single {
    @Override
    public TensorType infer() {
      Check.type(type -> type != DType.STRING, input);
      return new TensorType(DType.I64, Shape.of(Dim.UNKNOWN, Dim.of(input.rank())));
    }
  }

  /** How many of the rising boundaries are not above each element, as i32. */
  @Mnemonic("nn.bucketize")
  public record Bucketize(Value input, List<Double> boundaries) implements Op.Single {
    @Override
    public TensorType infer() {
      Check.type(DType::isReal, input);
      Check.that(
          boundaries.equals(boundaries.stream().sorted().toList()),
          "the boundaries %s do not rise",
          boundaries);
      return new TensorType(DType.I32, input.shape());
    }
  }

  /**
   * Greedily picks boxes of [y1, x1, y2, x2] by score. One whose overlap with a picked box reaches
   * {@code fatalOverlap} is dropped, and with a positive {@code sigma} a lesser overlap decays its
   * score (Soft-NMS). The results are the positions and the scores, both padded with zeros to
   * {@code limit}, and the number picked.
   *
   * @param loose whether LiteRT's operator will do, which takes equal scores in any order, and
   *     picks a box again if it does not suppress itself
   */
  @Mnemonic("nn.non_max_suppression")
  public record NonMaxSuppression(
      Value boxes,
      Value scores,
      Value limit,
      Value fatalOverlap,
      Value leastScore,
      Value sigma,
      boolean loose)
      implements Op {
    @Override
    public List<TensorType> inferAll() {
      Check.shape(boxes, Shape.of(Check.rank(scores, 1).dim(0), Dim.of(4)));
      DType type = Check.type(DType::isFloat, boxes, scores, fatalOverlap, leastScore, sigma);
      Check.type(DType::isInteger, limit);
      List.of(limit, fatalOverlap, leastScore, sigma).forEach(scalar -> Check.rank(scalar, 0));
      Shape padded = Shape.of(limit.contents().getFirst());
      return List.of(
          new TensorType(DType.I32, padded),
          new TensorType(type, padded),
          TensorType.of(DType.I32));
    }
  }

  /**
   * The prefix beam search of connectionist temporal classification, on logits of [time, batch,
   * class] whose last class is the blank. The results are the labels of the likeliest paths, as
   * [batch, path, time] padded with -1, and the logarithms of their probabilities.
   *
   * @param mergeRepeated whether equal neighbours in a finished path become one label
   */
  @Mnemonic("nn.ctc_beam_search")
  public record BeamSearch(Value logits, Value lengths, int width, int paths, boolean mergeRepeated)
      implements Op {
    @Override
    public List<TensorType> inferAll() {
      Check.type(DType::isInteger, lengths);
      Check.shape(lengths, Shape.of(Check.rank(logits, 3).dim(1)));
      Check.that(!logits.dim(2).is(0), "%s has no classes", logits);
      Check.that(paths > 0 && paths <= width, "a beam of %d cannot give %d paths", width, paths);
      Shape each = Shape.of(logits.dim(1), Dim.of(paths));
      return List.of(
          new TensorType(DType.I32, each.insert(2, logits.dim(0))),
          new TensorType(Check.type(DType::isFloat, logits), each));
    }
  }
}
