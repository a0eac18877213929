package dev.tenon.driver.report;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** The lines of a report for people. */
final class Lines {
  private final List<String> lines = new ArrayList<>();

  @SuppressWarnings("AnnotateFormatMethod") // The annotation would be a run-time dependency.
  void add(String format, Object... arguments) {
    lines.add(String.format(Locale.ROOT, format, arguments));
  }

  List<String> done() {
    return List.copyOf(lines);
  }
}
