package dev.tenon.driver.model;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.Ledger;
import dev.tenon.formats.io.StagedFile;
import dev.tenon.formats.numpy.Npy;
import dev.tenon.formats.numpy.Npz;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiPredicate;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * The files other than models that a front end reads and writes for its user. They go through the
 * {@link Ledger} as models do, so that within {@link #guarding} no output replaces an input.
 */
public final class UserFiles {
  /** A file, with what the user gave it as, such as a flag. */
  public record Named(String role, Path file) {}

  private UserFiles() {}

  /** Does one command or API call, whose outputs must not replace its inputs or each other. */
  public static <T> T guarding(Supplier<T> work) {
    return Ledger.keeping(work);
  }

  /**
   * Refuses a clash before any work is done, and in the user's terms.
   *
   * @param renews whether an output may replace an input that is the same file
   */
  public static void declare(
      List<Named> inputs, List<Named> outputs, BiPredicate<Named, Named> renews) {
    Ledger ledger = Ledger.current();
    List<Path> renewed = new ArrayList<>();
    for (Named input : inputs) {
      if (outputs.stream()
          .anyMatch(output -> renews.test(output, input) && Ledger.isSame(output.file, input.file)))
        renewed.add(input.file);
      // Only its reader knows which files of a folder are inputs.
      else if (Files.isRegularFile(input.file))
        ledger.protect(input.file, "is also given as " + input.role);
    }
    renewed.forEach(ledger::exempt);
    outputs.forEach(output -> ledger.announce(output.file, output.role));
  }

  /** The files that the current command or call has read, such as a model and its weights. */
  public static List<Path> readSoFar() {
    return Ledger.current().filesRead();
  }

  /** Refuses a file that could not be written, so that this shows before the work is done. */
  public static void checkWritable(Path file) {
    withScratch(file, _ -> {});
  }

  /** Lends an empty file beside the given one, which is deleted afterwards. */
  public static void withScratch(Path beside, Consumer<Path> work) {
    try (StagedFile scratch = new StagedFile(beside)) {
      work.accept(scratch.write(_ -> {}));
    }
  }

  /** Deletes the files that are half written, for a process that is being stopped. */
  public static void discardDrafts() {
    StagedFile.discardAll();
  }

  public static void makeFolder(Path folder) {
    Disk.makeFolder(folder);
  }

  /** The files in a folder, in the order of their names. Hidden ones are left out. */
  public static List<Path> filesIn(Path folder) {
    return Disk.list(folder, name -> !name.startsWith(".")).stream()
        .filter(Files::isRegularFile)
        .toList();
  }

  public static String readText(Path file) {
    return Disk.text(file);
  }

  public static void writeText(Path file, String text) {
    Disk.replace(file, out -> out.write(text.getBytes(UTF_8)));
  }

  /** The array in a .npy file. It is empty for any other kind of file. */
  public static Optional<Tensor> readNpy(Path file) {
    return Npy.isArray(Disk.map(file)) ? Optional.of(Npy.read(file)) : Optional.empty();
  }

  /** Whether a file is meant as a .npz, by its content or its name. */
  public static boolean isNpz(Path file) {
    return Disk.startsWith(Disk.map(file), "PK") || hasExtension(file, ".npz");
  }

  public static Map<String, Tensor> readNpz(Path file) {
    return Npz.read(file);
  }

  /** Writes a .npz, or the only array if the name ends with .npy. */
  public static void writeArrays(Path file, Map<String, Tensor> arrays) {
    if (!hasExtension(file, ".npy")) {
      Npz.write(file, arrays);
    } else if (arrays.size() == 1) {
      Npy.write(file, arrays.values().iterator().next());
    } else {
      throw Code.WRONG_FORMAT
          .refuse("%s holds one array, but the model gives %s", file, arrays.keySet())
          .hint("end the name with .npz");
    }
  }

  private static boolean hasExtension(Path file, String extension) {
    return file.toString().toLowerCase(Locale.ROOT).endsWith(extension);
  }
}
