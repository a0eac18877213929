package dev.tenon.formats.kernel;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.eval.strings.ByteStrings;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.awt.image.Raster;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.zip.CRC32;

/**
 * Decodes a PNG file to the samples that libpng gives TensorFlow. ImageIO sees only the critical
 * chunks, so that it gives the stored samples. Their checksums are checked here, which it does not.
 */
final class Png {
  static final String SIGNATURE = "\211PNG\r\n\032\n";

  // The bits of the colour type.
  private static final int PALETTE = 1;
  private static final int COLOUR = 2;
  private static final int ALPHA = 4;

  /** The shares of red, green and blue in grey, out of 2^15. */
  private static final int[] LUMA = {9797, 19234, 3737};

  private static final double SRGB_GAMMA = 0.45455;

  private final Map<String, ByteBuffer> chunks = new HashMap<>();
  private final StringBuilder critical = new StringBuilder(SIGNATURE);
  private final int depth;
  private final int colourType;

  Png(String file) {
    ByteBuffer bytes = ByteBuffer.wrap(ByteStrings.bytes(file));
    for (int at = SIGNATURE.length(); !chunks.containsKey("IEND"); ) {
      int length = at + 12 <= file.length() ? bytes.getInt(at) : -1;
      if (length < 0 || length > file.length() - at - 12)
        throw ImageSource.damaged("it is cut short");
      String name = file.substring(at + 4, at + 8);
      CRC32 sum = new CRC32();
      sum.update(bytes.slice(at + 4, length + 4));
      boolean intact = (int) sum.getValue() == bytes.getInt(at + 8 + length);
      if (intact) chunks.putIfAbsent(name, bytes.slice(at + 8, length));
      if (Character.isUpperCase(name.charAt(0))) {
        if (!intact) throw ImageSource.damaged("a checksum is wrong");
        critical.append(file, at, at + length + 12);
      }
      at += length + 12;
    }
    depth = chunk("IHDR").get(8);
    colourType = chunk("IHDR").get(9);
  }

  private ByteBuffer chunk(String name) {
    ByteBuffer chunk = chunks.get(name);
    if (chunk == null) throw ImageSource.damaged("it has no " + name);
    return chunk;
  }

  private boolean has(int bit) {
    return (colourType & bit) != 0;
  }

  /** Gives 16 bits for each sample if it is to be wide, and otherwise 8. */
  Tensor decode(int wanted, boolean wide) throws IOException {
    boolean transparent = has(ALPHA) || (has(PALETTE) && chunks.containsKey("tRNS"));
    int channels = wanted != 0 ? wanted : (has(COLOUR) ? 3 : 1) + (transparent ? 1 : 0);
    double gamma = channels == 1 && has(COLOUR) ? gamma() : 1;
    try (ImageSource source = new ImageSource("png", critical.toString())) {
      TensorType type = source.type(wide ? DType.U16 : DType.U8, channels);
      Raster stored = source.reader.read(0).getRaster();
      return ImageSource.frame(
          type,
          (x, y, channel) -> {
            int sample =
                channels % 2 == 0 && channel == channels - 1
                    ? alpha(stored, x, y)
                    : channels == 1 && has(COLOUR)
                        ? grey(stored, x, y, gamma)
                        : colour(stored, x, y, channel);
            return depth == 16 ? (wide ? sample : sample >> 8) : wide ? sample * 0x101 : sample;
          });
    }
  }

  private int colour(Raster stored, int x, int y, int channel) {
    if (has(PALETTE)) return entry("PLTE", 3 * stored.getSample(x, y, 0) + channel, 0);
    int sample = stored.getSample(x, y, has(COLOUR) ? channel : 0);
    return depth < 8 ? sample * 255 / ((1 << depth) - 1) : sample;
  }

  private int entry(String table, int at, int otherwise) {
    return at < chunk(table).limit() ? Byte.toUnsignedInt(chunk(table).get(at)) : otherwise;
  }

  private int alpha(Raster stored, int x, int y) {
    if (has(ALPHA)) return stored.getSample(x, y, stored.getNumBands() - 1);
    // TensorFlow fills in the largest stored sample, even where that has fewer than 8 bits.
    if (!chunks.containsKey("tRNS")) return (1 << depth) - 1;
    if (has(PALETTE)) return entry("tRNS", stored.getSample(x, y, 0), 255);
    for (int band = 0; band < stored.getNumBands(); band++) {
      if (stored.getSample(x, y, band) != chunk("tRNS").getChar(2 * band))
        return depth == 16 ? 0xFFFF : 0xFF;
    }
    return 0;
  }

  /** The gamma under which libpng mixes colours to grey. It takes one near 1 for 1. */
  private double gamma() {
    double gamma =
        chunks.containsKey("sRGB")
            ? SRGB_GAMMA
            : chunks.containsKey("gAMA") ? chunk("gAMA").getInt(0) / 1e5 : 1;
    boolean linear = gamma <= 0 || Math.abs(gamma - 1) <= 0.05;
    if (!linear && depth == 16)
      throw Code.UNSUPPORTED_OP
          .refuse("a 16-bit colour PNG file with a gamma cannot be decoded to grey")
          .hint("decode it to three channels");
    return linear ? 1 : gamma;
  }

  private int grey(Raster stored, int x, int y, double gamma) {
    int red = colour(stored, x, y, 0);
    if (red == colour(stored, x, y, 1) && red == colour(stored, x, y, 2)) return red;
    // libpng truncates the sum in its plainest case, and rounds it in the others.
    long sum = gamma == 1 && depth < 16 ? 0 : 1 << 14;
    for (int channel = 0; channel < LUMA.length; channel++)
      sum += (long) LUMA[channel] * power(colour(stored, x, y, channel), 1 / gamma);
    return power((int) (sum >> 15), gamma);
  }

  private static int power(int sample, double exponent) {
    return exponent == 1
        ? sample
        : (int) Math.round(255 * StrictMath.pow(sample / 255.0, exponent));
  }
}
