package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.eval.strings.ByteStrings;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Payloads.DecodeImage;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Searches.NonZero;
import dev.tenon.core.nn.Strings.MapString;
import dev.tenon.core.nn.Strings.ParseNumber;
import dev.tenon.core.nn.Strings.Print;
import dev.tenon.core.nn.Strings.RegexMatch;
import dev.tenon.core.nn.Strings.SplitStrings;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.List;
import java.util.function.UnaryOperator;

/** The ops on strings and encoded images, which run but cannot be converted. */
final class StringLowerings {
  private enum CaseChange {
    NONE,
    LOWER,
    UPPER
  }

  /** The shares of red, green and blue in grey, out of 2^16. */
  private static final Tensor LUMA = Tensor.vector(DType.I32, 19595, 38470, 7471);

  private StringLowerings() {}

  @LowersOnnx("StringNormalizer")
  static Value normalize(OnnxNode node, Builder b) {
    String locale = node.text("locale", "");
    if (locale.matches("(?i)(tr|az|lt)([-_.].*)?"))
      throw node.unsupported("the letter cases of the locale %s", locale);
    Value given = node.input(0);
    Check.that(
        given.rank() == 1 || (given.rank() == 2 && given.dim(0).mayEqual(Dim.ONE)),
        "expected one row of words, but got %s",
        given);
    Value words = b.reshapeTo(given, b.extent(given, given.rank() - 1));
    boolean exact = node.flag("is_case_sensitive", false);
    if (node.has("stopwords")) {
      UnaryOperator<Value> compared =
          x -> exact ? x : b.emit(new MapString(MapString.Kind.UNICODE_LOWER, x));
      Value same =
          b.equal(
              b.expandDims(compared.apply(words), 1),
              compared.apply(Value.of(node.tensor("stopwords"))));
      Value stops = b.reduce(Reduce.Kind.ANY, same, List.of(1), false);
      // One empty string stands for no words at all.
      Value kept =
          b.vector(
              b.unary(Unary.Kind.NOT, stops), b.reduce(Reduce.Kind.ALL, stops, List.of(0), true));
      words = b.gather(b.vector(words, text("")), b.squeeze(b.emit(new NonZero(kept)), 1), 0);
    }
    CaseChange change = node.choice("case_change_action", CaseChange.NONE);
    if (change != CaseChange.NONE)
      words =
          b.emit(
              new MapString(
                  change == CaseChange.LOWER
                      ? MapString.Kind.UNICODE_LOWER
                      : MapString.Kind.UNICODE_UPPER,
                  words));
    return given.rank() == 1 ? words : b.expandDims(words, 0);
  }

  /** Short rows are padded with an empty string, which is put after all the pieces. */
  @LowersOnnx("StringSplit")
  static List<Value> split(OnnxNode node, Builder b) {
    Value x = node.input(0);
    List<Value> rows =
        b.emitAll(
            new SplitStrings(
                b.flatten(x),
                text(node.text("delimiter", "")),
                SplitStrings.Rule.WHOLE,
                node.integer("maxsplit", -1)));
    Value splits = b.cast(rows.getLast(), DType.I32);
    Value count = b.extent(x, Axes.range(0, x.rank()));
    Value starts = b.expandDims(b.slice(splits, 0, b.index(0), count), 1);
    Value lengths = b.sub(b.expandDims(b.slice(splits, 0, b.index(1), count), 1), starts);
    Value width = b.relu(b.reduce(Reduce.Kind.MAX, lengths, List.of(0, 1), false));
    Value columns = b.iota(width);
    Value places =
        b.select(b.less(columns, lengths), b.add(starts, columns), b.extent(rows.getFirst(), 0));
    Value pieces = b.gather(b.vector(rows.getFirst(), text("")), places, 0);
    return List.of(
        b.reshapeTo(pieces, b.shapeOf(x), width),
        b.cast(b.reshapeTo(lengths, b.shapeOf(x)), DType.I64));
  }

  @LowersOnnx("RegexFullMatch")
  static Value match(OnnxNode node, Builder b) {
    return b.emit(new RegexMatch(node.input(0), text(node.text("pattern", ""))));
  }

  @LowersOnnx("ImageDecoder")
  static Value decodeImage(OnnxNode node, Builder b) {
    Value rgb = b.emit(new DecodeImage(node.input(0), 3, DType.U8, DecodeImage.Frames.FIRST));
    String format = node.text("pixel_format", "RGB");
    return switch (format) {
      case "RGB" -> rgb;
      case "BGR" -> b.gather(rgb, b.indices(2, 1, 0), 2);
      case "Grayscale" -> {
        Value sum =
            b.reduce(
                Reduce.Kind.SUM, b.mul(b.cast(rgb, DType.I32), Value.of(LUMA)), List.of(2), true);
        yield b.cast(b.floorDiv(b.add(sum, 1 << 15), b.index(1 << 16)), DType.U8);
      }
      default -> throw node.unsupported("the pixel format %s", format);
    };
  }

  /** A cast from or to strings. Floats are written as ONNX Runtime writes them. */
  static Value cast(Value x, DType to, Builder b) {
    if (to != DType.STRING) {
      DType read = to == DType.U64 || to.isFloat() ? to : to == DType.BOOL ? DType.F64 : DType.I64;
      return b.cast(b.emit(new ParseNumber(x, read)), to);
    }
    Value text =
        b.emit(
            new Print(
                x.dtype() == DType.BOOL ? b.cast(x, DType.I32) : x,
                Print.Notation.GENERAL,
                "",
                -1,
                x.dtype().isFloat() ? 8 : -1));
    if (!x.dtype().isFloat()) return text;
    Value infinite = b.equal(b.abs(x), Double.POSITIVE_INFINITY);
    return b.select(
        b.equal(x, x),
        b.select(infinite, b.emit(new MapString(MapString.Kind.UPPER, text)), text),
        text("NaN"));
  }

  private static Value text(String text) {
    return Value.of(Tensor.strings(Shape.SCALAR, List.of(ByteStrings.encode(text))));
  }
}
