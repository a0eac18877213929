package dev.tenon.formats.tensorflow.lower;

import static dev.tenon.formats.tensorflow.graph.Lowers.Support.RUNS;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Strings.DecodeUnicode;
import dev.tenon.core.nn.Strings.EncodeUnicode;
import dev.tenon.core.nn.Strings.Encoding;
import dev.tenon.core.nn.Strings.Errors;
import dev.tenon.core.nn.Strings.Script;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;
import java.util.Locale;

/** The ops on code points. */
final class UnicodeOps {
  private static final String ENCODINGS =
      "UTF-8, UTF-16 and UTF-32 of a stated byte order, Latin-1 and ASCII";
  private static final int REPLACEMENT = 0xFFFD;

  private UnicodeOps() {}

  @Lowers(
      value = {"UnicodeDecode", "UnicodeDecodeWithOffsets"},
      outputs = {"row_splits", "char_values", "char_to_byte_starts"},
      support = RUNS,
      limits = ENCODINGS)
  static List<Value> decode(TfNode node, Builder b) {
    List<Value> rows = decoded(node, b);
    return List.of(b.cast(rows.get(1), node.dtype("Tsplits", DType.I64)), rows.get(0), rows.get(2))
        .subList(0, node.is("UnicodeDecode") ? 2 : 3);
  }

  @Lowers(value = "UnicodeEncode", support = RUNS)
  static Value encode(TfNode node, Builder b) {
    return b.emit(
        new EncodeUnicode(
            node.input(0),
            node.input(1),
            encoding(node, "output_encoding"),
            errors(node),
            node.integer("replacement_char", REPLACEMENT)));
  }

  @Lowers(value = "UnicodeTranscode", support = RUNS, limits = ENCODINGS)
  static Value transcode(TfNode node, Builder b) {
    List<Value> rows = decoded(node, b);
    Value strings =
        b.emit(
            new EncodeUnicode(
                rows.get(0),
                rows.get(1),
                encoding(node, "output_encoding"),
                Errors.IGNORE,
                REPLACEMENT));
    return b.reshapeTo(strings, b.shapeOf(node.input(0)));
  }

  @Lowers(value = "UnicodeScript", support = RUNS)
  static Value script(TfNode node, Builder b) {
    return b.emit(new Script(node.input(0)));
  }

  private static List<Value> decoded(TfNode node, Builder b) {
    return b.emitAll(
        new DecodeUnicode(
            node.input(0),
            encoding(node, "input_encoding"),
            errors(node),
            node.integer("replacement_char", REPLACEMENT),
            node.flag("replace_control_characters", false)));
  }

  /** Like ICU, this looks only at the letters and digits of a name. */
  private static Encoding encoding(TfNode node, String attribute) {
    return switch (node.string(attribute).toUpperCase(Locale.ROOT).replaceAll("[^A-Z0-9]", "")) {
      case "UTF8" -> Encoding.UTF_8;
      case "UTF16BE" -> Encoding.UTF_16_BE;
      case "UTF16LE" -> Encoding.UTF_16_LE;
      case "UTF32BE" -> Encoding.UTF_32_BE;
      case "UTF32LE" -> Encoding.UTF_32_LE;
      case "ISO88591", "LATIN1" -> Encoding.ISO_8859_1;
      case "USASCII", "ASCII" -> Encoding.US_ASCII;
      default ->
          throw Code.UNSUPPORTED_OP
              .refuse("the encoding '%s' is not supported", node.string(attribute))
              .hint("give the model UTF-8");
    };
  }

  private static Errors errors(TfNode node) {
    return switch (node.string("errors", "replace")) {
      case "strict" -> Errors.STRICT;
      case "replace" -> Errors.REPLACE;
      case "ignore" -> Errors.IGNORE;
      default -> throw Code.INVALID_OP.refuse("errors cannot be '%s'", node.string("errors"));
    };
  }
}
