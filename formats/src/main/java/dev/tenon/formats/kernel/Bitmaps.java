package dev.tenon.formats.kernel;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.nn.Payloads.DecodeImage.Frames;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.awt.image.BufferedImage;
import java.awt.image.IndexColorModel;
import java.awt.image.Raster;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.stream.IntStream;
import javax.imageio.ImageReader;
import javax.imageio.metadata.IIOMetadataNode;

/** Decodes GIF and BMP files as TensorFlow does. */
final class Bitmaps {
  private static final int BMP_BITS_AT = 28;

  private Bitmaps() {}

  /** Each frame is painted over the one before it, and the first over black. */
  static Tensor gif(String file, int channels, Frames wanted) throws IOException {
    if (channels != 0 && channels != 3) throw ImageSource.lacksChannels("GIF", channels);
    if (wanted == Frames.NONE)
      throw Code.UNSUPPORTED_OP
          .refuse("a GIF file would give this op a result of another rank")
          .hint(
              "export the model with decode_image(..., expand_animations=False), or with decode_gif");
    try (ImageSource source = new ImageSource("gif", file)) {
      ImageReader reader = source.reader;
      int stored = reader.getNumImages(true);
      if (stored < 1) throw ImageSource.damaged("it has no frames");
      if (wanted == Frames.ONLY && stored > 1)
        throw Code.BAD_INPUT.refuse("the GIF file has %d frames, and the model takes one", stored);
      int count = wanted == Frames.ALL ? stored : 1;
      int height = 0;
      int width = 0;
      for (int i = 0; i < count; i++) {
        height = Math.max(height, reader.getHeight(i));
        width = Math.max(width, reader.getWidth(i));
      }
      TensorBuffer out =
          new TensorBuffer(ImageSource.checked(TensorType.of(DType.U8, count, height, width, 3)));
      long size = 3L * height * width;
      for (int i = 0; i < count; i++) {
        if (i > 0) MemorySegment.copy(out.bytes(), (i - 1) * size, out.bytes(), i * size, size);
        BufferedImage frame = reader.read(i);
        int left = offset(reader, i, "imageLeftPosition");
        int top = offset(reader, i, "imageTopPosition");
        for (int y = 0; y < Math.min(frame.getHeight(), height - top); y++) {
          for (int x = 0; x < Math.min(frame.getWidth(), width - left); x++) {
            int argb = frame.getRGB(x, y);
            for (int channel = 0; channel < 3 && argb >>> 24 != 0; channel++)
              out.setLong(
                  i * size + 3 * ((long) (top + y) * width + left + x) + channel,
                  sample(argb, channel));
          }
        }
      }
      return out.freeze();
    }
  }

  private static int offset(ImageReader reader, int frame, String name) throws IOException {
    IIOMetadataNode root =
        (IIOMetadataNode) reader.getImageMetadata(frame).getAsTree("javax_imageio_gif_image_1.0");
    return Integer.parseInt(
        ((IIOMetadataNode) root.getElementsByTagName("ImageDescriptor").item(0))
            .getAttribute(name));
  }

  /** TensorFlow takes a byte for a grey whatever the palette says, so only greys are accepted. */
  static Tensor bmp(String file, int wanted) throws IOException {
    int bits = file.length() > BMP_BITS_AT ? file.charAt(BMP_BITS_AT) : 0;
    if (bits != 8 && bits != 24 && bits != 32)
      throw ImageSource.damaged("it has " + bits + " bits for each pixel");
    if (wanted == 1) throw ImageSource.lacksChannels("BMP", wanted);
    try (ImageSource source = new ImageSource("bmp", file)) {
      TensorType type = source.type(DType.U8, wanted != 0 ? wanted : bits / 8);
      BufferedImage image = source.reader.read(0);
      if (image.getColorModel() instanceof IndexColorModel
          && IntStream.range(0, 256)
              .anyMatch(i -> image.getColorModel().getRGB(i) != (0xFF000000 | i * 0x010101)))
        throw Code.UNSUPPORTED_OP
            .refuse("a BMP file with a palette of colours is not supported")
            .hint("save it with 24 bits for each pixel");
      Raster raster = image.getRaster();
      // ImageIO has no band for the fourth byte of most files, but keeps it in the pixel's word.
      return ImageSource.frame(
          type,
          (x, y, channel) ->
              bits == 32
                  ? sample(((int[]) raster.getDataElements(x, y, null))[0], channel)
                  : channel == 3 ? 255 : raster.getSample(x, y, bits == 8 ? 0 : channel));
    }
  }

  /** The channels are red, green, blue and alpha. */
  private static int sample(int argb, int channel) {
    return Integer.rotateLeft(argb, Byte.SIZE * (channel + 2)) & 0xFF;
  }
}
