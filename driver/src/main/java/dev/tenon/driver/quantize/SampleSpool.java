package dev.tenon.driver.quantize;

import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.TemporaryFiles;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.numpy.Npz;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Turns samples that can be read only once into a temporary folder of calibration data. */
public final class SampleSpool implements AutoCloseable {
  /** Samples of one shape share a file, up to about this many elements. */
  private static final long MOST_PENDING = 1 << 21;

  private final Path folder;
  private final List<Path> files = new ArrayList<>();
  private final List<Map<String, Tensor>> pending = new ArrayList<>();
  private long elements;

  public SampleSpool() {
    try {
      folder = TemporaryFiles.newFolder("tenon-samples-");
    } catch (IOException e) {
      throw Disk.failure("write", TemporaryFiles.parent(), e);
    }
  }

  public void add(Map<String, Tensor> sample) {
    if (!pending.isEmpty()
        && (elements > MOST_PENDING || !types(sample).equals(types(pending.getFirst())))) flush();
    pending.add(sample);
    elements += sample.values().stream().mapToLong(Tensor::count).sum();
  }

  /** The folder, with every sample in it. */
  public Path finish() {
    if (!pending.isEmpty()) flush();
    return folder;
  }

  /** A message about the data, without the names of files that the user never saw. */
  public String withoutPaths(String message) {
    return message.replaceAll(
        Pattern.quote(folder.toString()) + "(.\\d+\\.npz)?", "the calibration data");
  }

  private static Map<String, TensorType> types(Map<String, Tensor> sample) {
    return sample.entrySet().stream()
        .collect(Collectors.toMap(Map.Entry::getKey, each -> each.getValue().type()));
  }

  private void flush() {
    Map<String, Tensor> stacks = new TreeMap<>();
    pending
        .getFirst()
        .forEach(
            (name, first) -> {
              TensorBuffer stack =
                  new TensorBuffer(
                      new TensorType(
                          first.dtype(), first.shape().insert(0, Dim.of(pending.size()))));
              for (int i = 0; i < pending.size(); i++)
                stack.copy(
                    i * first.count(),
                    Objects.requireNonNull(pending.get(i).get(name)),
                    0,
                    first.count());
              stacks.put(name, stack.freeze());
            });
    files.add(folder.resolve(String.format(Locale.ROOT, "%010d.npz", files.size())));
    Npz.write(files.getLast(), stacks);
    pending.clear();
    elements = 0;
  }

  /** A file that cannot be deleted is no reason to fail a conversion that is done. */
  @Override
  public void close() {
    Stream.concat(files.stream(), Stream.of(folder)).map(Path::toFile).forEach(File::delete);
  }
}
