package dev.tenon.cli;

import static dev.tenon.driver.image.Pixels.ALPHA;
import static dev.tenon.driver.image.Pixels.FULL;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.driver.image.Pixels.Samples;
import java.awt.color.ColorSpace;
import java.awt.image.BufferedImage;
import java.awt.image.ColorModel;
import java.awt.image.DataBuffer;
import java.awt.image.Raster;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * Turns an image's stored samples into red, green, blue and alpha. Colour profiles and gamma are
 * ignored, as they are by TensorFlow and Pillow, through which a model saw its training images.
 * Java's own {@code getRGB} would apply them.
 */
final class Colours {
  /** The chroma of a grey. */
  private static final int NEUTRAL = 128;

  private Colours() {}

  static Samples of(BufferedImage image) {
    ColorModel model = image.getColorModel();
    Raster raster = image.getRaster();
    int colours = model.getNumColorComponents();
    if (raster.getNumBands() < colours) return indexed(image);
    if (raster.getNumBands() > colours + 1)
      throw unreadable("has " + raster.getNumBands() + " channels");
    Samples stored = scaled(raster, model);
    Samples alpha = model.hasAlpha() ? (x, y, _) -> stored.at(x, y, colours) : (_, _, _) -> FULL;
    Samples straight =
        model.isAlphaPremultiplied()
            ? (x, y, band) -> withoutAlpha(stored.at(x, y, band), alpha.at(x, y, ALPHA))
            : stored;
    Samples rgb =
        switch (model.getColorSpace().getType()) {
          case ColorSpace.TYPE_GRAY -> (x, y, _) -> straight.at(x, y, 0);
          case ColorSpace.TYPE_RGB -> straight;
          case ColorSpace.TYPE_CMYK -> fromInks(straight);
          default -> throw unreadable("is neither grey, RGB nor CMYK");
        };
    return (x, y, channel) -> (channel == ALPHA ? alpha : rgb).at(x, y, channel);
  }

  /**
   * @param chroma whether the first three bands are YCbCr
   */
  static Samples ofJpeg(Raster raster, boolean chroma) {
    Samples stored = raster::getSampleFloat;
    Samples rgb =
        switch (raster.getNumBands()) {
          case 1 -> (x, y, _) -> stored.at(x, y, 0);
          case 3 -> chroma ? fromChroma(stored) : stored;
          case 4 -> {
            // A JPEG stores 255 for no ink. YCCK inverts the three colours once more.
            Samples colours = fromChroma(stored);
            yield fromInks(
                (x, y, band) ->
                    chroma && band < 3 ? colours.at(x, y, band) : FULL - stored.at(x, y, band));
          }
          default -> throw unreadable("has " + raster.getNumBands() + " channels");
        };
    return (x, y, channel) -> channel == ALPHA ? FULL : rgb.at(x, y, channel);
  }

  static Refusal unreadable(String property) {
    return Code.WRONG_FORMAT
        .refuse("the image %s, so Tenon cannot tell what a model should see", property)
        .hint("save it as a PNG, or give the model's input as a .npy file");
  }

  /** A palette holds plain ARGB, to which no profile is applied. */
  private static Samples indexed(BufferedImage image) {
    return (x, y, channel) ->
        (image.getRGB(x, y) >>> (channel == ALPHA ? 24 : 16 - 8 * channel)) & FULL;
  }

  private static Samples scaled(Raster raster, ColorModel model) {
    int type = raster.getDataBuffer().getDataType();
    if (type == DataBuffer.TYPE_FLOAT || type == DataBuffer.TYPE_DOUBLE) {
      // A file does not say which float is white. The convention is 1, and other data has no white.
      if (!IntStream.range(0, raster.getHeight()).allMatch(y -> isWithinUnit(raster, y)))
        throw unreadable("has floats outside 0 to 1");
      return (x, y, band) -> (float) (raster.getSampleDouble(x, y, band) * FULL);
    }
    int[] bits = model.getComponentSize();
    if (Arrays.stream(bits).anyMatch(each -> each > Short.SIZE))
      throw unreadable("has integers of more than 16 bits");
    return (x, y, band) -> toByteRange(raster.getSample(x, y, band), bits[band]);
  }

  private static boolean isWithinUnit(Raster raster, int y) {
    return Arrays.stream(raster.getPixels(0, y, raster.getWidth(), 1, (double[]) null))
        .allMatch(sample -> sample >= 0 && sample <= 1);
  }

  private static float toByteRange(int sample, int bits) {
    return (float) ((double) sample * FULL / ((1 << bits) - 1));
  }

  private static float withoutAlpha(float sample, float alpha) {
    return alpha == 0 ? 0 : Math.min(FULL, sample * FULL / alpha);
  }

  /** Cyan, magenta and yellow each take away one colour, and black takes away all three. */
  private static Samples fromInks(Samples inks) {
    return (x, y, channel) -> (FULL - inks.at(x, y, channel)) * (FULL - inks.at(x, y, 3)) / FULL;
  }

  /** The formulas of JFIF (ITU-T T.871). */
  private static Samples fromChroma(Samples stored) {
    return (x, y, channel) -> {
      double blue = stored.at(x, y, 1) - NEUTRAL;
      double red = stored.at(x, y, 2) - NEUTRAL;
      double difference =
          switch (channel) {
            case 0 -> 1.402 * red;
            case 1 -> -0.344136 * blue - 0.714136 * red;
            default -> 1.772 * blue;
          };
      return Math.clamp(Math.round(stored.at(x, y, 0) + difference), 0, FULL);
    };
  }
}
