package dev.tenon.driver.quantize;

import dev.tenon.compiler.quantize.calibrate.Sample;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.image.Picture;
import dev.tenon.driver.image.PixelScale;
import dev.tenon.driver.image.Pixels;
import dev.tenon.formats.io.Disk;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;

/**
 * How photos become calibration samples.
 *
 * @param decoder throws a {@link Refusal} for a file that it cannot read
 */
public record Photos(Function<Path, Pixels> decoder, PixelScale scale) {
  /** For a caller that has no decoder. */
  public static final Photos UNREADABLE =
      new Photos(
          _ -> {
            throw Code.WRONG_FORMAT.refuse("no decoder for images was given");
          },
          PixelScale.NONE);

  static boolean isPhoto(String name) {
    return name.matches("(?i)[^.].*\\.(jpe?g|png|gif|bmp|tiff?)");
  }

  /** The photos that can be decoded. The folder's other entries are counted in a warning. */
  List<Path> list(Path folder, Consumer<String> warn) {
    List<Path> readable = new ArrayList<>();
    String fault = "";
    for (Path file : Disk.list(folder, Photos::isPhoto)) {
      try {
        Pixels _ = decoder.apply(file);
        readable.add(file);
      } catch (Refusal refusal) {
        if (fault.isEmpty()) fault = " (" + refusal.diagnostics().getFirst().message() + ")";
      }
    }
    int entries = Disk.visibleEntries(folder).size();
    if (readable.isEmpty()) {
      throw Code.BAD_INPUT
          .refuse(
              "%s has no samples: it holds no NumPy file and no readable photo%s", folder, fault)
          .hint("put .npz, .npy, .jpg or .png files directly in the folder");
    }
    if (entries > readable.size())
      warn.accept(
          "of the %d entries in %s, %d were passed over as no readable photo%s"
              .formatted(entries, folder, entries - readable.size(), fault));
    return readable;
  }

  /** The photo goes to each signature whose one input it fits, and there must be one. */
  SampleReader open(Path file, List<Signature> signatures) {
    return new SampleReader() {
      @Override
      public long count() {
        return 1;
      }

      @Override
      public Sample next() {
        return sample(new Picture(decoder.apply(file)), signatures);
      }
    };
  }

  private Sample sample(Picture picture, List<Signature> signatures) {
    Map<String, List<Tensor>> arguments = new LinkedHashMap<>();
    List<Refusal> misfits = new ArrayList<>();
    for (Signature signature : signatures) {
      try {
        arguments.put(signature.name(), List.of(input(picture, signature)));
      } catch (Refusal misfit) {
        misfits.add(misfit);
      }
    }
    if (arguments.isEmpty()) Refusal.throwIfAny(misfits);
    return new Sample(arguments);
  }

  private Tensor input(Picture picture, Signature signature) {
    if (signature.inputs().size() != 1) {
      throw Code.BAD_INPUT
          .refuse("a photo is one input, but the model takes %d", signature.inputs().size())
          .hint("save the samples by input name: numpy.savez(path, name=array)");
    }
    TensorType type = signature.body().parameterTypes().getFirst();
    Picture.Fitted fitted = picture.cropTo(type.shape());
    // A wrong guess would set every range wrongly, and the measured error could not show it.
    if (!scale.isGiven() && !PixelScale.takesPixels(type)) {
      throw Code.BAD_INPUT
          .refuse("it is not known how the input '%s' scales pixels", signature.inputs().getFirst())
          .hint(
              "give %s and %s as the application has them; the input is (pixel - mean) / std, for pixels from 0 to 255"
                  .formatted(Setting.MEAN, Setting.STD));
    }
    return scale.apply(fitted, type);
  }
}
