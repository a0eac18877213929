package dev.tenon.cli;

import dev.tenon.formats.io.Ledger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.ParseResult;

/**
 * Tells the {@link Ledger} which files a command line names. The ledger would catch a clash without
 * this, but only when the file is written, and it could not name the flags.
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

  private record Named(String flag, Path file) {
    /** A recipe or statistics may be saved over those that they began as. */
    boolean renews(Named input) {
      return flag.equals(input.flag.replace("--", "--save-")) && Ledger.isSame(file, input.file);
    }
  }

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
    Ledger ledger = Ledger.current();
    List<Path> renewed = new ArrayList<>();
    for (Named input : inputs) {
      if (outputs.stream().anyMatch(output -> output.renews(input))) renewed.add(input.file);
      // Only its reader knows which files of a folder are inputs.
      else if (Files.isRegularFile(input.file))
        ledger.protect(input.file, "is also given as " + input.flag);
    }
    renewed.forEach(ledger::exempt);
    outputs.forEach(output -> ledger.announce(output.file, output.flag));
  }
}
