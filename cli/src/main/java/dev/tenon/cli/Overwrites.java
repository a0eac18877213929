package dev.tenon.cli;

import dev.tenon.driver.model.UserFiles;
import dev.tenon.driver.model.UserFiles.Named;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.ParseResult;

/**
 * Declares the files that a command line names. The driver would catch a clash without this, but
 * only when the file is written, and it could not name the flags.
 */
final class Overwrites {
  /** Any other flag that names a file names an input. */
  private static final Set<String> OUTPUTS =
      Set.of(
          "--output",
          "--output_file",
          "--partitions",
          "--report",
          "--html",
          "--c-source",
          "--list-inputs",
          "--save-recipe",
          "--save-statistics",
          "--write-costs");

  private Overwrites() {}

  static void refuse(ParseResult command) {
    List<Named> inputs = new ArrayList<>();
    List<Named> outputs = new ArrayList<>();
    for (ArgSpec argument : command.matchedArgs().stream().distinct().toList()) {
      String flag =
          argument instanceof OptionSpec option ? option.longestName() : argument.paramLabel();
      if (OUTPUTS.contains(flag) && argument.getValue() instanceof Path file)
        outputs.add(new Named(flag, file));
      else if (flag.equals("--input"))
        argument.stringValues().forEach(each -> inputs.add(new Named(flag, InputFlags.file(each))));
      else if (argument.auxiliaryTypes()[0] == Path.class && !argument.paramLabel().equals("DIR"))
        argument.stringValues().forEach(each -> inputs.add(new Named(flag, Path.of(each))));
    }
    // A recipe or statistics may be saved over those that they began as.
    UserFiles.declare(
        inputs,
        outputs,
        (output, input) -> output.role().equals(input.role().replace("--", "--save-")));
  }
}
