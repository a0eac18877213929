package dev.tenon.formats.tensorflow.lower;

import static dev.tenon.formats.tensorflow.graph.Lowers.Support.RUNS;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Strings.Join;
import dev.tenon.core.nn.Strings.MapString;
import dev.tenon.core.nn.Strings.PaddedNgrams;
import dev.tenon.core.nn.Strings.ParseNumber;
import dev.tenon.core.nn.Strings.Print;
import dev.tenon.core.nn.Strings.RegexMatch;
import dev.tenon.core.nn.Strings.RegexReplace;
import dev.tenon.core.nn.Strings.RowCoordinates;
import dev.tenon.core.nn.Strings.SplitStrings;
import dev.tenon.core.nn.Strings.Substring;
import dev.tenon.core.nn.Strings.Summarize;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** The ops of tf.strings, but for hashes and code points. */
final class StringOps {
  private StringOps() {}

  /** An attribute as the bytes that a tensor's string holds. */
  static String bytes(TfNode node, String name, String otherwise) {
    return node.has(name) ? node.attribute(name).getS().toString(ISO_8859_1) : otherwise;
  }

  static Value scalar(String bytes) {
    return Value.of(Tensor.strings(Shape.SCALAR, List.of(bytes)));
  }

  /** Rows of unequal length as the indices, values and shape of a sparse tensor. */
  static List<Value> sparse(List<Value> ragged, Builder b) {
    List<Value> coordinates = b.emitAll(new RowCoordinates(ragged.get(1)));
    return List.of(coordinates.getFirst(), ragged.getFirst(), coordinates.getLast());
  }

  @Lowers(
      value = {"StringLower", "StringUpper"},
      support = RUNS)
  static Value changeCase(TfNode node, Builder b) {
    String encoding = node.string("encoding", "");
    Check.that(encoding.isEmpty() || encoding.equals("utf-8"), "the encoding is '%s'", encoding);
    MapString.Kind kind =
        node.is("StringLower")
            ? (encoding.isEmpty() ? MapString.Kind.LOWER : MapString.Kind.UNICODE_LOWER)
            : (encoding.isEmpty() ? MapString.Kind.UPPER : MapString.Kind.UNICODE_UPPER);
    return b.emit(new MapString(kind, node.input(0)));
  }

  @Lowers(value = "StringStrip", support = RUNS)
  static Value strip(TfNode node, Builder b) {
    return b.emit(new MapString(MapString.Kind.STRIP, node.input(0)));
  }

  @Lowers(value = "StringLength", support = RUNS)
  static Value length(TfNode node, Builder b) {
    return b.emit(
        new MapString(
            countsCharacters(node) ? MapString.Kind.UTF8_LENGTH : MapString.Kind.BYTE_LENGTH,
            node.input(0)));
  }

  @Lowers(value = "Substr", support = RUNS)
  static Value substring(TfNode node, Builder b) {
    return b.emit(
        new Substring(node.input(0), node.input(1), node.input(2), countsCharacters(node)));
  }

  private static boolean countsCharacters(TfNode node) {
    return node.string("unit", "BYTE").equals("UTF8_CHAR");
  }

  @Lowers(value = "StringJoin", support = RUNS)
  static Value join(TfNode node, Builder b) {
    return joinLeading(
        b.emit(new Pack(b.broadcastTogether(node.inputs()), 0)),
        1,
        bytes(node, "separator", ""),
        b);
  }

  @Lowers(value = "ReduceJoin", support = RUNS)
  static Value reduceJoin(TfNode node, Builder b) {
    Value x = node.input(0);
    // The axis that is named first varies fastest.
    List<Integer> axes =
        LongStream.of(node.constants(1))
            .mapToObj(axis -> Check.axis(axis, x.rank()))
            .toList()
            .reversed();
    List<Integer> order =
        Stream.concat(
                axes.stream(),
                Axes.range(0, x.rank()).stream().filter(axis -> !axes.contains(axis)))
            .toList();
    Value joined = joinLeading(b.transpose(x, order), axes.size(), bytes(node, "separator", ""), b);
    if (node.flag("keep_dims", false)) {
      for (int axis : axes.stream().sorted().toList()) joined = b.expandDims(joined, axis);
    }
    return joined;
  }

  private static Value joinLeading(Value x, int axes, String separator, Builder b) {
    Value rows = b.flatten(x, axes);
    Value segments = b.broadcastTo(b.index(0), b.extents(rows, 0, 1));
    return b.reshapeTo(
        b.emit(new Join(rows, segments, b.index(1), separator)), b.extents(x, axes, x.rank()));
  }

  @Lowers(value = "UnsortedSegmentJoin", support = RUNS)
  static Value segmentJoin(TfNode node, Builder b) {
    Value x = node.input(0);
    int axes = node.input(1).rank();
    Check.leastRank(x, axes);
    Value count = b.cast(b.reshape(node.input(2)), DType.I32);
    Value joined =
        b.emit(
            new Join(
                b.flatten(x, axes), b.flatten(node.input(1)), count, bytes(node, "separator", "")));
    return b.reshapeTo(joined, count, b.extents(x, axes, x.rank()));
  }

  @Lowers(
      value = {"StringSplit", "StringSplitV2"},
      outputs = {"indices", "values", "shape"},
      support = RUNS)
  static List<Value> split(TfNode node, Builder b) {
    SplitStrings.Rule rule =
        node.is("StringSplitV2")
            ? SplitStrings.Rule.WHOLE
            : node.flag("skip_empty", true)
                ? SplitStrings.Rule.ANY_BYTES
                : SplitStrings.Rule.ANY_BYTE;
    int most = node.integer("maxsplit", -1);
    // With no split allowed TensorFlow keeps even the white space, as it does under any separator.
    Value separator = most == 0 ? scalar(" ") : node.input(1);
    return sparse(b.emitAll(new SplitStrings(node.input(0), separator, rule, most)), b);
  }

  @Lowers(
      value = "StringNGrams",
      outputs = {"ngrams", "ngrams_splits"},
      support = RUNS)
  static List<Value> ngrams(TfNode node, Builder b) {
    List<Value> rows =
        b.emitAll(
            new PaddedNgrams(
                node.input(0),
                node.input(1),
                LongStream.of(node.integers("ngram_widths")).mapToObj(Limit::narrow).toList(),
                bytes(node, "separator", ""),
                bytes(node, "left_pad", ""),
                bytes(node, "right_pad", ""),
                node.integer("pad_width"),
                node.flag("preserve_short_sequences", false)));
    return List.of(rows.getFirst(), b.cast(rows.getLast(), node.input(1).dtype()));
  }

  @Lowers(
      value = {"RegexReplace", "StaticRegexReplace"},
      support = RUNS,
      limits = "a match must be UTF-8")
  static Value regexReplace(TfNode node, Builder b) {
    return b.emit(
        new RegexReplace(
            node.input(0),
            operand(node, "pattern", 1),
            operand(node, "rewrite", 2),
            node.flag("replace_global", true)));
  }

  @Lowers(
      value = {"RegexFullMatch", "StaticRegexFullMatch"},
      support = RUNS,
      limits = "a match must be UTF-8")
  static Value regexMatch(TfNode node, Builder b) {
    return b.emit(new RegexMatch(node.input(0), operand(node, "pattern", 1)));
  }

  private static Value operand(TfNode node, String attribute, int input) {
    return node.op().startsWith("Static") ? scalar(bytes(node, attribute, "")) : node.input(input);
  }

  @Lowers(value = "AsString", support = RUNS)
  static Value asString(TfNode node, Builder b) {
    Print.Notation notation =
        node.flag("scientific", false)
            ? Print.Notation.SCIENTIFIC
            : node.flag("shortest", false) ? Print.Notation.GENERAL : Print.Notation.FIXED;
    return b.emit(
        new Print(
            node.input(0),
            notation,
            node.string("fill", ""),
            node.integer("width", -1),
            node.integer("precision", -1)));
  }

  @Lowers(value = "StringToNumber", support = RUNS)
  static Value toNumber(TfNode node, Builder b) {
    return b.emit(new ParseNumber(node.input(0), node.dtype("out_type", DType.F32)));
  }

  @Lowers(value = "StringFormat", support = RUNS, limits = "no complex numbers")
  static Value format(TfNode node, Builder b) {
    List<Value> inputs = node.inputs();
    String[] between =
        bytes(node, "template", "%s").split(Pattern.quote(bytes(node, "placeholder", "%s")), -1);
    Check.that(
        between.length == inputs.size() + 1,
        "the template does not have %d placeholders",
        inputs.size());
    List<Value> parts = new ArrayList<>(List.of(scalar(between[0])));
    for (int i = 0; i < inputs.size(); i++) {
      parts.add(b.emit(new Summarize(inputs.get(i), node.integer("summarize", 3))));
      parts.add(scalar(between[i + 1]));
    }
    return joinLeading(b.emit(new Pack(parts, 0)), 1, "", b);
  }
}
