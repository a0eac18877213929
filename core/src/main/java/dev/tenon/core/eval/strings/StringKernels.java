package dev.tenon.core.eval.strings;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.eval.kernel.KernelTable;
import dev.tenon.core.ir.Check;
import dev.tenon.core.nn.Strings.Join;
import dev.tenon.core.nn.Strings.MapString;
import dev.tenon.core.nn.Strings.PaddedNgrams;
import dev.tenon.core.nn.Strings.RowCoordinates;
import dev.tenon.core.nn.Strings.SplitStrings;
import dev.tenon.core.nn.Strings.Substring;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.lang.invoke.MethodHandles;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Reference kernels of the ops that change, cut and join strings. */
public final class StringKernels {
  /** Those of this class and of the others in its package. */
  public static final KernelTable TABLE =
      KernelTable.scan(
          MethodHandles.lookup(),
          CrossKernels.class,
          NumeralKernels.class,
          PayloadKernels.class,
          StringKernels.class,
          UnicodeKernels.class);

  private StringKernels() {}

  @Evaluates
  static Tensor map(MapString op, TensorType type) {
    Tensor input = op.input().tensor();
    return type.dtype() == DType.STRING
        ? ByteStrings.generate(type.shape(), i -> mapped(op.kind(), input.getString(i)))
        : Tensor.ofLongs(
            type, i -> starts(input.getString(i), op.kind() == MapString.Kind.UTF8_LENGTH).count());
  }

  private static String mapped(MapString.Kind kind, String x) {
    return switch (kind) {
      case LOWER -> shiftLetters(x, 'A', 'a');
      case UPPER -> shiftLetters(x, 'a', 'A');
      case UNICODE_LOWER -> ByteStrings.encode(UnicodeKernels.text(x).toLowerCase(Locale.ROOT));
      case UNICODE_UPPER -> ByteStrings.encode(UnicodeKernels.text(x).toUpperCase(Locale.ROOT));
      case STRIP -> ByteStrings.strip(x);
      case TO_BASE64 ->
          Base64.getUrlEncoder().withoutPadding().encodeToString(ByteStrings.bytes(x));
      case TO_PADDED_BASE64 -> Base64.getUrlEncoder().encodeToString(ByteStrings.bytes(x));
      case FROM_BASE64 -> PayloadKernels.fromBase64(x);
      case FROM_GZIP, FROM_ZLIB -> PayloadKernels.inflate(x, kind == MapString.Kind.FROM_GZIP);
      case BYTE_LENGTH, UTF8_LENGTH ->
          throw new IllegalArgumentException(kind + " gives no string");
    };
  }

  private static String shiftLetters(String x, char from, char to) {
    char[] bytes = x.toCharArray();
    for (int i = 0; i < bytes.length; i++) {
      if (bytes[i] >= from && bytes[i] <= from + 'z' - 'a')
        bytes[i] = (char) (bytes[i] - from + to);
    }
    return new String(bytes);
  }

  /** The places of all bytes, or of those that do not continue a UTF-8 character. */
  private static IntStream starts(String x, boolean utf8) {
    return IntStream.range(0, x.length()).filter(i -> !utf8 || (x.charAt(i) & 0xC0) != 0x80);
  }

  @Evaluates
  static Tensor substring(Substring op, TensorType type) {
    Tensor input = op.input().tensor().broadcastTo(type.shape());
    Tensor starts = op.start().tensor().broadcastTo(type.shape());
    Tensor lengths = op.length().tensor().broadcastTo(type.shape());
    return ByteStrings.generate(
        type.shape(),
        i -> substring(input.getString(i), starts.getLong(i), lengths.getLong(i), op.utf8()));
  }

  private static String substring(String x, long start, long length, boolean utf8) {
    int[] places = IntStream.concat(starts(x, utf8), IntStream.of(x.length())).toArray();
    int count = places.length - 1;
    if (start < -count || start > count)
      throw Code.BAD_INPUT.refuse(
          "the position %d is outside the string %s", start, ByteStrings.quote(x));
    int from = (int) (start < 0 ? start + count : start);
    // TensorFlow takes a negative number of bytes as all of them, but of characters as none.
    long taken = length >= 0 ? length : utf8 ? 0 : count;
    return x.substring(places[from], places[from + (int) Math.min(taken, count - from)]);
  }

  @Evaluates
  static Tensor join(Join op, TensorType type) {
    Tensor input = op.input().tensor();
    long[] segments = op.segments().tensor().toLongs();
    Map<Long, List<Integer>> rows = new HashMap<>();
    for (int row = 0; row < segments.length; row++)
      rows.computeIfAbsent(Check.index(segments[row], type.shape().size(0)), _ -> new ArrayList<>())
          .add(row);
    long width = type.shape().size(1);
    return ByteStrings.generate(
        type.shape(),
        i ->
            rows.getOrDefault(i / width, List.of()).stream()
                .map(row -> input.getString(row * width + i % width))
                .collect(Collectors.joining(op.separator())));
  }

  @Evaluates
  static List<Tensor> split(SplitStrings op, List<TensorType> unused) {
    String separator = op.separator().tensor().getString(0);
    int most = op.most() < 0 ? Integer.MAX_VALUE : op.most();
    return ragged(
        ByteStrings.all(op.input().tensor()).stream()
            .map(
                x ->
                    op.rule() != SplitStrings.Rule.WHOLE
                        ? splitAtBytes(x, separator, op.rule() == SplitStrings.Rule.ANY_BYTE)
                        : separator.isEmpty()
                            ? splitAtSpaces(x, most)
                            : splitAt(x, separator, most))
            .toList());
  }

  private static List<String> splitAt(String x, String separator, int most) {
    List<String> pieces = new ArrayList<>();
    int from = 0;
    for (int at = x.indexOf(separator);
        at >= 0 && pieces.size() < most;
        at = x.indexOf(separator, from)) {
      pieces.add(x.substring(from, at));
      from = at + separator.length();
    }
    pieces.add(x.substring(from));
    return pieces;
  }

  private static List<String> splitAtSpaces(String x, int most) {
    List<String> pieces = new ArrayList<>();
    for (int at = 0; at < x.length(); at++) {
      if (ByteStrings.isSpace(x.charAt(at))) continue;
      int from = at;
      while (at < x.length() && (pieces.size() == most || !ByteStrings.isSpace(x.charAt(at)))) at++;
      pieces.add(x.substring(from, at));
    }
    return pieces;
  }

  private static List<String> splitAtBytes(String x, String separators, boolean keepEmpty) {
    if (separators.isEmpty() || x.isEmpty())
      return x.chars().mapToObj(Character::toString).toList();
    List<String> pieces = new ArrayList<>();
    int from = 0;
    for (int at = 0; at <= x.length(); at++) {
      if (at < x.length() && separators.indexOf(x.charAt(at)) < 0) continue;
      if (keepEmpty || at > from) pieces.add(x.substring(from, at));
      from = at + 1;
    }
    return pieces;
  }

  @Evaluates
  static List<Tensor> coordinates(RowCoordinates op, List<TensorType> unused) {
    long[] splits = op.splits().tensor().toLongs();
    long count = splits.length == 0 ? 0 : splits[splits.length - 1];
    checkSplits(splits, count);
    TensorBuffer out = new TensorBuffer(TensorType.of(DType.I64, count, 2));
    long widest = 0;
    for (int row = 0; row + 1 < splits.length; row++) {
      widest = Math.max(widest, splits[row + 1] - splits[row]);
      for (long i = splits[row]; i < splits[row + 1]; i++) {
        out.setLong(2 * i, row);
        out.setLong(2 * i + 1, i - splits[row]);
      }
    }
    return List.of(out.freeze(), Tensor.vector(DType.I64, splits.length - 1, widest));
  }

  @Evaluates
  static List<Tensor> ngrams(PaddedNgrams op, List<TensorType> unused) {
    List<String> tokens = ByteStrings.all(op.input().tensor());
    long[] splits = op.splits().tensor().toLongs();
    checkSplits(splits, tokens.size());
    List<List<String>> rows = new ArrayList<>();
    for (int row = 0; row + 1 < splits.length; row++) {
      List<String> own = tokens.subList((int) splits[row], (int) splits[row + 1]);
      List<String> grams = new ArrayList<>();
      // TensorFlow pads an empty row only if another row has tokens.
      for (int width : tokens.isEmpty() ? List.<Integer>of() : op.widths()) {
        List<String> padded =
            padded(op, own, op.padding() < 0 ? width - 1 : Math.min(op.padding(), width - 1));
        Limit.TENSOR_BYTES.check((padded.size() - width + 1L) * width, "a row of n-grams");
        for (int first = 0; first <= padded.size() - width; first++)
          grams.add(String.join(op.separator(), padded.subList(first, first + width)));
      }
      if (op.keepShort() && grams.isEmpty() && !own.isEmpty())
        grams.add(String.join(op.separator(), padded(op, own, Math.max(0, op.padding()))));
      rows.add(grams);
    }
    return ragged(rows);
  }

  private static List<String> padded(PaddedNgrams op, List<String> tokens, int pads) {
    Limit.REPEATED_PARTS.check(pads, "the padding of n-grams");
    return Stream.of(
            Collections.nCopies(pads, op.left()), tokens, Collections.nCopies(pads, op.right()))
        .flatMap(List::stream)
        .toList();
  }

  static void checkSplits(long[] splits, long count) {
    if (splits.length == 0
        || splits[0] != 0
        || splits[splits.length - 1] != count
        || IntStream.range(1, splits.length).anyMatch(i -> splits[i] < splits[i - 1]))
      throw Code.BAD_INPUT.refuse(
          "the row splits %s do not ascend from 0 to %d", Tensor.vector(DType.I64, splits), count);
  }

  private static List<Tensor> ragged(List<List<String>> rows) {
    long[] splits = new long[rows.size() + 1];
    for (int row = 0; row < rows.size(); row++)
      splits[row + 1] = splits[row] + rows.get(row).size();
    return List.of(
        ByteStrings.vector(rows.stream().flatMap(List::stream).toList()),
        Tensor.vector(DType.I64, splits));
  }
}
