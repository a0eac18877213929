package dev.tenon.core.eval.strings;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.LongFunction;
import java.util.stream.LongStream;

/** Converts between text and the strings of a tensor, each of whose characters is one byte. */
public final class ByteStrings {
  private static final int MOST_QUOTED = 40;

  private ByteStrings() {}

  public static byte[] bytes(String stored) {
    return stored.getBytes(ISO_8859_1);
  }

  public static String of(byte[] bytes) {
    return new String(bytes, ISO_8859_1);
  }

  public static String encode(String text) {
    return of(text.getBytes(UTF_8));
  }

  /** Bytes that are not UTF-8 become U+FFFD. */
  public static String decode(String stored) {
    return new String(bytes(stored), UTF_8);
  }

  /** The beginning of a string, for a message. */
  public static String quote(String stored) {
    String start =
        stored.length() > MOST_QUOTED ? stored.substring(0, MOST_QUOTED) + "..." : stored;
    return "'" + decode(start).replaceAll("\\p{Cc}", "?") + "'";
  }

  public static List<String> all(Tensor strings) {
    return LongStream.range(0, strings.count()).mapToObj(strings::getString).toList();
  }

  public static Tensor generate(Shape shape, LongFunction<String> element) {
    TensorBuffer out = new TensorBuffer(new TensorType(DType.STRING, shape));
    long bytes = 0;
    for (long i = 0; i < out.count(); i++) {
      String each = element.apply(i);
      bytes += each.length();
      Limit.TENSOR_BYTES.check(bytes, "a tensor of strings");
      out.setString(i, each);
    }
    return out.freeze();
  }

  public static Tensor vector(List<String> strings) {
    return Tensor.strings(Shape.of(strings.size()), strings);
  }

  /** Whether the byte is white space in ASCII. */
  static boolean isSpace(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
  }

  static String strip(String stored) {
    int from = 0;
    int to = stored.length();
    while (from < to && isSpace(stored.charAt(from))) from++;
    while (from < to && isSpace(stored.charAt(to - 1))) to--;
    return stored.substring(from, to);
  }
}
