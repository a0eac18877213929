package dev.tenon.driver.fuzz;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.function.UnaryOperator;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** Damages files in ways that often get past the syntax, to the checks of meaning behind it. */
final class Mutator {
  private static final long[] EXTREMES = {
    64,
    65,
    127,
    128,
    255,
    256,
    65_535,
    65_536,
    1 << 20,
    1 << 30,
    Integer.MAX_VALUE,
    Integer.MIN_VALUE,
    1L << 32,
    1L << 62,
    Long.MAX_VALUE,
    Long.MIN_VALUE
  };
  private static final List<String> TYPES =
      List.of(
          "f32",
          "f16",
          "f64",
          "bf16",
          "i4",
          "i8",
          "i16",
          "i32",
          "i64",
          "u8",
          "ui8",
          "ui64",
          "i1",
          "bool",
          "c64",
          "complex<f32>",
          "string");
  private static final Pattern NUMBER =
      Pattern.compile("(?<![%\\w.#])-?\\d+(\\.\\d+)?|(?<=\\dx)\\d+|\\?");
  private static final Pattern TYPE = Pattern.compile("(?<=\\W|x)(?:b?f|u?i|u|c)\\d+\\b");
  private static final Pattern LIST =
      Pattern.compile("(?<=[\\[(<:])[^\\[\\]()<>:\"\n]*(?=[\\])>])");
  private static final Pattern TENSOR = Pattern.compile("tensor<[^<>]*>|\\b[a-z]+\\d+\\[[\\w,?]*]");
  private static final List<Pattern> SWAPPED =
      List.of(
          Pattern.compile("%\\w+"),
          Pattern.compile("[a-z][\\w.]+"),
          Pattern.compile("(?<== )[a-z]+\\.\\w+"),
          Pattern.compile(".+\n"),
          LIST,
          TENSOR);

  private final Random random;

  Mutator(long seed) {
    random = new Random(seed);
  }

  /** A copy with one to three changes. */
  byte[] damage(byte[] sound) {
    boolean text = IntStream.range(0, sound.length).allMatch(i -> sound[i] != 0);
    byte[] file = sound;
    for (int i = random.nextInt(4) == 0 ? random.nextInt(3) : 0; i >= 0 && file.length > 0; i--) {
      file =
          text && random.nextInt(10) > 0
              ? text(new String(file, ISO_8859_1)).getBytes(ISO_8859_1)
              : bytes(file.clone());
    }
    return file;
  }

  private byte[] bytes(byte[] file) {
    // Structure comes first in a file, and weights last.
    int at = random.nextInt(random.nextBoolean() ? file.length : Math.min(file.length, 1000));
    int word = at & -Integer.BYTES;
    switch (random.nextInt(16)) {
      case 0 -> {
        return Arrays.copyOf(file, at);
      }
      case 1, 2, 3 -> file[at] = (byte) random.nextInt();
      case 4, 5, 6 -> file[at] = (byte) (file[at] + random.nextInt(-4, 5));
      case 7, 8, 9 -> file[word] = (byte) (file[word] + random.nextInt(-2, 3));
      case 10 -> file[at] = file[random.nextInt(file.length)];
      default -> {
        long number = number();
        for (int i = 0; i < Integer.BYTES && word + i < file.length; i++)
          file[word + i] = (byte) (number >> (Byte.SIZE * i));
      }
    }
    return file;
  }

  private String text(String text) {
    return switch (random.nextInt(10)) {
      case 0, 1, 2 ->
          change(text, NUMBER, _ -> random.nextInt(12) == 0 ? "?" : Long.toString(number()));
      case 3 -> change(text, TYPE, _ -> pick(TYPES));
      case 4 -> change(text, LIST, this::resized);
      // A type is written again wherever a value is used, and must change in all those places.
      case 5, 6 -> find(text, TENSOR).map(type -> text.replace(type, reshaped(type))).orElse(text);
      case 7 -> find(text, TYPE).map(type -> text.replace(type, pick(TYPES))).orElse(text);
      default -> {
        Pattern kind = pick(SWAPPED);
        yield change(text, kind, _ -> random.nextInt(8) == 0 ? "" : find(text, kind).orElse(""));
      }
    };
  }

  private String reshaped(String type) {
    if (random.nextBoolean())
      return change(type, NUMBER, _ -> random.nextInt(4) == 0 ? "?" : Long.toString(number()));
    if (!type.startsWith("tensor")) return change(type, LIST, this::resized);
    return random.nextBoolean()
        ? type.replaceFirst("[\\d?]+x", "")
        : type.replace("<", "<" + random.nextInt(3) + "x");
  }

  private String resized(String list) {
    List<String> items = new ArrayList<>(List.of(list.split(",", -1)));
    switch (random.nextInt(3)) {
      case 0 -> items.clear();
      case 1 -> items.remove(random.nextInt(items.size()));
      default -> items.add(list.isBlank() ? "1" : pick(items));
    }
    items.removeIf(String::isBlank);
    return String.join(",", items);
  }

  private String change(String text, Pattern kind, UnaryOperator<String> change) {
    List<MatchResult> all = kind.matcher(text).results().toList();
    if (all.isEmpty()) return text;
    MatchResult one = pick(all);
    return text.substring(0, one.start()) + change.apply(one.group()) + text.substring(one.end());
  }

  private Optional<String> find(String text, Pattern kind) {
    List<MatchResult> all = kind.matcher(text).results().toList();
    return all.isEmpty() ? Optional.empty() : Optional.of(pick(all).group());
  }

  /** Small, or at the edge of some type. */
  long number() {
    return random.nextInt(3) == 0
        ? EXTREMES[random.nextInt(EXTREMES.length)]
        : random.nextInt(-2, 6);
  }

  <T> T pick(List<T> items) {
    return items.get(random.nextInt(items.size()));
  }
}
