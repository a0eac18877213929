package dev.tenon.core.eval.strings;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.nn.Payloads.CsvFields;
import dev.tenon.core.nn.Payloads.DecodeBytes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.zip.GZIPInputStream;
import java.util.zip.InflaterInputStream;

/** Reference kernels that read raw bytes, CSV, base64 and compressed data. */
final class PayloadKernels {
  /** Compressed data may grow a thousandfold, and all of a string lies in the heap. */
  private static final int MOST_INFLATED = 1 << 30;

  private PayloadKernels() {}

  @Evaluates
  static Tensor decodeBytes(DecodeBytes op, TensorType unused) {
    List<String> rows = ByteStrings.all(op.input().tensor());
    long length =
        !op.length().isEmpty()
            ? op.length().getFirst().tensor().getLong(0)
            : rows.isEmpty() ? 0 : rows.getFirst().length();
    if (length % op.to().bytes() != 0)
      throw Code.BAD_INPUT.refuse("%d bytes are no row of %s", length, op.to());
    TensorBuffer out =
        new TensorBuffer(
            new TensorType(op.to(), op.input().shape().concat(Shape.of(length / op.to().bytes()))));
    // Widths are powers of two, so flipping the low bits of a place reverses its number's bytes.
    int flip = op.bigEndian() ? (op.to().isComplex() ? op.to().part() : op.to()).bytes() - 1 : 0;
    for (int row = 0; row < rows.size(); row++) {
      String bytes = rows.get(row);
      if (op.length().isEmpty() && bytes.length() != length)
        throw Code.BAD_INPUT.refuse(
            "string %d has %d bytes, but the first has %d", row, bytes.length(), length);
      for (int i = 0; i < Math.min(length, bytes.length()); i++) {
        int each = op.to() == DType.BOOL ? Math.min(1, bytes.charAt(i)) : bytes.charAt(i);
        out.bytes().set(ValueLayout.JAVA_BYTE, row * length + (i ^ flip), (byte) each);
      }
    }
    return out.freeze();
  }

  @Evaluates
  static Tensor csv(CsvFields op, TensorType type) {
    List<String> all = new ArrayList<>();
    for (String line : ByteStrings.all(op.input().tensor())) {
      List<String> fields = fields(op, line);
      List<String> kept =
          op.selected().isEmpty()
              ? fields
              : op.selected().stream()
                  .filter(at -> at >= 0 && at < fields.size())
                  .map(fields::get)
                  .toList();
      if (kept.size() != op.count())
        throw Code.BAD_INPUT.refuse(
            "expected %d fields, but the line %s has %d",
            op.count(), ByteStrings.quote(line), kept.size());
      all.addAll(kept);
    }
    return Tensor.strings(type.shape(), all);
  }

  /** Follows RFC 4180: in a quoted field, two quotes stand for one. */
  private static List<String> fields(CsvFields op, String line) {
    List<String> fields = new ArrayList<>();
    for (int at = 0; at <= line.length() && !line.isEmpty(); at++) {
      int from = at;
      while (at < line.length() && (line.charAt(at) == '\n' || line.charAt(at) == '\r')) at++;
      if (at == line.length() && at > from) break;
      boolean quoted = op.quotes() && line.startsWith("\"", at);
      from = at;
      if (quoted) {
        do {
          at = line.indexOf('"', at + 1) + 1;
        } while (at > 0 && line.startsWith("\"", at));
        if (at == 0 || (at < line.length() && !line.startsWith(op.delimiter(), at)))
          throw notCsv(line);
        fields.add(line.substring(from + 1, at - 1).replace("\"\"", "\""));
      } else {
        for (; at < line.length() && !line.startsWith(op.delimiter(), at); at++) {
          if ((op.quotes() ? "\"\n\r" : "\n\r").indexOf(line.charAt(at)) >= 0) throw notCsv(line);
        }
        fields.add(line.substring(from, at));
      }
    }
    return fields;
  }

  private static Refusal notCsv(String line) {
    return Code.BAD_INPUT.refuse(
        "the line %s has a stray quote or line break", ByteStrings.quote(line));
  }

  static String fromBase64(String x) {
    try {
      return ByteStrings.of(Base64.getUrlDecoder().decode(x));
    } catch (IllegalArgumentException e) {
      throw Code.BAD_INPUT
          .refuse("the string %s is not base64", ByteStrings.quote(x))
          .hint("use the alphabet for URLs, which has - and _ in place of + and /");
    }
  }

  static String inflate(String x, boolean gzip) {
    InputStream packed = new ByteArrayInputStream(ByteStrings.bytes(x));
    try (InputStream in = gzip ? new GZIPInputStream(packed) : new InflaterInputStream(packed)) {
      byte[] bytes = in.readNBytes((int) Math.min(Limit.UNPACKED_BYTES.most(), MOST_INFLATED) + 1);
      Limit.UNPACKED_BYTES.check(bytes.length, "a compressed string");
      if (bytes.length > MOST_INFLATED)
        throw Code.LIMIT.refuse("a compressed string holds more than %,d bytes", MOST_INFLATED);
      return ByteStrings.of(bytes);
    } catch (IOException e) {
      throw Code.BAD_INPUT.refuse("the compressed data is damaged (%s)", e.getMessage());
    }
  }
}
