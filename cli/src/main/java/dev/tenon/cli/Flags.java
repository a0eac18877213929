package dev.tenon.cli;

import dev.tenon.core.diagnostic.Setting;
import org.jspecify.annotations.Nullable;

/** Words the library's messages for the command line, where each {@link Setting} is a flag. */
final class Flags {
  private Flags() {}

  static String word(String message) {
    return Setting.word(message, Flags::spell);
  }

  static String spell(Setting setting, @Nullable String value) {
    if (setting == Setting.JVM_OPTION) return "TENON_JAVA_OPTS=" + value;
    return "--" + setting.id() + (value == null ? "" : " " + value);
  }
}
