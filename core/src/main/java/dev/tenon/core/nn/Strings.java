package dev.tenon.core.nn;

import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.List;

/**
 * Ops on strings, which the engine runs and no file format has. A string is any bytes, in an
 * attribute too, where each character stands for one byte. An op that gives rows of unequal length
 * gives a vector of values and the row splits: row i runs from split i up to split i + 1.
 */
public final class Strings {
  private Strings() {}

  /** A vector whose length depends on the data. */
  static TensorType list(DType dtype) {
    return new TensorType(dtype, Shape.unknown(1));
  }

  static TensorType splits(Dim rows) {
    return new TensorType(DType.I64, Shape.of(rows.plus(1)));
  }

  static Shape strings(Value... values) {
    Check.type(DType.STRING::equals, values);
    return values[0].shape();
  }

  static void scalars(Value... values) {
    strings(values);
    for (Value each : values) Check.rank(each, 0);
  }

  private static Dim rows(Value splits) {
    Check.type(DType::isInteger, splits);
    return Check.rank(splits, 1).dim(0).plus(-1);
  }

  /** A function of each string. Case and white space are ASCII's, unless the name says Unicode. */
  @Mnemonic("nn.string_*")
  public record MapString(Kind kind, Value input) implements Op.Single, Op.OnStrings {
    /** Base64 has the alphabet that is safe in a URL. */
    public enum Kind {
      LOWER,
      UPPER,
      UNICODE_LOWER,
      UNICODE_UPPER,
      STRIP,
      BYTE_LENGTH,
      UTF8_LENGTH,
      TO_BASE64,
      TO_PADDED_BASE64,
      FROM_BASE64,
      FROM_GZIP,
      FROM_ZLIB
    }

    @Override
    public TensorType infer() {
      boolean counts = kind == Kind.BYTE_LENGTH || kind == Kind.UTF8_LENGTH;
      return new TensorType(counts ? DType.I32 : DType.STRING, strings(input));
    }
  }

  /** A negative start counts from the end, and a negative length takes all the rest. */
  @Mnemonic("nn.substring")
  public record Substring(Value input, Value start, Value length, boolean utf8)
      implements Op.Single, Op.OnStrings {
    @Override
    public TensorType infer() {
      Check.type(DType::isInteger, start, length);
      return new TensorType(
          DType.STRING, strings(input).broadcast(start.shape()).broadcast(length.shape()));
    }
  }

  /** Joins the rows of a matrix that have the same segment, column by column. */
  @Mnemonic("nn.join")
  public record Join(Value input, Value segments, Value count, String separator)
      implements Op.Single, Op.OnStrings {
    @Override
    public TensorType infer() {
      strings(input);
      Check.type(DType::isInteger, segments);
      Check.type(DType::isInteger, count);
      Check.same(Check.rank(input, 2).dim(0), Check.rank(segments, 1).dim(0), "the rows");
      Check.rank(count, 0);
      Dim rows = count.isConstant() ? Dim.of(count.tensor().getLong(0)) : Dim.UNKNOWN;
      Check.that(!rows.isNegative(), "there are %s segments", rows);
      return new TensorType(DType.STRING, Shape.of(rows, input.dim(1)));
    }
  }

  /**
   * Splits each string of a vector into a row of pieces.
   *
   * @param most how often a string is split at most; negative for no limit
   */
  @Mnemonic("nn.split_strings")
  public record SplitStrings(Value input, Value separator, Rule rule, int most)
      implements Op.OnStrings {
    /** What the separator means. */
    public enum Rule {
      /** It must occur whole. If it is empty, any run of white space separates. */
      WHOLE,
      /** Each of its bytes separates. If it is empty, each byte of the string is a piece. */
      ANY_BYTE,
      /** The same, without the empty pieces. */
      ANY_BYTES
    }

    @Override
    public List<TensorType> inferAll() {
      strings(input);
      scalars(separator);
      return List.of(list(DType.STRING), splits(Check.rank(input, 1).dim(0)));
    }
  }

  /** The row and the column of each value in rows of unequal length, and the size of their box. */
  @Mnemonic("nn.row_coordinates")
  public record RowCoordinates(Value splits) implements Op.OnStrings {
    @Override
    public List<TensorType> inferAll() {
      rows(splits);
      return List.of(new TensorType(DType.I64, Shape.partial(-1, 2)), TensorType.of(DType.I64, 2));
    }
  }

  /**
   * The n-grams of each row, for one width after another.
   *
   * @param padding how many pads go on each side; negative for one less than the width
   * @param keepShort whether a row that is too short for any n-gram is joined whole
   */
  @Mnemonic("nn.padded_ngrams")
  public record PaddedNgrams(
      Value input,
      Value splits,
      List<Integer> widths,
      String separator,
      String left,
      String right,
      int padding,
      boolean keepShort)
      implements Op.OnStrings {
    @Override
    public List<TensorType> inferAll() {
      strings(input);
      Check.rank(input, 1);
      Check.that(widths.stream().allMatch(width -> width > 0), "the widths are %s", widths);
      return List.of(list(DType.STRING), Strings.splits(rows(splits)));
    }
  }

  /** Replaces the first match of an RE2 pattern, or all. In the rewrite, \1 stands for a group. */
  @Mnemonic("nn.regex_replace")
  public record RegexReplace(Value input, Value pattern, Value rewrite, boolean all)
      implements Op.Single, Op.OnStrings, Op.NeedsLibrary {
    @Override
    public TensorType infer() {
      scalars(pattern, rewrite);
      return new TensorType(DType.STRING, strings(input));
    }
  }

  /** Whether an RE2 pattern matches all of each string. */
  @Mnemonic("nn.regex_match")
  public record RegexMatch(Value input, Value pattern)
      implements Op.Single, Op.OnStrings, Op.NeedsLibrary {
    @Override
    public TensorType infer() {
      scalars(pattern);
      return new TensorType(DType.BOOL, strings(input));
    }
  }

  /**
   * Writes each element as C's printf does.
   *
   * @param flag one of printf's flags, or nothing
   * @param width negative for none, as is the precision
   */
  @Mnemonic("nn.print")
  public record Print(Value input, Notation notation, String flag, int width, int precision)
      implements Op.Single, Op.OnStrings {
    /** The conversions f, e and g, which matter only for floats. */
    public enum Notation {
      FIXED,
      SCIENTIFIC,
      GENERAL
    }

    @Override
    public TensorType infer() {
      Check.that(flag.matches("[-+ 0#]?"), "'%s' is not a way to fill", flag);
      return new TensorType(DType.STRING, input.shape());
    }
  }

  /** A whole tensor as tf.print shows it, with so many items at each end of an axis, or all. */
  @Mnemonic("nn.summarize")
  public record Summarize(Value input, int items) implements Op.Single, Op.OnStrings {
    @Override
    public TensorType infer() {
      Check.type(dtype -> !dtype.isComplex(), input);
      return TensorType.of(DType.STRING);
    }
  }

  /** Reads a number from each string, and fails if there is none. */
  @Mnemonic("nn.parse_number")
  public record ParseNumber(Value input, DType to) implements Op.Single, Op.OnStrings {
    @Override
    public TensorType infer() {
      Check.that(to.isInteger() || to.isFloat(), "a string cannot be read as %s", to);
      return new TensorType(to, strings(input));
    }
  }

  /**
   * Hashes each string, or the bytes of each row of numbers.
   *
   * @param key the two words that SipHash needs
   * @param buckets the modulus, or 0 to keep all 64 bits
   */
  @Mnemonic("nn.*_hash")
  public record HashBytes(Kind kind, Value input, List<Long> key, long buckets)
      implements Op.Single, Op.OnStrings, Op.NeedsLibrary {
    /** FarmHash's Fingerprint64, MurmurHash64A with TensorFlow's seed, and SipHash-2-4. */
    public enum Kind {
      FARM,
      MURMUR,
      SIP
    }

    @Override
    public TensorType infer() {
      Check.that(buckets >= 0, "there are %d buckets", buckets);
      Check.that(key.size() == (kind == Kind.SIP ? 2 : 0), "the key has %d words", key.size());
      return new TensorType(
          DType.I64,
          input.dtype() == DType.STRING
              ? input.shape()
              : Check.leastRank(input, 1).slice(0, input.rank() - 1));
    }
  }

  /**
   * For each row, every way to take one value from each feature. Strings are joined. Integers are
   * hashes, and are mixed into one.
   *
   * @param rows for each feature, the row of each of its values, in ascending order
   */
  @Mnemonic("nn.feature_cross")
  public record FeatureCross(
      List<Value> features, List<Value> rows, Value count, Value separator, Value buckets)
      implements Op.OnStrings {
    @Override
    public List<TensorType> inferAll() {
      Check.that(
          !features.isEmpty() && features.size() == rows.size(), "each feature needs its rows");
      DType dtype = Check.alike(features.toArray(Value[]::new));
      Check.that(dtype == DType.STRING || dtype == DType.I64, "%s cannot be crossed", dtype);
      for (int i = 0; i < rows.size(); i++) {
        Check.type(DType::isInteger, rows.get(i));
        Check.same(
            Check.rank(features.get(i), 1).dim(0), Check.rank(rows.get(i), 1).dim(0), "the values");
      }
      scalars(separator);
      for (Value number : List.of(count, buckets)) {
        Check.type(DType::isInteger, number);
        Check.rank(number, 0);
      }
      return List.of(list(dtype), list(DType.I64));
    }
  }

  /** A way to store characters as bytes. */
  public enum Encoding {
    UTF_8,
    UTF_16_BE,
    UTF_16_LE,
    UTF_32_BE,
    UTF_32_LE,
    ISO_8859_1,
    US_ASCII
  }

  /** What becomes of something that is no character. */
  public enum Errors {
    STRICT,
    REPLACE,
    IGNORE
  }

  /**
   * Gives a row of code points for each string, the row splits, and the byte at which each starts.
   *
   * @param controls whether the characters below a space are replaced or dropped too
   */
  @Mnemonic("nn.decode_unicode")
  public record DecodeUnicode(
      Value input, Encoding encoding, Errors errors, int replacement, boolean controls)
      implements Op.OnStrings {
    @Override
    public List<TensorType> inferAll() {
      return List.of(list(DType.I32), splits(strings(input).product()), list(DType.I64));
    }
  }

  /** Gives a string for each row of code points. */
  @Mnemonic("nn.encode_unicode")
  public record EncodeUnicode(
      Value input, Value splits, Encoding encoding, Errors errors, int replacement)
      implements Op.Single, Op.OnStrings {
    @Override
    public TensorType infer() {
      Check.type(DType.I32::equals, input);
      Check.rank(input, 1);
      Check.that(encoding.name().startsWith("UTF"), "%s cannot hold every character", encoding);
      return new TensorType(DType.STRING, Shape.of(rows(splits)));
    }
  }

  /** ICU's number for the script of each code point, or -1 if it is none. */
  @Mnemonic("nn.unicode_script")
  public record Script(Value input) implements Op.Single, Op.OnStrings {
    @Override
    public TensorType infer() {
      Check.type(DType.I32::equals, input);
      return input.type();
    }
  }
}
