package dev.tenon.formats.kernel;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.strings.ByteStrings;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.util.Iterator;
import javax.imageio.ImageIO;
import javax.imageio.ImageReader;
import javax.imageio.stream.MemoryCacheImageInputStream;

/** The JDK's reader for an image file in memory, which keeps the limits and tolerates no damage. */
final class ImageSource implements AutoCloseable {
  private static final long MOST_PIXELS = 1L << 27;

  /** One sample of a decoded image. */
  interface Sample {
    int at(int x, int y, int channel);
  }

  final ImageReader reader;

  ImageSource(String format, String file) {
    // An application's plug-ins come first, and might give other samples.
    Iterator<ImageReader> readers = ImageIO.getImageReadersByFormatName(format);
    ImageReader found = readers.next();
    while (!found.getClass().getModule().equals(ImageIO.class.getModule())) found = readers.next();
    reader = found;
    reader.setInput(
        new MemoryCacheImageInputStream(new ByteArrayInputStream(ByteStrings.bytes(file))),
        /* seekForwardOnly= */ false,
        /* ignoreMetadata= */ true);
    // The JPEG reader fills what is missing with grey, and only warns.
    reader.addIIOReadWarningListener(
        (_, warning) -> {
          if (warning.matches("(?is).*(truncated|premature).*")) throw damaged(warning);
        });
  }

  /** The type of the first frame, which is known to be within the limits before it is decoded. */
  TensorType type(DType dtype, int channels) throws IOException {
    return checked(TensorType.of(dtype, 1, reader.getHeight(0), reader.getWidth(0), channels));
  }

  static TensorType checked(TensorType frames) {
    if (frames.shape().slice(0, 3).count() > MOST_PIXELS)
      throw Code.LIMIT
          .refuse("the image has more than %,d pixels", MOST_PIXELS)
          .hint("scale it down");
    Limit.TENSOR_BYTES.check(frames.byteSize(), frames);
    return frames;
  }

  static Tensor frame(TensorType type, Sample sample) {
    int width = (int) type.shape().size(2);
    int channels = (int) type.shape().size(3);
    return Tensor.ofLongs(
        type,
        i -> sample.at((int) i / channels % width, (int) i / channels / width, (int) i % channels));
  }

  static Refusal damaged(String cause) {
    return Code.BAD_INPUT.refuse("the image cannot be decoded (%s)", cause);
  }

  static Refusal lacksChannels(String format, int channels) {
    return Code.BAD_INPUT.refuse("a %s file cannot be decoded to %d channels", format, channels);
  }

  @Override
  public void close() {
    reader.dispose();
  }
}
