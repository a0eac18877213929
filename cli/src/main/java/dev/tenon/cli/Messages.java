package dev.tenon.cli;

import dev.tenon.core.diagnostic.Diagnostic;
import dev.tenon.driver.quantize.QuantizeOptions.Progress;
import java.io.PrintWriter;
import java.util.HexFormat;
import java.util.regex.Pattern;
import me.tongfei.progressbar.DelegatingProgressBarConsumer;
import me.tongfei.progressbar.ProgressBar;
import me.tongfei.progressbar.ProgressBarStyle;
import org.jspecify.annotations.Nullable;

/** All that goes to standard error: progress, notes, warnings and errors. */
final class Messages implements Progress, AutoCloseable {
  private static final String ERASE_LINE = "\r\033[K";
  private static final int BAR_COLUMNS = 72;
  private static final int BAR_MILLIS = 100;

  /** A name in a model must not be able to move the cursor or retitle the window. */
  private static final Pattern CONTROL = Pattern.compile("[\\p{Cc}&&[^\\n\\t]]");

  /** The first words of a message, up to the colon, are coloured. */
  private enum Tone {
    BAD("1;31"),
    DOUBTFUL("1;33"),
    GOOD("1;32"),
    NEUTRAL("1");
    private final String code;

    Tone(String code) {
      this.code = code;
    }
  }

  private final PrintWriter err;
  private final Screen screen;
  private boolean quiet;
  private long lastLine = System.nanoTime();
  private @Nullable ProgressBar bar;
  private boolean drawn;

  Messages(PrintWriter err, Screen screen) {
    this.err = err;
    this.screen = screen;
  }

  /** From now on only warnings and errors are shown. */
  void hush() {
    quiet = true;
  }

  static String printable(String text) {
    return CONTROL
        .matcher(text)
        .replaceAll(each -> "\\\\x" + HexFormat.of().toHexDigits((byte) each.group().charAt(0)));
  }

  void error(String text) {
    print(Tone.BAD, text);
  }

  void warning(Diagnostic warning) {
    caveat(warning.format("warning"));
  }

  /** Shown even with --quiet, like a warning. */
  void caveat(String text) {
    print(Tone.DOUBTFUL, text);
  }

  void success(String text) {
    if (!quiet) print(Tone.GOOD, text);
  }

  void note(String text) {
    if (!quiet) print(Tone.NEUTRAL, "note: " + text);
  }

  /** Work that has no steps to count begins. */
  void stage(String name) {
    if (quiet) return;
    if (screen.live()) {
      close();
      drawn = true;
      draw(name + "...");
    } else if (isOverdue()) {
      log(name);
    }
  }

  @Override
  public void update(String task, long done, long total) {
    if (quiet) return;
    if (!screen.live()) {
      if (done == total || isOverdue()) log(task + ": " + done + (total > 0 ? " of " + total : ""));
      return;
    }
    if (bar == null || !bar.getTaskName().equals(task) || done < bar.getCurrent()) {
      close();
      drawn = true;
      bar =
          ProgressBar.builder()
              .setTaskName(task)
              .setInitialMax(total > 0 ? total : -1)
              .setStyle(ProgressBarStyle.ASCII)
              .setUpdateIntervalMillis(BAR_MILLIS)
              .setConsumer(new DelegatingProgressBarConsumer(this::draw, BAR_COLUMNS))
              .build();
    }
    bar.stepTo(done);
  }

  /** Erases the progress, so that other text can follow. */
  @Override
  public void close() {
    if (bar != null) bar.close();
    bar = null;
    if (drawn) draw("");
    drawn = false;
  }

  private void draw(String line) {
    err.print(ERASE_LINE + line);
    err.flush();
  }

  private boolean isOverdue() {
    return System.nanoTime() - lastLine > screen.patience().toNanos();
  }

  private void log(String line) {
    lastLine = System.nanoTime();
    err.println(line);
    err.flush();
  }

  private void print(Tone tone, String message) {
    close();
    String text = printable(Flags.word(message));
    if (screen.colour()) {
      text =
          text.replaceAll("(?m)^\\w[^:\n]*:", "\033[" + tone.code + "m$0\033[0m")
              .replaceAll("(?m)^  hint:", "\033[36m$0\033[0m");
    }
    text.lines().forEach(this::log);
  }
}
