package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.tensor.DType;
import java.util.List;

/** Reads channels-last images at positions that come from data, and may lie between pixels. */
final class Sampler {
  /** A whole position on one spatial axis, as a float, and how much it counts. */
  record Tap(Value position, Value weight) {
    /** The same tap, without weight unless the condition holds. */
    Tap only(Builder b, Value condition) {
      return new Tap(position, b.select(condition, weight, b.like(weight, 0)));
    }
  }

  private final Value images;
  private final Value pixels;
  private final Value image;

  /** The i32 {@code image} says which image each sample is from, and broadcasts against taps. */
  Sampler(Builder b, Value images, Value image) {
    this.images = images;
    this.image = image;
    pixels = b.flatten(images, images.rank() - 1);
  }

  /** The two taps of linear interpolation. */
  static List<Tap> linear(Builder b, Value at) {
    Value below = b.floor(at);
    Value fraction = b.sub(at, below);
    return List.of(
        new Tap(below, b.sub(b.like(at, 1), fraction)), new Tap(b.add(below, 1), fraction));
  }

  /** The extent of a spatial axis, in the type of the pixels. */
  Value extent(Builder b, int axis) {
    return b.cast(b.extent(images, axis + 1), images.dtype());
  }

  /** The same tap, without weight if it is outside the image. */
  Tap inside(Builder b, Tap tap, int axis) {
    return tap.only(b, b.within(tap.position, b.like(images, 0), b.add(extent(b, axis), -1)));
  }

  /** The pixels at whole positions, one for each spatial axis. Outside, the edge is repeated. */
  Value read(Builder b, List<Value> positions) {
    Value row = image;
    for (int axis = 0; axis < positions.size(); axis++) {
      Value extent = b.extent(images, axis + 1);
      // The first clamp keeps the cast in range, and the second deals with a NaN.
      Value whole = b.cast(b.clamp(positions.get(axis), 0, 1 << 30), DType.I32);
      row = b.add(b.mul(row, extent), Positions.clamped(b, whole, b.add(extent, -1)));
    }
    return b.gather(pixels, row, 0);
  }

  /** Combines the weighted pixels of every choice of one tap for each spatial axis. */
  Value combine(Builder b, Binary.Kind kind, List<List<Tap>> taps) {
    return combine(b, kind, taps, List.of());
  }

  private Value combine(Builder b, Binary.Kind kind, List<List<Tap>> taps, List<Tap> chosen) {
    if (chosen.size() < taps.size()) {
      return taps.get(chosen.size()).stream()
          .map(tap -> combine(b, kind, taps, Lists.concat(chosen, List.of(tap))))
          .reduce((lhs, rhs) -> b.binary(kind, lhs, rhs))
          .orElseThrow();
    }
    Value product = chosen.stream().map(Tap::weight).reduce(b::mul).orElseThrow();
    Value weight = product.rank() == 0 ? product : b.expandDims(product, product.rank());
    Value pixel = read(b, chosen.stream().map(Tap::position).toList());
    // A tap without weight may have read a NaN or an infinity that is not its own.
    return b.select(b.equal(weight, 0), b.like(pixel, 0), b.mul(pixel, weight));
  }
}
