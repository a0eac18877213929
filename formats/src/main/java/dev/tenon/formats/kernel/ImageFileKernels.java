package dev.tenon.formats.kernel;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.eval.strings.ByteStrings;
import dev.tenon.core.nn.Payloads.DecodeImage;
import dev.tenon.core.nn.Payloads.DecodeImage.Frames;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.io.IOException;
import java.lang.foreign.ValueLayout;

/** The reference kernel that decodes an image file, by its first bytes and as TensorFlow does. */
final class ImageFileKernels {
  private ImageFileKernels() {}

  @Evaluates
  static Tensor decode(DecodeImage op, TensorType unused) {
    Tensor input = op.input().tensor();
    String file =
        input.dtype() == DType.STRING
            ? input.getString(0)
            : ByteStrings.of(input.bytes().toArray(ValueLayout.JAVA_BYTE));
    Tensor frames;
    try {
      frames = frames(file, op);
    } catch (Refusal refusal) {
      throw refusal;
    } catch (IOException | RuntimeException e) {
      // Damage makes ImageIO's readers throw unchecked exceptions too.
      throw ImageSource.damaged(String.valueOf(e.getMessage()));
    }
    Tensor samples = op.frames() == Frames.ALL ? frames : frames.reshape(frames.shape().from(1));
    if (samples.dtype() == op.to()) return samples;
    TensorType type = samples.type().with(op.to());
    float scale = (float) (1.0 / samples.dtype().max());
    return op.to() == DType.F32
        ? Tensor.ofDoubles(type, i -> (float) samples.getLong(i) * scale)
        : Tensor.ofLongs(type, i -> samples.getLong(i) << Byte.SIZE);
  }

  /** Gives [frames, height, width, channels]. */
  private static Tensor frames(String file, DecodeImage op) throws IOException {
    if (file.startsWith(Png.SIGNATURE))
      return new Png(file).decode(op.channels(), op.to() != DType.U8);
    if (file.startsWith(Jpeg.SIGNATURE)) return Jpeg.decode(file, op.channels());
    if (file.startsWith("GIF8")) return Bitmaps.gif(file, op.channels(), op.frames());
    if (file.startsWith("BM")) return Bitmaps.bmp(file, op.channels());
    throw Code.BAD_INPUT.refuse("the %d bytes are no PNG, JPEG, GIF or BMP file", file.length());
  }
}
