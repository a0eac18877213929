package dev.tenon.api;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.driver.image.Pixels;
import java.awt.image.BufferedImage;
import java.io.IOException;
import java.nio.file.Path;
import javax.imageio.ImageIO;

/**
 * Decodes calibration photos with the JDK alone, so that the library needs no more dependencies.
 * Only a conversion that has photos loads this class, and with it the module java.desktop.
 */
final class PhotoDecoder {
  /** Where red, green, blue and alpha are in a packed pixel. */
  private static final int[] SHIFTS = {16, 8, 0, 24};

  private PhotoDecoder() {}

  static Pixels read(Path file) {
    BufferedImage image;
    try {
      image = ImageIO.read(file.toFile());
    } catch (IOException | RuntimeException e) {
      // Damage makes the readers throw unchecked exceptions too.
      throw Code.DAMAGED_FILE.refuse("%s cannot be decoded (%s)", file, e.getMessage());
    }
    if (image == null) throw Code.WRONG_FORMAT.refuse("%s is not an image", file);
    // The JDK takes stored greys for amounts of light, and would brighten them on the way to RGB.
    boolean grey = image.getColorModel().getNumColorComponents() == 1;
    float greyUnit = Pixels.FULL / (float) ((1L << image.getColorModel().getComponentSize(0)) - 1);
    return new Pixels(
        image.getWidth(),
        image.getHeight(),
        (x, y, channel) ->
            grey && channel != Pixels.ALPHA
                ? greyUnit * image.getRaster().getSampleFloat(x, y, 0)
                : (image.getRGB(x, y) >> SHIFTS[channel]) & Pixels.FULL);
  }
}
