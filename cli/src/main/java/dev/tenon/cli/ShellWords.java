package dev.tenon.cli;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.ParseResult;

/** Spells a command so that a POSIX shell reads each word as it was meant. */
final class ShellWords {
  private ShellWords() {}

  /**
   * The command that was parsed, without some of its flags, and without those that only Tenon
   * gives.
   */
  static String repeat(ParseResult command, Set<String> without) {
    List<String> words = new ArrayList<>(List.of(command.commandSpec().qualifiedName()));
    for (ArgSpec argument : command.matchedArgs().stream().distinct().toList()) {
      String flag = argument instanceof OptionSpec option ? option.longestName() : "";
      if (without.contains(flag) || argument.hidden()) continue;
      if (argument.arity().max() == 0) {
        if (Boolean.TRUE.equals(argument.getValue())) words.add(flag);
        continue;
      }
      boolean isPath = argument.auxiliaryTypes()[0] == Path.class;
      for (String value : argument.originalStringValues()) {
        if (!flag.isEmpty()) words.add(flag);
        words.add(isPath ? path(Path.of(value)) : quoted(value));
      }
    }
    return String.join(" ", words);
  }

  /** Commands are passed around, so a path does not spell out the working or the home folder. */
  static String path(Path path) {
    Path here = Path.of("").toAbsolutePath();
    Path home = Path.of(System.getProperty("user.home"));
    if (!path.startsWith(here) && path.startsWith(home))
      return "~/" + quoted(home.relativize(path).toString());
    String text = (path.startsWith(here) ? here.relativize(path) : path).toString();
    return quoted(text.isEmpty() || text.startsWith("-") ? "./" + text : text);
  }

  private static String quoted(String word) {
    return word.matches("[\\w./,:+-][\\w./,:+=-]*") ? word : "'" + word.replace("'", "'\\''") + "'";
  }
}
