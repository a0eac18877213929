package dev.tenon.cli;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Spelling;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.image.Picture;
import dev.tenon.driver.image.PixelScale;
import dev.tenon.driver.model.UserFiles;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** The files that a model's inputs come from: arrays by name, single arrays and images. */
@Command
@Heading("Inputs")
final class InputFlags {
  @Option(
      names = "--input",
      paramLabel = "[NAME=]FILE",
      description =
          "A .npz of inputs by name, or one input as .npy or as an image. Repeatable. `bench` takes a folder of them too. Default: seeded random inputs.")
  List<String> files = new ArrayList<>();

  @Option(
      names = "--mean",
      split = ",",
      paramLabel = "M",
      description =
          "An image's input is (pixel - M) / S. One number, or one for each channel. Default: 0.")
  List<Double> means = new ArrayList<>();

  @Option(
      names = "--std",
      split = ",",
      paramLabel = "S",
      description = "See --mean. Default: 255, or 1 if --mean is given.")
  List<Double> deviations = new ArrayList<>();

  /** One file, which holds either arrays or an image. An empty name is one that was not given. */
  record Source(Path file, Map<String, Tensor> arrays, String name, @Nullable Picture picture) {}

  /**
   * The files are read before the model is, since their shapes tell the rank of an input that has
   * none.
   */
  List<Source> read() {
    return read(files);
  }

  /** The arguments that name folders. */
  List<String> folders() {
    return files.stream().filter(argument -> Files.isDirectory(file(argument))).toList();
  }

  /** The arguments for one call with each file in the folder, which takes the folder's place. */
  List<List<String>> forEachFileIn(String folder) {
    List<Path> contents = UserFiles.filesIn(file(folder));
    if (contents.isEmpty())
      throw Code.BAD_INPUT
          .refuse("%s has no files", file(folder))
          .hint("put a .npz, a .npy or an image in it for each call");
    String name = folder.substring(0, split(folder) + 1);
    return contents.stream()
        .map(file -> files.stream().map(each -> each.equals(folder) ? name + file : each).toList())
        .toList();
  }

  List<Source> read(List<String> arguments) {
    List<Source> sources = arguments.stream().map(InputFlags::read).toList();
    if (new PixelScale(means, deviations).isGiven()
        && sources.stream().allMatch(each -> each.picture == null))
      throw Code.BAD_INPUT
          .refuse("--mean and --std apply to images, and no --input is one")
          .hint("leave them out");
    return sources;
  }

  /** Where NAME=FILE divides, or -1. */
  private static int split(String argument) {
    return Files.exists(Path.of(argument)) ? -1 : argument.indexOf('=');
  }

  static Path file(String argument) {
    return Path.of(argument.substring(split(argument) + 1));
  }

  private static Source read(String argument) {
    String name = argument.substring(0, Math.max(0, split(argument)));
    Path file = file(argument);
    Optional<Tensor> array = UserFiles.readNpy(file);
    if (array.isPresent()) return new Source(file, Map.of(name, array.get()), name, null);
    if (!UserFiles.isNpz(file))
      return new Source(file, Map.of(), name, new Picture(ImageFile.read(file)));
    if (!name.isEmpty())
      throw Code.BAD_INPUT
          .refuse("%s has names of its own, so it cannot be '%s'", file, name)
          .hint("write --input " + file);
    return new Source(file, UserFiles.readNpz(file), name, null);
  }

  /** The arrays whose input is known. */
  static Map<String, Tensor> named(List<Source> sources) {
    Map<String, Tensor> named = new HashMap<>();
    sources.forEach(each -> named.putAll(each.arrays));
    named.remove("");
    return named;
  }

  /** The tensors by input name. A file with no name is for the one input that the others leave. */
  Map<String, Tensor> bind(List<Source> sources, Signature signature, Messages messages) {
    List<String> left = new ArrayList<>(signature.inputs());
    left.removeAll(named(sources).keySet());
    sources.forEach(each -> left.remove(each.name));
    Map<String, Tensor> bound = new LinkedHashMap<>();
    for (Source source : sources) {
      UnaryOperator<String> input =
          name -> name.isEmpty() ? only(left, source.file, signature) : name;
      BiConsumer<String, Tensor> put =
          (name, tensor) -> {
            if (bound.put(name, tensor) != null)
              throw Code.BAD_INPUT
                  .refuse("%s gives the input '%s' a second time", source.file, name)
                  .hint("give one file for each input");
          };
      source.arrays.forEach((name, tensor) -> put.accept(input.apply(name), tensor));
      if (source.picture == null) continue;
      String name = input.apply(source.name);
      int index = signature.inputs().indexOf(name);
      if (index < 0) throw Spelling.unknown("input", name, signature.inputs()).about(source.file);
      try {
        put.accept(
            name, fit(source.picture, signature.body().parameterTypes().get(index), messages));
      } catch (Refusal refusal) {
        throw refusal.about(source.file);
      }
    }
    return bound;
  }

  private static String only(List<String> left, Path file, Signature signature) {
    if (left.size() == 1) return left.getFirst();
    if (signature.inputs().isEmpty())
      throw Code.BAD_INPUT.refuse("the model takes no inputs").hint("leave out --input " + file);
    throw Code.BAD_INPUT
        .refuse("cannot tell which input %s is for", file)
        .hint(
            "write --input NAME="
                + file
                + ", where NAME is one of "
                + String.join(", ", signature.inputs()));
  }

  private Tensor fit(Picture picture, TensorType type, Messages messages) {
    Picture.Fitted fitted = picture.fit(type.shape());
    if (!fitted.resizing().isEmpty()) messages.note(fitted.resizing());
    PixelScale scale = new PixelScale(means, deviations);
    Tensor input = scale.apply(fitted, type);
    if (!scale.isGiven() && !PixelScale.takesPixels(type))
      messages.note("pixels are scaled to 0..1; --mean and --std choose another range");
    return input;
  }
}
