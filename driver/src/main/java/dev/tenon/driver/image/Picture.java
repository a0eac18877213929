package dev.tenon.driver.image;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import java.util.Arrays;
import java.util.stream.IntStream;

/** An image, as the input of a model. */
public final class Picture {
  /** The share of a photo that the usual crop keeps: 224 pixels of 256. */
  private static final double CROP = 0.875;

  /** The shares of red, green and blue in grey, from ITU-R BT.601. */
  private static final double[] LUMA = {0.299, 0.587, 0.114};

  /**
   * The image in an input's shape, with values from 0 to 255.
   *
   * @param resizing what was done to its size, or nothing
   * @param stride how many elements lie between two channels of a pixel
   */
  public record Fitted(Tensor pixels, int channels, long stride, String resizing) {
    int channel(long element) {
      return (int) (element / stride % channels);
    }
  }

  private final Pixels image;

  public Picture(Pixels image) {
    this.image = image;
  }

  /**
   * Stretches the image to an input of one sample, whose channels come last, first or not at all.
   */
  public Fitted fit(Shape input) {
    return fit(input, false);
  }

  /**
   * Fits the middle of the image without stretching it, as classifiers are evaluated. An image that
   * has the input's size already is taken whole.
   */
  public Fitted cropTo(Shape input) {
    return fit(input, true);
  }

  private Fitted fit(Shape input, boolean crops) {
    long[] sizes = input.partialSizes();
    int rank = sizes.length;
    boolean last = rank >= 3 && isChannels(sizes[rank - 1]);
    boolean first = !last && rank >= 3 && isChannels(sizes[rank - 3]);
    int spatial = rank - (last ? 3 : 2);
    int batches = first ? spatial - 1 : spatial;
    // An open batch before two sizes of 1 is more likely a table of features than an image.
    if (rank < 2
        || rank > 4
        || (rank == 4 && !last && !first)
        || (rank == 2 && Math.abs(sizes[0]) == 1)
        || Arrays.stream(sizes, 0, batches).anyMatch(size -> Math.abs(size) != 1)
        || Arrays.stream(sizes).anyMatch(size -> size == 0)) {
      throw Code.BAD_INPUT
          .refuse("an image does not fit an input of the shape %s", Arrays.toString(sizes))
          .hint(
              "an image needs one sample of a height, a width and 1, 3 or 4 channels; give other data as a .npy file");
    }
    Arrays.fill(sizes, 0, batches, 1);
    if (sizes[spatial] < 0) sizes[spatial] = image.height();
    if (sizes[spatial + 1] < 0) sizes[spatial + 1] = image.width();
    if ((double) sizes[spatial] * (double) sizes[spatial + 1] > Pixels.MOST_PIXELS)
      throw Code.LIMIT.refuse(
          "an input of the shape %s is too large for an image", Arrays.toString(sizes));
    int height = (int) sizes[spatial];
    int width = (int) sizes[spatial + 1];
    boolean same = width == image.width() && height == image.height();
    if (crops && !same) {
      double zoom =
          CROP * Math.min((double) image.width() / width, (double) image.height() / height);
      Pixels middle =
          image.centre(
              (int) Math.max(1, Math.round(zoom * width)),
              (int) Math.max(1, Math.round(zoom * height)));
      return new Picture(middle).fit(Shape.of(sizes));
    }
    int channels = last ? (int) sizes[rank - 1] : first ? (int) sizes[rank - 3] : 1;
    int stride = last ? 1 : height * width;
    float[] pixels = new float[height * width * channels];
    for (int channel = 0; channel < channels; channel++) {
      float[] wide = resampleRows(plane(channel, channels), image.height(), width);
      float[] plane = resampleRows(wide, width, height);
      for (int i = 0; i < plane.length; i++)
        pixels[last ? i * channels + channel : channel * stride + i] = plane[i];
    }
    return new Fitted(
        Tensor.floats(Shape.of(sizes), pixels),
        channels,
        stride,
        same
            ? ""
            : "the image is resized from "
                + image.width()
                + "x"
                + image.height()
                + " to "
                + width
                + "x"
                + height);
  }

  private static boolean isChannels(long size) {
    return size == 1 || size == 3 || size == 4;
  }

  private float[] plane(int channel, int channels) {
    if (channels > 1) return image.plane(channel);
    Pixels.Samples colours = image.samples();
    Pixels.Samples grey =
        (x, y, _) ->
            (float)
                (LUMA[0] * colours.at(x, y, 0)
                    + LUMA[1] * colours.at(x, y, 1)
                    + LUMA[2] * colours.at(x, y, 2));
    return new Pixels(image.width(), image.height(), grey).plane(0);
  }

  /**
   * Gives each row a new length, and transposes the result, so that two calls resize both ways. The
   * filter is a triangle that widens when shrinking, as in {@code tf.image.resize(antialias=True)}.
   */
  private static float[] resampleRows(float[] plane, int rows, int length) {
    int old = plane.length / rows;
    double ratio = (double) old / length;
    double radius = Math.max(1, ratio);
    float[] result = new float[Math.multiplyExact(rows, length)];
    for (int x = 0; x < length; x++) {
      double centre = (x + 0.5) * ratio - 0.5;
      int from = (int) Math.max(0, Math.ceil(centre - radius));
      double[] weights =
          IntStream.rangeClosed(from, (int) Math.min(old - 1, Math.floor(centre + radius)))
              .mapToDouble(i -> 1 - Math.abs(i - centre) / radius)
              .toArray();
      double total = Arrays.stream(weights).sum();
      for (int row = 0; row < rows; row++) {
        double sum = 0;
        for (int i = 0; i < weights.length; i++) sum += weights[i] * plane[row * old + from + i];
        result[x * rows + row] = (float) (sum / total);
      }
    }
    return result;
  }
}
