package dev.tenon.core.eval.strings;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.nn.Strings.DecodeUnicode;
import dev.tenon.core.nn.Strings.EncodeUnicode;
import dev.tenon.core.nn.Strings.Encoding;
import dev.tenon.core.nn.Strings.Errors;
import dev.tenon.core.nn.Strings.Script;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.nio.charset.Charset;
import java.util.List;
import java.util.stream.LongStream;

/** Reference kernels of the ops on code points. They treat malformed text as ICU does. */
final class UnicodeKernels {
  private static final int MALFORMED = -1;
  private static final int REPLACEMENT = 0xFFFD;

  /** Java's scripts at the places of their numbers in ICU. The others have no characters. */
  private static final List<String> SCRIPTS =
      List.of(
          """
      COMMON INHERITED ARABIC ARMENIAN BENGALI BOPOMOFO CHEROKEE COPTIC CYRILLIC DESERET
      DEVANAGARI ETHIOPIC GEORGIAN GOTHIC GREEK GUJARATI GURMUKHI HAN HANGUL HEBREW HIRAGANA
      KANNADA KATAKANA KHMER LAO LATIN MALAYALAM MONGOLIAN MYANMAR OGHAM OLD_ITALIC ORIYA RUNIC
      SINHALA SYRIAC TAMIL TELUGU THAANA THAI TIBETAN CANADIAN_ABORIGINAL YI TAGALOG HANUNOO
      BUHID TAGBANWA BRAILLE CYPRIOT LIMBU LINEAR_B OSMANYA SHAVIAN TAI_LE UGARITIC - BUGINESE
      GLAGOLITIC KHAROSHTHI SYLOTI_NAGRI NEW_TAI_LUE TIFINAGH OLD_PERSIAN BALINESE BATAK -
      BRAHMI CHAM - - - - EGYPTIAN_HIEROGLYPHS - - - PAHAWH_HMONG OLD_HUNGARIAN - JAVANESE
      KAYAH_LI - - LEPCHA LINEAR_A MANDAIC - MEROITIC_HIEROGLYPHS NKO OLD_TURKIC OLD_PERMIC
      PHAGS_PA PHOENICIAN MIAO - - - - - - VAI - CUNEIFORM - UNKNOWN CARIAN - TAI_THAM LYCIAN
      LYDIAN OL_CHIKI REJANG SAURASHTRA SIGNWRITING SUNDANESE - MEETEI_MAYEK IMPERIAL_ARAMAIC
      AVESTAN CHAKMA - KAITHI MANICHAEAN INSCRIPTIONAL_PAHLAVI PSALTER_PAHLAVI -
      INSCRIPTIONAL_PARTHIAN SAMARITAN TAI_VIET - - BAMUM LISU - OLD_SOUTH_ARABIAN BASSA_VAH
      DUPLOYAN ELBASAN GRANTHA - - MENDE_KIKAKUI MEROITIC_CURSIVE OLD_NORTH_ARABIAN NABATAEAN
      PALMYRENE KHUDAWADI WARANG_CITI - - MRO NUSHU SHARADA SORA_SOMPENG TAKRI TANGUT -
      ANATOLIAN_HIEROGLYPHS KHOJKI TIRHUTA CAUCASIAN_ALBANIAN MAHAJANI AHOM HATRAN MODI MULTANI
      PAU_CIN_HAU SIDDHAM ADLAM BHAIKSUKI MARCHEN NEWA OSAGE - - - MASARAM_GONDI SOYOMBO
      ZANABAZAR_SQUARE DOGRA GUNJALA_GONDI MAKASAR MEDEFAIDRIN HANIFI_ROHINGYA SOGDIAN
      OLD_SOGDIAN ELYMAIC NYIAKENG_PUACHUE_HMONG NANDINAGARI WANCHO CHORASMIAN DIVES_AKURU
      KHITAN_SMALL_SCRIPT YEZIDI CYPRO_MINOAN OLD_UYGHUR TANGSA TOTO VITHKUQI KAWI NAG_MUNDARI -
      GARAY GURUNG_KHEMA KIRAT_RAI OL_ONAL SUNUWAR TODHRI TULU_TIGALARI
      """
              .split("\\s+"));

  /** A code point, or MALFORMED, and the number of bytes that it takes. */
  private record Unit(int code, int length) {}

  private UnicodeKernels() {}

  @Evaluates
  static List<Tensor> decode(DecodeUnicode op, List<TensorType> unused) {
    List<String> strings = ByteStrings.all(op.input().tensor());
    LongStream.Builder codes = LongStream.builder();
    LongStream.Builder starts = LongStream.builder();
    long[] splits = new long[strings.size() + 1];
    for (int row = 0; row < strings.size(); row++) {
      String x = strings.get(row);
      splits[row + 1] = splits[row];
      for (int at = 0; at < x.length(); ) {
        Unit unit = next(x, at, op.encoding());
        if (unit.code == MALFORMED && op.errors() == Errors.STRICT)
          throw Code.BAD_INPUT.refuse(
              "the string %s is not %s at byte %d", ByteStrings.quote(x), op.encoding(), at);
        boolean bad = unit.code == MALFORMED || (op.controls() && unit.code < ' ');
        if (!bad || op.errors() != Errors.IGNORE) {
          codes.add(bad ? op.replacement() : unit.code);
          starts.add(at);
          splits[row + 1]++;
        }
        at += unit.length;
      }
    }
    return List.of(
        Tensor.vector(DType.I32, codes.build().toArray()),
        Tensor.vector(DType.I64, splits),
        Tensor.vector(DType.I64, starts.build().toArray()));
  }

  /** UTF-8 as text, with U+FFFD for each malformed part. */
  static String text(String x) {
    StringBuilder text = new StringBuilder();
    for (int at = 0; at < x.length(); ) {
      Unit unit = nextInUtf8(x, at);
      text.appendCodePoint(unit.code == MALFORMED ? REPLACEMENT : unit.code);
      at += unit.length;
    }
    return text.toString();
  }

  /** Java's decoders would not do: they drop byte order marks, and count errors differently. */
  private static Unit next(String x, int at, Encoding encoding) {
    boolean big = encoding == Encoding.UTF_16_BE || encoding == Encoding.UTF_32_BE;
    return switch (encoding) {
      case UTF_8 -> nextInUtf8(x, at);
      case ISO_8859_1 -> new Unit(x.charAt(at), 1);
      case US_ASCII -> new Unit(x.charAt(at) < 0x80 ? x.charAt(at) : MALFORMED, 1);
      case UTF_32_BE, UTF_32_LE -> scalar(word(x, at, 4, big), 4);
      case UTF_16_BE, UTF_16_LE -> {
        int first = word(x, at, 2, big);
        if (!Character.isHighSurrogate((char) first)) yield scalar(first, 2);
        int second = word(x, at + 2, 2, big);
        yield Character.isLowSurrogate((char) second)
            ? new Unit(Character.toCodePoint((char) first, (char) second), 4)
            : new Unit(MALFORMED, second == MALFORMED ? 4 : 2);
      }
    };
  }

  private static int word(String x, int at, int width, boolean big) {
    if (at + width > x.length()) return MALFORMED;
    int word = 0;
    for (int i = 0; i < width; i++) word = word << 8 | x.charAt(at + (big ? i : width - 1 - i));
    return word;
  }

  private static Unit scalar(int code, int length) {
    return new Unit(
        Character.isValidCodePoint(code) && !isSurrogate(code) ? code : MALFORMED, length);
  }

  private static boolean isSurrogate(int code) {
    return code >= Character.MIN_SURROGATE && code <= Character.MAX_SURROGATE;
  }

  /** The ranges are those of table 3-7 in the Unicode standard. */
  private static Unit nextInUtf8(String x, int at) {
    int lead = x.charAt(at);
    if (lead < 0xC2 || lead > 0xF4) return new Unit(lead < 0x80 ? lead : MALFORMED, 1);
    int length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    int low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    int high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    int code = lead & (0x7F >> length);
    for (int i = 1; i < length; i++) {
      int next = at + i < x.length() ? x.charAt(at + i) : 0;
      if (next < low || next > high) return new Unit(MALFORMED, i);
      code = code << 6 | (next & 0x3F);
      low = 0x80;
      high = 0xBF;
    }
    return new Unit(code, length);
  }

  @Evaluates
  static Tensor encode(EncodeUnicode op, TensorType type) {
    Tensor input = op.input().tensor();
    long[] splits = op.splits().tensor().toLongs();
    StringKernels.checkSplits(splits, input.count());
    Charset charset = Charset.forName(op.encoding().name().replaceFirst("_", "-").replace("_", ""));
    return ByteStrings.generate(
        type.shape(),
        row -> {
          StringBuilder text = new StringBuilder();
          for (long i = splits[(int) row]; i < splits[(int) row + 1]; i++) {
            int code = (int) input.getLong(i);
            if (!isCharacter(code) && op.errors() == Errors.STRICT)
              throw Code.BAD_INPUT.refuse("the code point %d is no character", code);
            if (!isCharacter(code) && op.errors() == Errors.REPLACE) code = op.replacement();
            if (Character.isValidCodePoint(code)) text.appendCodePoint(code);
          }
          int[] paired =
              text.codePoints().map(code -> isSurrogate(code) ? REPLACEMENT : code).toArray();
          return ByteStrings.of(new String(paired, 0, paired.length).getBytes(charset));
        });
  }

  /** Unicode sets aside U+FDD0 to U+FDEF, and the last two code points of each plane. */
  private static boolean isCharacter(int code) {
    return Character.isValidCodePoint(code)
        && !isSurrogate(code)
        && (code < 0xFDD0 || code > 0xFDEF)
        && (code & 0xFFFE) != 0xFFFE;
  }

  @Evaluates
  static Tensor script(Script op, TensorType type) {
    return Tensor.ofLongs(
        type,
        i -> {
          int code = (int) op.input().tensor().getLong(i);
          if (!Character.isValidCodePoint(code)) return -1;
          int number = SCRIPTS.indexOf(Character.UnicodeScript.of(code).name());
          return number < 0 ? SCRIPTS.indexOf(Character.UnicodeScript.UNKNOWN.name()) : number;
        });
  }
}
