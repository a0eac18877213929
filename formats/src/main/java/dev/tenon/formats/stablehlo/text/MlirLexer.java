package dev.tenon.formats.stablehlo.text;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Unfolding;
import java.io.ByteArrayOutputStream;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.function.Supplier;

/** A position in MLIR text. It reads bytes, since a module can be gigabytes. */
final class MlirLexer {
  /** How much of a line is shown on each side of a fault. */
  private static final int CONTEXT = 70;

  private static final boolean[] WORD = new boolean[256];

  static {
    for (int c = 0; c < 128; c++)
      WORD[c] = Character.isLetterOrDigit(c) || c == '_' || c == '.' || c == '$';
  }

  private static final int WINDOW = 1 << 16;

  private final MemorySegment text;

  /** A copy of the bytes around the position: an array is quick in a JVM that has just started. */
  private final byte[] window;

  private long windowStart;
  final long length;
  final String file;
  final Unfolding unfolding;
  long at;
  private long counted;
  private int line = 1;

  MlirLexer(MemorySegment text, String file) {
    this.text = text;
    this.file = file;
    length = text.byteSize();
    unfolding = new Unfolding(length);
    window = text.asSlice(0, Math.min(length, WINDOW)).toArray(ValueLayout.JAVA_BYTE);
  }

  /** The byte at a position, or -1 at the end. */
  int get(long position) {
    long index = position - windowStart;
    return index >= 0 && index < window.length ? window[(int) index] & 0xff : slide(position);
  }

  private int slide(long position) {
    if (position >= length) return -1;
    windowStart = Math.clamp(position - WINDOW / 8, 0, length - window.length);
    MemorySegment.copy(text, ValueLayout.JAVA_BYTE, windowStart, window, 0, window.length);
    return get(position);
  }

  private byte[] bytes(long from, long to) {
    return from >= windowStart && to <= windowStart + window.length
        ? Arrays.copyOfRange(window, (int) (from - windowStart), (int) (to - windowStart))
        : text.asSlice(from, to - from).toArray(ValueLayout.JAVA_BYTE);
  }

  /** The next byte that is not space or comment, or -1 at the end. */
  int peek() {
    int next = get(at);
    return next > ' ' && next != '/' ? next : skipSpace();
  }

  private int skipSpace() {
    for (; at < length; at++) {
      int c = get(at);
      if (c == '/' && get(at + 1) == '/') skipLine();
      else if (c != ' ' && c != '\n' && c != '\t' && c != '\r') return c;
    }
    at = length;
    return -1;
  }

  void skipLine() {
    while (at < length && get(at) != '\n') at++;
  }

  boolean accept(char mark) {
    if (peek() != mark) return false;
    at++;
    return true;
  }

  /** Whether punctuation or a whole word is next. */
  boolean sees(String token) {
    peek();
    for (int i = 0; i < token.length(); i++) {
      if (get(at + i) != token.charAt(i)) return false;
    }
    return !isWord(token.charAt(token.length() - 1)) || !isWord(get(at + token.length()));
  }

  boolean accept(String token) {
    if (!sees(token)) return false;
    at += token.length();
    return true;
  }

  void expect(char mark) {
    if (!accept(mark)) throw expected("'" + mark + "'");
  }

  void expect(String token) {
    if (!accept(token)) throw expected("'" + token + "'");
  }

  static boolean isWord(int c) {
    return c >= 0 && WORD[c];
  }

  static boolean isDigit(int c) {
    return c >= '0' && c <= '9';
  }

  String word() {
    if (!isWord(peek())) throw expected("a name");
    long start = at;
    while (isWord(get(at))) at++;
    return since(start);
  }

  /** A name that may be in quotes. */
  String name() {
    return peek() == '"' ? string() : word();
  }

  String since(long start) {
    return new String(bytes(start, at), ISO_8859_1);
  }

  long integer() {
    boolean negative = accept('-');
    if (!isDigit(peek())) throw expected("an integer");
    long start = at;
    while (isDigit(get(at))) at++;
    try {
      return Long.parseLong((negative ? "-" : "") + since(start));
    } catch (NumberFormatException e) {
      throw error(start, "the number needs more than 64 bits");
    }
  }

  String string() {
    expect('"');
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    for (int c = get(at); c != '"'; c = get(++at)) {
      if (c < 0 || c == '\n') throw error(at, "the string has no closing quote");
      if (c == '\\' && HexFormat.isHexDigit(get(at + 1)) && HexFormat.isHexDigit(get(at + 2))) {
        c = HexFormat.fromHexDigit(get(++at)) << 4 | HexFormat.fromHexDigit(get(++at));
      } else if (c == '\\') {
        c = get(++at) == 'n' ? '\n' : get(at) == 't' ? '\t' : get(at);
      }
      bytes.write(c);
    }
    at++;
    return bytes.toString(UTF_8);
  }

  /** Items with commas between them, up to and with the closing mark. */
  <T> List<T> list(char close, Supplier<T> item) {
    if (accept(close)) return List.of();
    List<T> items = separated(item);
    if (!accept(close)) throw expected("',' or '" + close + "'");
    return items;
  }

  <T> List<T> list(char open, char close, Supplier<T> item) {
    expect(open);
    return list(close, item);
  }

  <T> List<T> separated(Supplier<T> item) {
    List<T> items = new ArrayList<>(2);
    do items.add(item.get());
    while (accept(','));
    return items;
  }

  /** Passes over brackets of any kind and all that is in them. */
  void skipBracketed() {
    peek();
    long start = at;
    int depth = 0;
    do {
      switch (get(at++)) {
        case -1 -> throw error(start, "this bracket is never closed");
        case '(', '[', '{', '<' -> depth++;
        case ')', ']', '}', '>' -> depth--;
        case '-' -> at += get(at) == '>' ? 1 : 0;
        case '"' -> {
          while (at < length && get(at) != '"') at += get(at) == '\\' ? 2 : 1;
          at++;
        }
        default -> {}
      }
    } while (depth > 0);
  }

  /** The line of a position. It is quick for positions that rise. */
  int line(long position) {
    while (counted < position) {
      get(counted); // Moves the window there.
      int from = (int) (counted - windowStart);
      int to = (int) Math.min(position - windowStart, window.length);
      for (int i = from; i < to; i++) if (window[i] == '\n') line++;
      counted += to - from;
    }
    while (counted > position) line -= get(--counted) == '\n' ? 1 : 0;
    return line;
  }

  Refusal expected(String what) {
    return peek() < 0
        ? error(at, "the file ends where " + what + " should follow")
        : error(at, "expected " + what);
  }

  Refusal error(long position, String message) {
    return error(position, Code.DAMAGED_FILE, message);
  }

  /** A refusal that gives the file, line and column, and shows the line. */
  Refusal error(long position, Code code, String message) {
    long fault = Math.min(position, length);
    long start = fault;
    while (start > 0 && get(start - 1) != '\n') start--;
    long from = Math.max(start, fault - CONTEXT);
    long to = fault;
    while (to < length && to < fault + CONTEXT && get(to) != '\n') to++;
    String before = (from > start ? "..." : "") + new String(bytes(from, fault), UTF_8);
    String shown =
        before + new String(bytes(fault, to), UTF_8) + (to == fault + CONTEXT ? "..." : "");
    return code.refuse(
        "%s:%d:%d: %s\n  %s\n  %s^",
        file,
        line(fault),
        fault - start + 1,
        message,
        shown.replaceAll("\\p{Cntrl}", " ").stripTrailing(),
        " ".repeat(before.length()));
  }
}
