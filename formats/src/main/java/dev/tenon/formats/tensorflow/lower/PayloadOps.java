package dev.tenon.formats.tensorflow.lower;

import static dev.tenon.formats.tensorflow.graph.Lowers.Support.RUNS;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Payloads.CsvFields;
import dev.tenon.core.nn.Payloads.DecodeBytes;
import dev.tenon.core.nn.Payloads.DecodeImage;
import dev.tenon.core.nn.Payloads.DecodeImage.Frames;
import dev.tenon.core.nn.Payloads.ParseTensor;
import dev.tenon.core.nn.Strings.MapString;
import dev.tenon.core.nn.Strings.ParseNumber;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.tensorflow.proto.TensorShapeProto;

/** The ops of tf.io that decode what a served model is sent, but for examples. */
final class PayloadOps {
  private PayloadOps() {}

  @Lowers(
      value = {"DecodeBase64", "EncodeBase64"},
      support = RUNS)
  static Value base64(TfNode node, Builder b) {
    MapString.Kind kind =
        node.is("DecodeBase64")
            ? MapString.Kind.FROM_BASE64
            : node.flag("pad", false) ? MapString.Kind.TO_PADDED_BASE64 : MapString.Kind.TO_BASE64;
    return b.emit(new MapString(kind, node.input(0)));
  }

  @Lowers(value = "DecodeCompressed", support = RUNS)
  static Value decompress(TfNode node, Builder b) {
    return switch (node.string("compression_type", "")) {
      case "" -> node.input(0);
      case "GZIP" -> b.emit(new MapString(MapString.Kind.FROM_GZIP, node.input(0)));
      case "ZLIB" -> b.emit(new MapString(MapString.Kind.FROM_ZLIB, node.input(0)));
      default ->
          throw Code.INVALID_OP.refuse(
              "there is no compression '%s'", node.string("compression_type"));
    };
  }

  @Lowers(
      value = {"DecodeRaw", "DecodePaddedRaw"},
      support = RUNS)
  static Value raw(TfNode node, Builder b) {
    return b.emit(
        new DecodeBytes(
            node.input(0),
            node.is("DecodeRaw") ? List.of() : List.of(node.input(1)),
            node.dtype("out_type"),
            !node.flag("little_endian", true)));
  }

  @Lowers(value = "DecodeCSV", support = RUNS, limits = "the size of each default must be known")
  static List<Value> csv(TfNode node, Builder b) {
    int count = node.values().size() - 1;
    Value fields =
        b.emit(
            new CsvFields(
                node.input(0),
                count,
                LongStream.of(node.integers("select_cols")).mapToObj(Limit::narrow).toList(),
                StringOps.bytes(node, "field_delim", ","),
                node.flag("use_quote_delim", true)));
    return IntStream.range(0, count)
        .mapToObj(i -> csvColumn(node, b.gather(fields, b.index(i), fields.rank() - 1), i, b))
        .toList();
  }

  private static Value csvColumn(TfNode node, Value fields, int column, Builder b) {
    Value otherwise = node.input(column + 1);
    if (!otherwise.shape().isStatic())
      throw Code.UNSUPPORTED_OP.refuse("the default of field %d has an open size", column);
    Value present =
        b.and(
            b.compare(Compare.Kind.NOT_EQUAL, fields, StringOps.scalar("")),
            b.compare(
                Compare.Kind.NOT_EQUAL,
                fields,
                StringOps.scalar(StringOps.bytes(node, "na_value", ""))));
    Value values =
        otherwise.dtype() == DType.STRING
            ? fields
            : b.emit(
                new ParseNumber(
                    b.select(present, fields, StringOps.scalar("0")), otherwise.dtype()));
    if (otherwise.shape().count() > 0) return b.select(present, values, b.reshape(otherwise));
    b.require(present, "field " + column + " is required, but a line lacks it");
    return values;
  }

  @Lowers(
      value = "ParseTensor",
      support = RUNS,
      limits = "the model must state the result's rank, or reshape it at once")
  static Value parseTensor(TfNode node, Builder b) {
    int rank = statedRank(node);
    if (rank < 0 && !node.graph().isOnlyReshaped(node.name()))
      throw Code.UNSUPPORTED_OP
          .refuse("the model does not give the rank of the parsed tensor")
          .hint("pass it to tf.ensure_shape or tf.reshape");
    return b.emit(new ParseTensor(node.input(0), node.dtype("out_type"), rank));
  }

  /** The rank from set_shape or from an EnsureShape that takes the result, or else -1. */
  private static int statedRank(TfNode node) {
    Stream<TensorShapeProto> ensured =
        node.graph().nodes().stream()
            .filter(
                user ->
                    user.is("EnsureShape")
                        && user.data().stream().anyMatch(edge -> edge.node().equals(node.name())))
            .map(user -> user.attribute("shape").getShape());
    return Stream.concat(
            node.definition().attribute("_output_shapes").getList().getShapeList().stream(),
            ensured)
        .filter(shape -> !shape.getUnknownRank())
        .mapToInt(TensorShapeProto::getDimCount)
        .findFirst()
        .orElse(-1);
  }

  @Lowers(
      value = {"DecodePng", "DecodeBmp"},
      support = RUNS)
  static Value still(TfNode node, Builder b) {
    return image(node, Frames.ONLY, b);
  }

  @Lowers(value = "DecodeGif", support = RUNS)
  static Value gif(TfNode node, Builder b) {
    return b.emit(new DecodeImage(node.input(0), 3, DType.U8, Frames.ALL));
  }

  @Lowers(
      value = "DecodeImage",
      support = RUNS,
      limits = "a GIF file only with expand_animations=False")
  static Value anyImage(TfNode node, Builder b) {
    return image(node, node.flag("expand_animations", true) ? Frames.NONE : Frames.FIRST, b);
  }

  @Lowers(
      value = {"DecodeJpeg", "DecodeAndCropJpeg"},
      support = RUNS,
      limits = "always the accurate DCT; a ratio of 1, fancy upscaling, and no truncated files")
  static Value jpeg(TfNode node, Builder b) {
    if (node.integer("ratio", 1) != 1 || !node.flag("fancy_upscaling", true))
      throw Code.UNSUPPORTED_OP
          .refuse("%s is supported only with ratio=1 and fancy_upscaling=True", node.op())
          .hint("export the model with those, and resize the image");
    Value image = image(node, Frames.ONLY, b);
    if (node.is("DecodeJpeg")) return image;
    Value window = node.input(1);
    Check.shape(window, Shape.of(4));
    Value first = b.slice(window, 0, 0, 2);
    Value size = b.slice(window, 0, 2, 2);
    b.require(
        b.and(
            b.and(b.less(b.index(-1), first), b.less(b.index(0), size)),
            b.less(b.sub(size, b.index(1)), b.sub(b.extents(image, 0, 2), first))),
        "the crop window must lie inside the image",
        window);
    for (int axis = 0; axis < 2; axis++)
      image =
          b.slice(image, axis, b.gather(first, b.index(axis), 0), b.gather(size, b.index(axis), 0));
    return image;
  }

  @Lowers(value = "ExtractJpegShape", support = RUNS)
  static Value jpegShape(TfNode node, Builder b) {
    return b.cast(b.shapeOf(image(node, Frames.ONLY, b)), node.dtype("output_type", DType.I32));
  }

  private static Value image(TfNode node, Frames frames, Builder b) {
    return b.emit(
        new DecodeImage(
            node.input(0), node.integer("channels", 0), node.dtype("dtype", DType.U8), frames));
  }
}
