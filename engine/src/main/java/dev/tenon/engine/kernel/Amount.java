package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Word;
import org.jspecify.annotations.Nullable;

/**
 * An extent or a stride as a kernel's code sees it: a number in the code, or a word that holds an
 * argument.
 */
public record Amount(long fixed, @Nullable Word word) {
  /** Stands in a spec for a number that the kernel takes as an argument. */
  public static final long OPEN = Long.MIN_VALUE;

  /** Takes the kernel's next argument if the spec leaves the number open. */
  static Amount take(Emitter e, long specified) {
    return new Amount(specified, specified == OPEN ? e.argument() : null);
  }

  boolean isOpen() {
    return word != null;
  }

  Word inWord(Emitter e) {
    return word == null ? OpenTiling.constant(e, fixed) : word;
  }

  /** Adds a multiple of it to a word. */
  void addTo(Emitter e, Word to, long times) {
    if (word == null) e.add(to, times * fixed);
    else e.add(to, word, times);
  }

  /** Adds it {@code index * times} times. */
  void addTo(Emitter e, Word to, Word index, long times) {
    if (word == null) e.add(to, index, times * fixed);
    else e.add(to, index, word, times);
  }

  /** Runs the body so many times, which is at least once if the amount is open. */
  void repeat(Emitter e, Runnable body) {
    if (word == null) e.repeat(fixed, body);
    else e.repeat(word, body);
  }
}
