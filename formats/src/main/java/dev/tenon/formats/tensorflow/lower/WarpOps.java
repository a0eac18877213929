package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.function.UnaryOperator;

/** The projective transform of images, with which Keras rotates, shifts and zooms. */
final class WarpOps {
  private WarpOps() {}

  /**
   * With the transform [a0, a1, a2, b0, b1, b2, c0, c1], the pixel (x, y) of the result is read at
   * ((a0 x + a1 y + a2) / k, (b0 x + b1 y + b2) / k), where k = c0 x + c1 y + 1.
   */
  @Lowers({"ImageProjectiveTransformV2", "ImageProjectiveTransformV3"})
  static Value projectiveTransform(TfNode node, Builder b) {
    Value images = node.input(0);
    Value transforms = node.input(1);
    Check.rank(images, 4);
    Check.shape(transforms, Shape.of(Dim.UNKNOWN, Dim.of(8)));
    Check.integers(node.input(2), 2);
    Value column = b.cast(b.iota(b.gather(node.input(2), b.index(1), 0)), DType.F32);
    Value row = b.expandDims(b.cast(b.iota(b.gather(node.input(2), b.index(0), 0)), DType.F32), 1);
    List<Value> terms = b.split(b.reshape(transforms, -1, 1, 8), 2, 8);
    BinaryOperator<Value> linear = (ofX, ofY) -> b.add(b.mul(ofX, column), b.mul(ofY, row));
    Value k = b.add(linear.apply(terms.get(6), terms.get(7)), 1);
    Value x = b.div(b.add(linear.apply(terms.get(0), terms.get(1)), terms.get(2)), k);
    Value y = b.div(b.add(linear.apply(terms.get(3), terms.get(4)), terms.get(5)), k);
    Value nowhere = b.equal(k, 0);
    String mode = node.string("fill_mode", "CONSTANT");
    x = folded(b, mode, b.select(nowhere, b.like(x, 0), x), b.extent(images, 2));
    y = folded(b, mode, b.select(nowhere, b.like(y, 0), y), b.extent(images, 1));

    Value fill =
        b.cast(
            node.is("ImageProjectiveTransformV3") ? node.input(3) : b.like(x, 0), images.dtype());
    Value warped =
        switch (node.string("interpolation")) {
          case "NEAREST" -> pixels(b, images, rounded(b, y), rounded(b, x), fill);
          case "BILINEAR" -> bilinear(b, images, y, x, fill);
          default ->
              throw Code.INVALID_OP.refuse(
                  "there is no interpolation %s", node.string("interpolation"));
        };
    return b.select(b.expandDims(nowhere, 3), fill, warped);
  }

  /**
   * Brings a coordinate outside the image back into it, by TensorFlow's steps for the fill mode.
   */
  private static Value folded(Builder b, String mode, Value at, Value extent) {
    if (mode.equals("CONSTANT")) return at;
    Value length = b.cast(extent, DType.F32);
    Value last = b.add(length, -1);
    Value before = b.less(at, 0);
    Value moved =
        switch (mode) {
          case "NEAREST" -> at;
          case "REFLECT" -> {
            Value period = b.mul(length, 2);
            Value near = b.sub(b.abs(at), b.mul(period, b.floor(b.div(b.abs(at), period))));
            Value back = b.sub(period, near);
            yield b.select(
                before,
                b.select(b.less(length, near), back, b.add(near, -1)),
                b.select(b.less(near, length), near, b.add(back, -1)));
          }
          case "WRAP" -> {
            Value turns = b.floor(b.div(b.abs(at), b.max(last, b.like(at, 1))));
            yield b.select(
                before,
                b.add(at, b.mul(length, b.add(turns, 1))),
                b.select(b.less(last, at), b.sub(at, b.mul(length, turns)), at));
          }
          default -> throw Code.INVALID_OP.refuse("there is no fill mode %s", mode);
        };
    return b.min(b.relu(moved), last);
  }

  /** Halves go away from zero. */
  private static Value rounded(Builder b, Value at) {
    Value whole = b.floor(b.abs(at));
    Value nearest = b.select(b.less(b.sub(b.abs(at), whole), 0.5), whole, b.add(whole, 1));
    return b.select(b.less(at, 0), b.neg(nearest), nearest);
  }

  /** TensorFlow interpolates in f32 whatever the type, and truncates to an integer one. */
  private static Value bilinear(Builder b, Value images, Value y, Value x, Value fill) {
    UnaryOperator<Value> inRow =
        row -> blend(b, x, column -> b.cast(pixels(b, images, row, column, fill), DType.F32));
    return b.cast(blend(b, y, inRow), images.dtype());
  }

  /** Weighs what is read at the whole numbers on either side of a coordinate. */
  private static Value blend(Builder b, Value at, UnaryOperator<Value> read) {
    Value low = b.floor(at);
    Value high = b.add(low, 1);
    return b.add(
        b.mul(b.expandDims(b.sub(high, at), 3), read.apply(low)),
        b.mul(b.expandDims(b.sub(at, low), 3), read.apply(high)));
  }

  /** The pixels at whole coordinates, with the fill value outside the image. */
  private static Value pixels(Builder b, Value images, Value y, Value x, Value fill) {
    Value zero = b.like(x, 0);
    Value height = b.extent(images, 1);
    Value width = b.extent(images, 2);
    Value inside =
        b.and(
            b.within(y, zero, b.cast(b.add(height, -1), DType.F32)),
            b.within(x, zero, b.cast(b.add(width, -1), DType.F32)));
    UnaryOperator<Value> index = at -> b.cast(b.select(inside, at, zero), DType.I32);
    Value image = b.along(0, 3, b.iota(b.extent(images, 0)));
    Value cell = b.add(b.mul(b.add(b.mul(image, height), index.apply(y)), width), index.apply(x));
    return b.select(b.expandDims(inside, 3), b.gather(b.flatten(images, 3), cell, 0), fill);
  }
}
