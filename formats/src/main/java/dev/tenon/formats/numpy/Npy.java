package dev.tenon.formats.numpy;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.io.Disk;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.LongStream;

/**
 * NumPy's .npy format: a magic string, a Python dict that describes the array, and its elements.
 */
public final class Npy {
  private static final String MAGIC = "\u0093NUMPY";
  private static final int MOST_HEADER_BYTES = 1 << 20;
  private static final Map<String, DType> TYPES =
      Map.ofEntries(
          Map.entry("b1", DType.BOOL),
          Map.entry("i1", DType.I8),
          Map.entry("i2", DType.I16),
          Map.entry("i4", DType.I32),
          Map.entry("i8", DType.I64),
          Map.entry("u1", DType.U8),
          Map.entry("u2", DType.U16),
          Map.entry("u4", DType.U32),
          Map.entry("u8", DType.U64),
          Map.entry("f2", DType.F16),
          Map.entry("f4", DType.F32),
          Map.entry("f8", DType.F64),
          Map.entry("c8", DType.C64),
          Map.entry("c16", DType.C128));

  private Npy() {}

  record Header(String descr, Shape shape, boolean columnMajor, long bytes) {}

  public static boolean isArray(MemorySegment file) {
    return Disk.startsWith(file, MAGIC);
  }

  public static Tensor read(Path file) {
    long size = Disk.map(file).byteSize();
    // The elements are copied, since the file may change while they are in use.
    try (InputStream in = Disk.stream(file)) {
      return read(in, size);
    } catch (Refusal refusal) {
      throw refusal.about(file);
    } catch (IOException e) {
      throw Disk.failure("read", file, e);
    }
  }

  /** Reads a stream that is said to have this many bytes. */
  static Tensor read(InputStream in, long size) throws IOException {
    Header header = header(in);
    long length = size - header.bytes();
    if (length < 0) throw Code.DAMAGED_FILE.refuse("the header is cut short");
    MemorySegment data = new TensorBuffer(TensorType.of(DType.U8, length)).bytes();
    byte[] piece = new byte[(int) Math.min(length, 1 << 16)];
    for (long at = 0; at < length; at += piece.length) {
      int wanted = (int) Math.min(piece.length, length - at);
      if (in.readNBytes(piece, 0, wanted) < wanted)
        throw Code.DAMAGED_FILE.refuse("it ends before its %s elements do", header.shape());
      MemorySegment.copy(piece, 0, data, JAVA_BYTE, at, wanted);
    }
    if (!header.columnMajor()) return elements(header.descr(), header.shape(), data);
    List<Integer> reversed = Axes.range(0, header.shape().rank()).reversed();
    return elements(header.descr(), header.shape().select(reversed), data).transpose(reversed);
  }

  /** Leaves the stream at the first element. */
  static Header header(InputStream in) throws IOException {
    byte[] start = in.readNBytes(MAGIC.length() + 2);
    if (start.length < MAGIC.length() + 2 || !new String(start, ISO_8859_1).startsWith(MAGIC)) {
      throw Code.WRONG_FORMAT
          .refuse(
              start.length > 0 && start[0] == (byte) 0x80
                  ? "it is a Python pickle, which is never read"
                  : "it is not a NumPy array")
          .hint("save the arrays with numpy.savez");
    }
    int lengthBytes = start[MAGIC.length()] == 1 ? 2 : 4;
    byte[] size = Arrays.copyOf(in.readNBytes(lengthBytes), 4);
    int length = ByteBuffer.wrap(size).order(LITTLE_ENDIAN).getInt();
    String header = new String(in.readNBytes(Math.clamp(length, 0, MOST_HEADER_BYTES)), ISO_8859_1);
    if (header.length() != length) throw Code.DAMAGED_FILE.refuse("the header is cut short");
    String descr = field(header, "descr", "'([<>|=][a-zA-Z]\\d{0,9})'");
    if (descr.charAt(1) == 'O')
      throw Code.WRONG_FORMAT
          .refuse("it holds pickled Python objects, which are never read")
          .hint(
              "save arrays of numbers or strings, each of one shape; numpy.savez(path, **arrays) saves a dict");
    long[] sizes =
        Pattern.compile("\\d+")
            .matcher(
                field(header, "shape", "\\(((?:\\s*+\\d{1,18}+L?\\s*+(?:,|(?=\\))))*+)\\s*+\\)"))
            .results()
            .mapToLong(each -> Long.parseLong(each.group()))
            .toArray();
    return new Header(
        descr,
        Shape.of(sizes),
        field(header, "fortran_order", "(True|False)").equals("True"),
        (long) start.length + lengthBytes + length);
  }

  private static String field(String header, String key, String value) {
    Matcher matcher = Pattern.compile("'" + key + "':\\s*" + value).matcher(header);
    if (!matcher.find())
      throw Code.WRONG_FORMAT
          .refuse("the header has no plain %s", key)
          .hint("save an array of numbers or strings");
    return matcher.group(1);
  }

  static Tensor elements(String descr, Shape shape, MemorySegment data) {
    boolean bigEndian = descr.charAt(0) == '>';
    if (descr.matches(".[SU]\\d+")) return strings(descr, shape, data);
    DType type = TYPES.get(descr.substring(1));
    if (type == null) {
      throw Code.WRONG_FORMAT
          .refuse("arrays of type '%s' cannot be read", descr)
          .hint("convert it with astype");
    }
    int width = type.part().bytes();
    if (bigEndian) {
      Tensor bytes = Tensor.wrap(TensorType.of(DType.U8, data.byteSize()), data);
      data = bytes.gather(bytes.shape(), i -> Math.min(i ^ (width - 1), bytes.count() - 1)).bytes();
    }
    return Tensor.wrap(new TensorType(type, shape), data);
  }

  /**
   * Fixed-width cells, padded with zeros. Text ('U') is UTF-32, and becomes UTF-8 as in TensorFlow.
   */
  private static Tensor strings(String descr, Shape shape, MemorySegment data) {
    boolean text = descr.charAt(1) == 'U';
    long width = Long.parseLong(descr.substring(2)) * (text ? 4 : 1);
    if (shape.product().times(Math.max(width, 1)).size() != data.byteSize()) {
      throw Code.DAMAGED_FILE.refuse(
          "%d bytes are not %s strings of type '%s'", data.byteSize(), shape, descr);
    }
    List<String> strings = new ArrayList<>();
    for (long i = 0; i < shape.count(); i++) {
      byte[] cell = data.asSlice(i * width, width).toArray(JAVA_BYTE);
      if (text) {
        cell =
            new String(
                    cell,
                    descr.charAt(0) == '>' ? StandardCharsets.UTF_32BE : StandardCharsets.UTF_32LE)
                .getBytes(UTF_8);
      }
      int end = cell.length;
      while (end > 0 && cell[end - 1] == 0) end--;
      strings.add(new String(cell, 0, end, ISO_8859_1));
    }
    return Tensor.strings(shape, strings);
  }

  public static void write(Path file, Tensor tensor) {
    Disk.replace(file, out -> write(tensor, out));
  }

  static void write(Tensor tensor, OutputStream out) throws IOException {
    if (tensor.dtype() != DType.STRING) {
      // NumPy lacks these types, so they take the next wider one, which holds every value.
      DType wider =
          Map.of(DType.BF16, DType.F32, DType.I4, DType.I8, DType.U4, DType.U8).get(tensor.dtype());
      Tensor stored =
          wider == null
              ? tensor
              : Tensor.ofDoubles(tensor.type().with(wider), tensor.resolved()::getDouble);
      String code =
          TYPES.keySet().stream()
              .filter(key -> TYPES.get(key) == stored.dtype())
              .findFirst()
              .orElseThrow();
      header("<" + code, tensor.shape(), out);
      Disk.copy(stored.bytes(), out);
      return;
    }
    List<String> strings =
        LongStream.range(0, tensor.count()).mapToObj(tensor.resolved()::getString).toList();
    int width = Math.max(1, strings.stream().mapToInt(String::length).max().orElse(0));
    header("|S" + width, tensor.shape(), out);
    for (String each : strings) out.write(Arrays.copyOf(each.getBytes(ISO_8859_1), width));
  }

  private static void header(String descr, Shape shape, OutputStream out) throws IOException {
    String sizes = shape.dims().stream().map(dim -> dim + ",").collect(joining());
    String dict = "{'descr': '" + descr + "', 'fortran_order': False, 'shape': (" + sizes + "), }";
    String padded = dict + " ".repeat(Math.floorMod(-(dict.length() + 11), 64)) + "\n";
    out.write((MAGIC + "\1\0").getBytes(ISO_8859_1));
    out.write(padded.length());
    out.write(padded.length() >> 8);
    out.write(padded.getBytes(ISO_8859_1));
  }
}
