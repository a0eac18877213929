package dev.tenon.formats.kernel;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.re2j.Matcher;
import com.google.re2j.Pattern;
import com.google.re2j.PatternSyntaxException;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.eval.strings.ByteStrings;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Strings.RegexMatch;
import dev.tenon.core.nn.Strings.RegexReplace;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharsetDecoder;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Objects;
import java.util.stream.Collectors;

/**
 * Reference kernels of regular expressions, on RE2/J, whose search takes linear time.
 *
 * <p>RE2 works on bytes, and steps over those that are not UTF-8. Here each such byte stands in the
 * text as a lone surrogate, and a match that takes one in is refused, since RE2 would find another.
 */
final class RegexKernels {
  /** RE2's limit on nested counts. RE2/J has none, and would spell out every copy. */
  private static final int MOST_COPIES = 1000;

  /** An escape, a class, a parenthesis, a count with its last number, or any other character. */
  private static final Pattern TOKEN =
      Pattern.compile(
          "(?s)\\\\Q.*?(?:\\\\E|$)|\\\\[xpP]\\{.*?\\}|\\\\.|\\[\\^?\\]?(?:\\[:\\^?\\w+:\\]|\\\\.|[^\\]])*\\]|\\{(?:\\d+,)?(\\d{1,9}),?\\}|.");

  private RegexKernels() {}

  @Evaluates
  static Tensor match(RegexMatch op, TensorType type) {
    Pattern pattern = compile(op.pattern());
    return Tensor.ofLongs(
        type,
        i -> {
          Matcher matcher = pattern.matcher(text(op.input().tensor().getString(i)));
          if (!matcher.matches()) return 0;
          checkMatch(matcher);
          return 1;
        });
  }

  @Evaluates
  static Tensor replace(RegexReplace op, TensorType type) {
    Pattern pattern = compile(op.pattern());
    String rewrite = op.rewrite().tensor().getString(0);
    return ByteStrings.generate(
        type.shape(),
        i -> replace(pattern, text(op.input().tensor().getString(i)), rewrite, op.all()));
  }

  private static String replace(Pattern pattern, String text, String rewrite, boolean all) {
    Matcher matcher = pattern.matcher(text);
    StringBuilder out = new StringBuilder();
    int end = -1;
    while ((all || end < 0) && matcher.find()) {
      // RE2 passes over an empty match that touches the match before it.
      if (matcher.end() == end || splitsCharacter(text, matcher.start())) continue;
      checkMatch(matcher);
      out.append(stored(text.substring(Math.max(end, 0), matcher.start())));
      rewrite(matcher, rewrite, out);
      end = matcher.end();
    }
    return out + stored(text.substring(Math.max(end, 0)));
  }

  /** After an empty match RE2/J moves on by one char, which may be half of a character. */
  private static boolean splitsCharacter(String text, int at) {
    return at > 0 && Character.isHighSurrogate(text.charAt(at - 1));
  }

  private static void rewrite(Matcher match, String rewrite, StringBuilder out) {
    for (int at = 0; at < rewrite.length(); at++) {
      if (rewrite.charAt(at) != '\\' || rewrite.startsWith("\\", ++at)) {
        out.append(rewrite.charAt(at));
        continue;
      }
      int group = at < rewrite.length() ? Character.digit(rewrite.charAt(at), 10) : -1;
      Check.that(
          group >= 0 && group <= match.groupCount(),
          "the rewrite %s has a backslash that names no group",
          ByteStrings.quote(rewrite));
      out.append(stored(Objects.requireNonNullElse(match.group(group), "")));
    }
  }

  private static Pattern compile(Value pattern) {
    String stored = pattern.tensor().getString(0);
    if (copies(stored) > MOST_COPIES)
      throw Code.INVALID_OP.refuse(
          "the pattern %s is not valid: it repeats a part more than %d times",
          ByteStrings.quote(stored), MOST_COPIES);
    try {
      return Pattern.compile(text(stored));
    } catch (PatternSyntaxException e) {
      throw Code.INVALID_OP.refuse(
          "the pattern %s is not valid: %s", ByteStrings.quote(stored), e.getDescription());
    }
  }

  /** The largest product of counts, such as {3}, around any part of a pattern. */
  private static long copies(String pattern) {
    Deque<Long> around = new ArrayDeque<>();
    long inGroup = 1;
    long inLast = 1;
    for (Matcher token = TOKEN.matcher(pattern); token.find() && inGroup <= MOST_COPIES; ) {
      if (token.group(1) != null) {
        inLast *= Math.max(1, Long.parseLong(token.group(1)));
      } else if (token.group().equals(")") && !around.isEmpty()) {
        inLast = inGroup;
        inGroup = around.pop();
      } else {
        inLast = 1;
        if (token.group().equals("(")) {
          around.push(inGroup);
          inGroup = 1;
        }
      }
      inGroup = Math.max(inGroup, inLast);
    }
    return inGroup;
  }

  private static void checkMatch(Matcher match) {
    if (match.group().codePoints().anyMatch(RegexKernels::isStrayByte))
      throw Code.BAD_INPUT
          .refuse(
              "the pattern matches bytes that are not UTF-8, in %s",
              ByteStrings.quote(stored(match.group())))
          .hint("give the model UTF-8 text");
  }

  private static boolean isStrayByte(int code) {
    return code >= Character.MIN_LOW_SURROGATE && code <= Character.MAX_LOW_SURROGATE;
  }

  private static String text(String stored) {
    ByteBuffer bytes = ByteBuffer.wrap(ByteStrings.bytes(stored));
    CharBuffer text = CharBuffer.allocate(stored.length());
    CharsetDecoder decoder = UTF_8.newDecoder();
    while (decoder.decode(bytes, text, true).isError())
      text.put((char) (Character.MIN_LOW_SURROGATE + Byte.toUnsignedInt(bytes.get())));
    return text.flip().toString();
  }

  private static String stored(String text) {
    return text.codePoints()
        .mapToObj(
            code ->
                isStrayByte(code)
                    ? Character.toString(code - Character.MIN_LOW_SURROGATE)
                    : ByteStrings.encode(Character.toString(code)))
        .collect(Collectors.joining());
  }
}
