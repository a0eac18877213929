package dev.tenon.cli;

import com.drew.imaging.ImageMetadataReader;
import com.drew.imaging.ImageProcessingException;
import com.drew.metadata.Directory;
import com.drew.metadata.Metadata;
import com.drew.metadata.adobe.AdobeJpegDirectory;
import com.drew.metadata.exif.ExifIFD0Directory;
import com.drew.metadata.gif.GifHeaderDirectory;
import com.drew.metadata.jfif.JfifDirectory;
import com.drew.metadata.jpeg.JpegDirectory;
import com.drew.metadata.png.PngDirectory;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.driver.image.Pixels;
import java.awt.image.BufferedImage;
import java.awt.image.ColorModel;
import java.awt.image.WritableRaster;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import javax.imageio.ImageIO;
import javax.imageio.ImageReadParam;
import javax.imageio.ImageReader;
import javax.imageio.ImageTypeSpecifier;
import javax.imageio.stream.FileImageInputStream;
import javax.imageio.stream.ImageInputStream;
import org.jspecify.annotations.Nullable;

/**
 * Decodes the first image of a file, and turns it upright. ImageIO gives the stored samples, with
 * TwelveMonkeys' plug-in for TIFF, and metadata-extractor gives the tags that say what they mean.
 */
final class ImageFile {

  /** TIFF's numbers for grey (either way round), RGB, a palette, CMYK and YCbCr. */
  private static final Set<Integer> PHOTOMETRICS = Set.of(0, 1, 2, 3, 5, 6);

  // These are values of TIFF's PhotometricInterpretation, SampleFormat, ExtraSamples and
  // Compression.
  private static final int GREY = 1;
  private static final int RGB = 2;
  private static final int UNSIGNED = 1;
  private static final int FLOAT = 3;
  private static final int NOT_ALPHA = 0;
  private static final Set<Integer> JPEG_COMPRESSIONS = Set.of(6, 7);

  private final ImageReader reader;
  private final Metadata metadata;

  private ImageFile(ImageReader reader, Metadata metadata) {
    this.reader = reader;
    this.metadata = metadata;
  }

  static Pixels read(Path file) {
    try (ImageInputStream in = new FileImageInputStream(file.toFile())) {
      Iterator<ImageReader> readers = ImageIO.getImageReaders(in);
      if (!readers.hasNext()) {
        throw Code.WRONG_FORMAT
            .refuse("it is neither NumPy data nor an image")
            .hint("give a .npz, .npy, .png, .jpg, .gif, .bmp or .tiff file");
      }
      ImageReader reader = readers.next();
      try {
        reader.setInput(in, /* seekForwardOnly= */ false, /* ignoreMetadata= */ true);
        // The JPEG reader fills what is missing with grey, and only warns.
        reader.addIIOReadWarningListener(
            (_, warning) -> {
              if (warning.matches("(?is).*(truncated|premature|corrupt).*")) throw damaged(warning);
            });
        if ((long) reader.getWidth(0) * reader.getHeight(0) > Pixels.MOST_PIXELS)
          throw Code.LIMIT
              .refuse("it has more than %,d pixels", Pixels.MOST_PIXELS)
              .hint("scale it down");
        return new ImageFile(reader, ImageMetadataReader.readMetadata(file.toFile())).decode();
      } finally {
        reader.dispose();
      }
    } catch (Refusal refusal) {
      throw refusal.about(file);
    } catch (IOException | ImageProcessingException | RuntimeException e) {
      // Damage makes the readers throw unchecked exceptions too.
      throw damaged(e.getMessage()).about(file);
    }
  }

  private static Refusal damaged(@Nullable String cause) {
    return Code.DAMAGED_FILE
        .refuse("the image cannot be decoded (%s)", cause)
        .hint("copy or save it again");
  }

  private Pixels decode() throws IOException {
    int width = reader.getWidth(0);
    int height = reader.getHeight(0);
    if (tag(GifHeaderDirectory.class, GifHeaderDirectory.TAG_IMAGE_WIDTH).orElse(width) != width
        || tag(GifHeaderDirectory.class, GifHeaderDirectory.TAG_IMAGE_HEIGHT).orElse(height)
            != height) throw Colours.unreadable("has a first frame that does not fill it");
    Pixels.Samples samples =
        switch (reader.getFormatName().toLowerCase(Locale.ROOT)) {
          case "jpeg" -> Colours.ofJpeg(reader.readRaster(0, null), isChromaJpeg());
          case "tiff", "bigtiff" -> Colours.of(tiff());
          case "png" -> Colours.of(png());
          default -> Colours.of(reader.read(0));
        };
    return new Pixels(width, height, samples)
        .upright(tag(ExifIFD0Directory.class, ExifIFD0Directory.TAG_ORIENTATION).orElse(1));
  }

  private BufferedImage png() throws IOException {
    BufferedImage image = reader.read(0);
    // The reader widens such greys before it compares them with the one that is transparent.
    if (image.getRaster().getNumBands() == 2
        && tag(PngDirectory.class, PngDirectory.TAG_BITS_PER_SAMPLE).orElse(Byte.SIZE) < Byte.SIZE)
      throw Colours.unreadable("has a transparent grey of fewer than 8 bits");
    return image;
  }

  private BufferedImage tiff() throws IOException {
    int photometric = field(ExifIFD0Directory.TAG_PHOTOMETRIC_INTERPRETATION, -1);
    int format = field(ExifIFD0Directory.TAG_SAMPLE_FORMAT, UNSIGNED);
    if (!PHOTOMETRICS.contains(photometric))
      throw Colours.unreadable("is neither grey, RGB nor CMYK");
    if (format != UNSIGNED && format != FLOAT)
      throw Colours.unreadable("has samples that are neither unsigned nor floats");
    if (photometric != RGB && field(ExifIFD0Directory.TAG_EXTRA_SAMPLES, -1) == NOT_ALPHA)
      throw Colours.unreadable("has further channels that are not alpha");
    ImageTypeSpecifier stored = reader.getRawImageType(0);
    if (format == FLOAT) {
      if (photometric != GREY && photometric != RGB)
        throw Colours.unreadable("has floats that are not amounts of light");
      // As an image, floats would come clamped to 0..1.
      WritableRaster raster = (WritableRaster) reader.readRaster(0, null);
      ColorModel model = stored.getColorModel();
      return new BufferedImage(model, raster, model.isAlphaPremultiplied(), null);
    }
    // The reader converts colours unless it is asked for the type that it decodes to. That is the
    // file's own, but for colour JPEG tiles, which it takes for sRGB whatever the file's profile.
    boolean jpeg = JPEG_COMPRESSIONS.contains(field(ExifIFD0Directory.TAG_COMPRESSION, -1));
    ImageReadParam wanted = reader.getDefaultReadParam();
    if (!jpeg || stored.getNumBands() != 3) wanted.setDestinationType(stored);
    else
      wanted.setDestination(
          new BufferedImage(reader.getWidth(0), reader.getHeight(0), BufferedImage.TYPE_3BYTE_BGR));
    return reader.read(0, wanted);
  }

  /** A TIFF field, or its first number if it has one for each channel. */
  private int field(int number, int otherwise) {
    return Optional.ofNullable(metadata.getFirstDirectoryOfType(ExifIFD0Directory.class))
        .map(fields -> fields.getIntArray(number))
        .map(values -> values[0])
        .orElse(otherwise);
  }

  /** Whether a JPEG holds YCbCr or YCCK and not RGB or CMYK, by the rules of libjpeg. */
  private boolean isChromaJpeg() {
    JpegDirectory frame = metadata.getFirstDirectoryOfType(JpegDirectory.class);
    Optional<Boolean> adobe =
        tag(AdobeJpegDirectory.class, AdobeJpegDirectory.TAG_COLOR_TRANSFORM)
            .map(transform -> transform != 0);
    if (frame.getComponent(3) != null) return adobe.orElse(false);
    return metadata.containsDirectoryOfType(JfifDirectory.class)
        || adobe.orElse(frame.getComponent(0).getComponentId() != 'R');
  }

  private Optional<Integer> tag(Class<? extends Directory> directory, int number) {
    return Optional.ofNullable(metadata.getFirstDirectoryOfType(directory))
        .map(found -> found.getInteger(number));
  }
}
