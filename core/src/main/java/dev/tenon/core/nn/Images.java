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

/** Ops that change the height and width of [batch, height, width, channels] images. */
public final class Images {
  private Images() {}

  /** Resamples to a size of [height, width], by the rules of TensorFlow's resize ops. */
  @Mnemonic("nn.resize_*")
  public record Resize(
      Kind kind, Value input, Value size, boolean alignCorners, boolean halfPixelCenters)
      implements Op.Single {
    /** How a pixel is made from its neighbours. */
    public enum Kind {
      NEAREST,
      BILINEAR
    }

    /** The two source positions around a result position, and how far it is toward the second. */
    public record Between(long low, long high, float fraction) {}

    /** The source position that a result position copies, on an axis resized from and to. */
    public long nearest(long position, long from, long to) {
      float exact = ((float) position + (halfPixelCenters ? 0.5f : 0)) * scale(from, to);
      return Math.min(from - 1, alignCorners ? Math.round(exact) : (long) exact);
    }

    public Between between(long position, long from, long to) {
      float half = halfPixelCenters ? 0.5f : 0;
      float exact = ((float) position + half) * scale(from, to) - half;
      float floor = (float) Math.floor(exact);
      return new Between(
          Math.clamp((long) floor, 0, from - 1),
          Math.clamp((long) Math.ceil(exact), 0, from - 1),
          exact - floor);
    }

    /** In f32, as TensorFlow has it: which pixel is nearest depends on the rounding. */
    private float scale(long from, long to) {
      return alignCorners && to > 1
          ? (float) (from - 1) / (float) (to - 1)
          : (float) from / (float) to;
    }

    @Override
    public boolean keepsQuantization() {
      return kind == Kind.NEAREST;
    }

    @Override
    public TensorType infer() {
      Shape x = Check.rank(input, 4);
      List<Dim> to = Check.integers(size, 2);
      Check.type(kind == Kind.NEAREST ? DType::isReal : DType::isFloat, input);
      Check.that(!(alignCorners && halfPixelCenters), "aligned corners exclude half-pixel centers");
      Check.that(!x.dim(1).is(0) && !x.dim(2).is(0), "the image %s is empty", input);
      return input.type().with(x.with(1, to.get(0)).with(2, to.get(1)));
    }
  }

  /** Spreads the channels, ordered [row, column, channel], over square blocks of pixels. */
  @Mnemonic("nn.depth_to_space")
  public record DepthToSpace(Value input, int block) implements Op.Single, Op.Moves {
    @Override
    public TensorType infer() {
      Shape x = Check.rank(input, 4);
      Dim channels = divide(x.dim(3), (long) block * block, block);
      return input
          .type()
          .with(Shape.of(x.dim(0), x.dim(1).times(block), x.dim(2).times(block), channels));
    }
  }

  /** The inverse of {@link DepthToSpace}. */
  @Mnemonic("nn.space_to_depth")
  public record SpaceToDepth(Value input, int block) implements Op.Single, Op.Moves {
    @Override
    public TensorType infer() {
      Shape x = Check.rank(input, 4);
      Dim channels = x.dim(3).times((long) block * block);
      return input
          .type()
          .with(
              Shape.of(
                  x.dim(0),
                  divide(x.dim(1), block, block),
                  divide(x.dim(2), block, block),
                  channels));
    }
  }

  private static Dim divide(Dim extent, long by, int block) {
    Check.that(
        block > 0 && (!extent.isStatic() || extent.size() % by == 0),
        "a block of %d does not suit an extent of %s",
        block,
        extent);
    return extent.over(Dim.of(by));
  }
}
