package dev.tenon.cli;

import java.io.PrintWriter;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ParentCommand;
import picocli.CommandLine.Spec;

/** How every command talks: results on standard output, and all else through {@link Messages}. */
@SuppressWarnings("NullAway.Init") // Picocli sets the fields.
@Heading(Usage.GENERAL)
abstract class TenonCommand implements Runnable {
  @Spec CommandSpec spec;
  @ParentCommand private Main main;

  @Option(
      names = {"-q", "--quiet"},
      description = "Prints no progress or notes.")
  boolean quiet;

  Messages messages() {
    if (quiet) main.messages.hush();
    return main.messages;
  }

  PrintWriter out() {
    main.messages.close();
    return spec.commandLine().getOut();
  }

  /** Prints a line of the result. */
  @SuppressWarnings("AnnotateFormatMethod") // The annotation would be a run-time dependency.
  void line(String format, Object... arguments) {
    out().println(Messages.printable(Flags.word(String.format(Locale.ROOT, format, arguments))));
  }

  void print(List<String> lines) {
    lines.forEach(each -> line("%s", each));
  }

  void printJson(Map<String, ?> object) {
    Json.print(object, out());
  }

  ParameterException wrongUsage(String message) {
    return new ParameterException(spec.commandLine(), message);
  }

  int positive(String flag, int value) {
    if (value < 1) throw wrongUsage(flag + " must be at least 1");
    return value;
  }
}
