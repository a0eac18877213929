package dev.tenon.formats.kernel;

import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.awt.image.Raster;
import java.io.IOException;
import java.util.stream.IntStream;

/**
 * Decodes a JPEG file as libjpeg does with its accurate inverse DCT. ImageIO gives the stored
 * components, and they become colours here, since it would apply the file's colour profile.
 */
final class Jpeg {
  static final String SIGNATURE = "\377\330\377";

  private static final int START_OF_SCAN = 0xDA;
  private static final int JFIF = 0xE0;
  private static final int ADOBE = 0xEE;

  /** The shares of Cb and Cr in red, green and blue, from JFIF, out of 2^16. */
  private static final int[][] CHROMA = {{0, 91881}, {-22554, -46802}, {116130, 0}};

  /** The shares of red, green and blue in grey, out of 2^16. */
  private static final int[] LUMA = {19595, 38470, 7471};

  /** What the header says of the components: how many, and whether they are YCbCr or YCCK. */
  private record Components(int count, boolean chroma, boolean adobe) {}

  private Jpeg() {}

  static Tensor decode(String file, int wanted) throws IOException {
    Components stored = components(file);
    int channels = wanted != 0 ? wanted : Math.min(stored.count, 3);
    if (channels != 3 && (channels != 1 || stored.count == 4))
      throw ImageSource.lacksChannels("JPEG", channels);
    try (ImageSource source = new ImageSource("jpeg", file)) {
      TensorType type = source.type(DType.U8, channels);
      Raster raster = source.reader.readRaster(0, null);
      return ImageSource.frame(
          type,
          (x, y, channel) -> {
            if (stored.count == 1 || (channels == 1 && stored.chroma))
              return raster.getSample(x, y, 0);
            if (channels == 1)
              return (IntStream.range(0, 3).map(i -> LUMA[i] * raster.getSample(x, y, i)).sum()
                      + (1 << 15))
                  >> 16;
            int colour =
                stored.chroma ? fromChroma(raster, x, y, channel) : raster.getSample(x, y, channel);
            if (stored.count == 3) return colour;
            // Adobe's files hold the inks inverted.
            int ink = stored.chroma ? 255 - colour : colour;
            int black = raster.getSample(x, y, 3);
            return (stored.adobe ? ink * black : (255 - ink) * (255 - black)) / 255;
          });
    }
  }

  private static int fromChroma(Raster raster, int x, int y, int channel) {
    int offset =
        CHROMA[channel][0] * (raster.getSample(x, y, 1) - 128)
            + CHROMA[channel][1] * (raster.getSample(x, y, 2) - 128);
    return Math.clamp(raster.getSample(x, y, 0) + (long) ((offset + (1 << 15)) >> 16), 0, 255);
  }

  /** Follows libjpeg's rules. ImageIO's own account of the header rejects many real photographs. */
  private static Components components(String file) {
    boolean jfif = false;
    int transform = -1;
    String frame = "";
    for (int at = file.indexOf(0xFF, 2);
        at >= 0 && at + 4 <= file.length() && file.charAt(at + 1) != START_OF_SCAN;
        at = file.indexOf(0xFF, at + 1)) {
      int marker = file.charAt(at + 1);
      if (marker == 0xFF || marker == 0) continue;
      int end = at + 2 + (file.charAt(at + 2) << 8 | file.charAt(at + 3));
      String body = file.substring(at + 4, Math.clamp(end, at + 4, file.length()));
      jfif |= marker == JFIF && body.startsWith("JFIF\0");
      if (marker == ADOBE && body.startsWith("Adobe") && body.length() > 11)
        transform = body.charAt(11);
      // These start a baseline, an extended and a progressive frame.
      if (marker >= 0xC0 && marker <= 0xC2) frame = body;
      at = end - 1;
    }
    if (frame.length() < 9) throw ImageSource.damaged("it has no baseline or progressive frame");
    int count = frame.charAt(5);
    return new Components(
        count,
        count == 4
            ? transform > 0
            : jfif || (transform < 0 ? frame.charAt(6) != 'R' : transform > 0),
        transform >= 0);
  }
}
