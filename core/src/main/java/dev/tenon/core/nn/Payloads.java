package dev.tenon.core.nn;

import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.List;

/**
 * Ops that read tensors out of the bytes that a served model is sent: images, examples and so on.
 */
public final class Payloads {
  private Payloads() {}

  /**
   * Reads each string as a row of numbers.
   *
   * @param length none if the strings are equally long, or the bytes that each is cut or padded to
   */
  @Mnemonic("nn.decode_bytes")
  public record DecodeBytes(Value input, List<Value> length, DType to, boolean bigEndian)
      implements Op.Single, Op.OnStrings {
    @Override
    public TensorType infer() {
      Check.that(to != DType.STRING && to.bits() != 4, "bytes cannot be read as %s", to);
      Dim row = Dim.UNKNOWN;
      for (Value bytes : length) {
        Check.type(DType::isInteger, bytes);
        Check.rank(bytes, 0);
        if (!bytes.isConstant()) continue;
        long count = bytes.tensor().getLong(0);
        Check.that(count > 0 && count % to.bytes() == 0, "%d bytes are no row of %s", count, to);
        row = Dim.of(count / to.bytes());
      }
      return new TensorType(to, Strings.strings(input).concat(Shape.of(row)));
    }
  }

  /**
   * Splits each line of CSV into its fields, along a new last axis.
   *
   * @param selected the positions of the fields to keep, or none if there must be just so many
   */
  @Mnemonic("nn.csv_fields")
  public record CsvFields(
      Value input, int count, List<Integer> selected, String delimiter, boolean quotes)
      implements Op.Single, Op.OnStrings {
    @Override
    public TensorType infer() {
      Check.that(delimiter.length() == 1, "the delimiter must be one byte");
      return new TensorType(DType.STRING, Strings.strings(input).concat(Shape.of(count)));
    }
  }

  /** Reads a TensorProto, which must have the rank. A rank of -1 takes any, and gives a vector. */
  @Mnemonic("nn.parse_tensor")
  public record ParseTensor(Value input, DType to, int rank)
      implements Op.Single, Op.OnStrings, Op.NeedsLibrary {
    @Override
    public TensorType infer() {
      Strings.scalars(input);
      return new TensorType(to, Shape.unknown(rank < 0 ? 1 : rank));
    }
  }

  /**
   * Decodes a PNG, JPEG, GIF or BMP file, which is a string or a vector of bytes, to [height,
   * width, channels].
   *
   * @param channels 1, 3 or 4, or 0 for those that the file has
   */
  @Mnemonic("nn.decode_image")
  public record DecodeImage(Value input, int channels, DType to, Frames frames)
      implements Op.Single, Op.OnStrings, Op.NeedsLibrary {
    /** What becomes of the frames of a GIF. */
    public enum Frames {
      /** They lie along a further, first axis. */
      ALL,
      FIRST,
      /** There must be just one. */
      ONLY,
      /** The file must not be a GIF, since the model would give that another rank. */
      NONE
    }

    @Override
    public TensorType infer() {
      if (input.dtype() == DType.U8) Check.rank(input, 1);
      else Strings.scalars(input);
      Check.that(
          List.of(0, 1, 3, 4).contains(channels), "an image cannot have %d channels", channels);
      Check.that(
          to == DType.U8 || to == DType.U16 || to == DType.F32, "an image cannot be of %s", to);
      return new TensorType(
          to,
          Shape.unknown(frames == Frames.ALL ? 3 : 2)
              .concat(Shape.partial(channels == 0 ? -1 : channels)));
    }
  }

  /** How the values of a feature are laid out, which decides the results that it has. */
  public enum Form {
    /** The values, and for a feature list also the number of steps in each example. */
    DENSE,
    /** The coordinates, the values and the size of their box. */
    SPARSE,
    /** The values, and the row splits of each axis before them, outermost first. */
    RAGGED
  }

  /**
   * One feature to read from examples.
   *
   * @param shape that of a dense feature in one example or step. Its first size may be open.
   * @param optional whether a dense feature list may be missing
   */
  public record Feature(String key, DType dtype, Form form, Shape shape, boolean optional) {}

  /**
   * Reads features from one serialized tf.train.Example or from a vector of them. It gives the
   * results of one feature after another.
   *
   * @param defaults for each dense feature that is no list, what stands for it where it is missing,
   *     or what pads it if its first size is open. An empty one makes the feature required.
   * @param lists whether these are the feature lists of a SequenceExample, which have a further
   *     axis of steps. Its context is read as an Example.
   */
  @Mnemonic("nn.parse_examples")
  public record ParseExamples(
      Value input, List<Value> defaults, List<Feature> features, boolean lists)
      implements Op.OnStrings, Op.NeedsLibrary {
    @Override
    public List<TensorType> inferAll() {
      Shape batch = Strings.strings(input);
      Check.that(batch.rank() <= 1, "expected one example or a vector of them, but got %s", input);
      Shape outer = batch.concat(Shape.unknown(lists ? 1 : 0));
      long dense = features.stream().filter(each -> each.form == Form.DENSE).count();
      Check.that(defaults.size() == (lists ? 0 : dense), "each dense feature needs one default");
      List<TensorType> types = new ArrayList<>();
      for (Feature feature : features) {
        Check.that(
            List.of(DType.F32, DType.I64, DType.STRING).contains(feature.dtype),
            "a feature cannot be of %s",
            feature.dtype);
        switch (feature.form) {
          case DENSE -> {
            Check.that(
                feature.shape.from(lists ? 0 : Math.min(1, feature.shape.rank())).isStatic(),
                "the feature '%s' cannot have the shape %s",
                feature.key,
                feature.shape);
            types.add(new TensorType(feature.dtype, outer.concat(feature.shape)));
            if (lists) types.add(new TensorType(DType.I64, batch));
          }
          case SPARSE -> {
            types.add(new TensorType(DType.I64, Shape.partial(-1, outer.rank() + 1)));
            types.add(Strings.list(feature.dtype));
            types.add(TensorType.of(DType.I64, outer.rank() + 1));
          }
          case RAGGED -> {
            types.add(Strings.list(feature.dtype));
            types.add(Strings.splits(batch.product()));
            if (lists) types.add(Strings.list(DType.I64));
          }
        }
      }
      return types;
    }
  }
}
