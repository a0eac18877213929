package dev.tenon.driver.quantize;

import static java.util.stream.Collectors.joining;

import dev.tenon.compiler.quantize.calibrate.Sample;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.numpy.NpyRows;
import dev.tenon.formats.numpy.Npz;
import java.io.BufferedInputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.IntStream;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipException;
import java.util.zip.ZipFile;
import org.jspecify.annotations.Nullable;

/** An open .npz or .npy file of calibration samples, which are read one at a time. */
final class SampleFile implements SampleReader {
  private record Source(NpyRows rows, InputStream stream, long checksum) {}

  /** One input of one signature, or of several if they declare it alike. */
  private record Column(Source source, Feed feed) {
    Column asOneSample() {
      Shape all = source.rows().type().shape();
      return feed.declared().shape().mayEqual(all)
          ? new Column(source, new Feed(feed.input(), feed.declared(), all, 1))
          : this;
    }
  }

  private final Path file;
  private final @Nullable ZipFile zip;
  private final List<Closeable> open = new ArrayList<>();
  private final Map<String, List<Column>> calls = new LinkedHashMap<>();
  private final Set<String> unused = new TreeSet<>();

  /**
   * The samples go to each signature that the file has all the inputs of, and there must be one.
   */
  SampleFile(Path file, List<Signature> signatures) throws IOException {
    this.file = file;
    zip = file.toString().toLowerCase(Locale.ROOT).endsWith(".npy") ? null : openZip(file);
    try {
      if (zip != null) {
        open.add(zip);
        zip.stream().forEach(entry -> unused.add(entry.getName().replaceFirst("\\.npy$", "")));
      }
      Set<String> names = Set.copyOf(unused);
      List<Refusal> misfits = new ArrayList<>();
      for (Signature signature : signatures) {
        if (zip == null
            ? signature.inputs().size() != 1
            : signature.inputs().isEmpty() || !names.containsAll(signature.inputs())) continue;
        try {
          calls.put(signature.name(), columns(signature));
          unused.removeAll(signature.inputs());
        } catch (Refusal misfit) {
          misfits.add(misfit);
        }
      }
      if (calls.isEmpty()) {
        Refusal.throwIfAny(misfits);
        throw mismatch(signatures, names);
      }
      if (calls.values().stream()
              .flatMap(List::stream)
              .map(column -> column.feed().count())
              .distinct()
              .count()
          > 1) {
        throw Code.BAD_INPUT.refuse(
            "the inputs must have as many samples each, but %s",
            calls.values().stream()
                .flatMap(List::stream)
                .map(column -> "'" + column.feed().input() + "' has " + column.feed().count())
                .distinct()
                .collect(joining(" and ")));
      }
    } catch (IOException | RuntimeException e) {
      close();
      throw e;
    }
  }

  private static ZipFile openZip(Path file) throws IOException {
    try {
      return Npz.open(file);
    } catch (ZipException e) {
      throw Code.WRONG_FORMAT
          .refuse("it is not a whole .npz file (%s)", e.getMessage())
          .hint("save the samples by input name: numpy.savez(path, name=array)");
    }
  }

  private List<Column> columns(Signature signature) throws IOException {
    List<Column> columns = new ArrayList<>();
    for (int i = 0; i < signature.inputs().size(); i++) {
      Source source = source(signature.inputs().get(i));
      columns.add(
          new Column(
              source,
              Feed.of(
                  signature.inputs().get(i),
                  signature.body().parameters().get(i).type(),
                  source.rows().type())));
    }
    // An array with no axes cannot be a stack, so it shows that the others' first axis is a batch.
    if (columns.stream().noneMatch(column -> column.source().rows().type().shape().rank() == 0))
      return columns;
    return columns.stream().map(Column::asOneSample).toList();
  }

  private Source source(String name) throws IOException {
    ZipEntry entry =
        zip == null
            ? null
            : Objects.requireNonNullElseGet(zip.getEntry(name + ".npy"), () -> zip.getEntry(name));
    InputStream stream =
        zip == null
            ? new BufferedInputStream(Disk.stream(file))
            : new CheckedInputStream(zip.getInputStream(entry), new CRC32());
    open.add(stream);
    return new Source(new NpyRows(stream), stream, entry == null ? 0 : entry.getCrc());
  }

  private Refusal mismatch(List<Signature> signatures, Set<String> names) {
    String expected =
        signatures.stream()
            .map(
                signature ->
                    IntStream.range(0, signature.inputs().size())
                        .mapToObj(
                            i ->
                                "'"
                                    + signature.inputs().get(i)
                                    + "' of "
                                    + signature.body().parameters().get(i))
                        .collect(joining(", ")))
            .distinct()
            .collect(joining(", or "));
    String found =
        zip == null
            ? "one array without a name"
            : names.isEmpty()
                ? "no arrays"
                : new TreeSet<>(names).stream().collect(joining("', '", "the arrays '", "'"));
    return Code.BAD_INPUT
        .refuse(
            "it has %s, but the model takes %s", found, expected.isEmpty() ? "no inputs" : expected)
        .hint("save the samples by input name: numpy.savez(path, name=array)");
  }

  @Override
  public long count() {
    return calls.values().iterator().next().getFirst().feed().count();
  }

  @Override
  public Set<String> unused() {
    return unused;
  }

  @Override
  public Sample next() throws IOException {
    Map<String, List<Tensor>> arguments = new LinkedHashMap<>();
    for (Map.Entry<String, List<Column>> call : calls.entrySet()) {
      List<Tensor> tensors = new ArrayList<>();
      for (Column column : call.getValue())
        tensors.add(column.feed().convert(column.source().rows().next(column.feed().shape())));
      arguments.put(call.getKey(), tensors);
    }
    return new Sample(arguments);
  }

  @Override
  public void finish() throws IOException {
    for (Column column : calls.values().stream().flatMap(List::stream).toList()) {
      if (column.source().stream() instanceof CheckedInputStream checked) {
        checked.transferTo(OutputStream.nullOutputStream());
        if (checked.getChecksum().getValue() != column.source().checksum())
          throw Code.DAMAGED_FILE.refuse("the checksum of '%s' is wrong", column.feed().input());
      }
    }
  }

  @Override
  public void close() throws IOException {
    for (Closeable each : open.reversed()) each.close();
  }
}
