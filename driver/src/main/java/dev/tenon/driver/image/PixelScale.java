package dev.tenon.driver.image;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.Arrays;
import java.util.List;
import java.util.function.LongToDoubleFunction;
import java.util.stream.IntStream;

/**
 * How a pixel from 0 to 255 becomes an input: {@code (pixel - mean) / deviation}. Each list has one
 * number, or one for each channel, or none if it was not given.
 */
public record PixelScale(List<Double> means, List<Double> deviations) {
  public static final PixelScale NONE = new PixelScale(List.of(), List.of());

  public boolean isGiven() {
    return !means.isEmpty() || !deviations.isEmpty();
  }

  /** A model that takes bytes, or plain integers, takes the pixels themselves. */
  public static boolean takesPixels(TensorType input) {
    DType dtype = input.dtype();
    return dtype.isInteger() && (dtype.bits() == Byte.SIZE || !input.isQuantized());
  }

  /** Without a scale, an input that needs one gets numbers from 0 to 1. */
  public Tensor apply(Picture.Fitted fitted, TensorType type) {
    Tensor pixels = fitted.pixels();
    DType dtype = type.dtype();
    if (!dtype.isReal())
      throw Code.BAD_INPUT
          .refuse("an image cannot be the input %s", type)
          .hint("give it as a .npy file");
    TensorType result = type.with(pixels.shape());
    if (!isGiven() && takesPixels(type))
      return Tensor.ofLongs(
          result, i -> Math.round(pixels.getDouble(i)) + (dtype == DType.I8 ? Byte.MIN_VALUE : 0));
    double[] mean = perChannel(Setting.MEAN, means, 0, fitted.channels());
    double[] deviation =
        perChannel(Setting.STD, deviations, means.isEmpty() ? 255 : 1, fitted.channels());
    if (Arrays.stream(deviation).anyMatch(each -> each == 0))
      throw Code.BAD_INPUT.refuse("%s cannot be 0", Setting.STD);
    LongToDoubleFunction real =
        i -> (pixels.getDouble(i) - mean[fitted.channel(i)]) / deviation[fitted.channel(i)];
    if (dtype.isFloat()) return Tensor.ofDoubles(result, real);
    if (!type.isQuantized())
      throw Code.BAD_INPUT
          .refuse("the input %s has no scale, so it takes pixels as they are", type)
          .hint("leave out " + Setting.MEAN + " and " + Setting.STD);
    Affine grid = Affine.of(type);
    return Tensor.ofLongs(result, i -> grid.quantize((float) real.applyAsDouble(i)));
  }

  private static double[] perChannel(
      Setting setting, List<Double> given, double otherwise, int channels) {
    if ((given.size() > 1 && given.size() != channels)
        || !given.stream().allMatch(Double::isFinite))
      throw Code.BAD_INPUT.refuse(
          "%s needs one finite number, or one for each of the input's %d channels",
          setting, channels);
    return IntStream.range(0, channels)
        .mapToDouble(c -> given.isEmpty() ? otherwise : given.get(c % given.size()))
        .toArray();
  }
}
