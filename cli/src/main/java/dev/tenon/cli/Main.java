package dev.tenon.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.core.diagnostic.Exhaustion;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.driver.model.UserFiles;
import java.io.PrintWriter;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Help;
import picocli.CommandLine.ScopeType;

/** The {@code tenon} command. */
@Command(
    name = "tenon",
    description = "Converts and runs machine-learning models.",
    mixinStandardHelpOptions = true,
    scope = ScopeType.INHERIT,
    versionProvider = Main.Version.class,
    abbreviateSynopsis = true,
    sortOptions = false,
    usageHelpWidth = 100,
    descriptionHeading = "%n",
    parameterListHeading = "%n",
    commandListHeading = "%n@|bold Commands|@:%n",
    footerHeading = "%n@|bold Examples|@:%n",
    footer = {
      "  tenon convert saved_model -o model.tflite",
      "  tenon run model.tflite --input cat.jpg --labels labels.txt",
      "  tenon inspect model.tflite --html model.html",
      "  tenon help convert"
    })
public final class Main {
  private static final int REFUSED = 1;
  private static final int FAULT = 70;

  private static final List<Class<?>> COMMANDS =
      List.of(
          ConvertCommand.class,
          RunCommand.class,
          BenchCommand.class,
          InspectCommand.class,
          DiffCommand.class,
          PlaceCommand.class,
          ClusterCommand.class,
          OptCommand.class,
          TfliteConvertCommand.class);

  /** These describe the others, so they come with all of them. */
  private static final List<Class<?>> GUIDES = List.of(CompletionCommand.class, HelpCommand.class);

  final Messages messages;

  private Main(Messages messages) {
    this.messages = messages;
  }

  public static void main(String[] arguments) {
    // An interrupt or a termination signal leaves no half-written file.
    Runtime.getRuntime().addShutdownHook(new Thread(UserFiles::discardDrafts));
    System.exit(
        run(
            new StandardOutput(),
            new PrintWriter(System.err, true, UTF_8),
            Screen.ofProcess(),
            arguments));
  }

  static int run(StandardOutput out, PrintWriter err, Screen screen, String... arguments) {
    int status = run(new PrintWriter(out, false, UTF_8), err, screen, arguments);
    Optional<Refusal> loss = out.loss();
    loss.ifPresent(each -> err.println(Flags.word(each.getMessage())));
    return loss.isPresent() && status == 0 ? REFUSED : status;
  }

  static int run(PrintWriter out, PrintWriter err, String... arguments) {
    return run(out, err, Screen.PLAIN, arguments);
  }

  /** Runs one command, and gives its exit status. */
  static int run(PrintWriter out, PrintWriter err, Screen screen, String... arguments) {
    try (Messages messages = new Messages(err, screen)) {
      CommandLine line =
          commandLine(messages, arguments.length == 0 ? "" : arguments[0])
              .setOut(out)
              .setErr(err)
              .setColorScheme(
                  Help.defaultColorScheme(screen.colour() ? Help.Ansi.ON : Help.Ansi.OFF))
              .setExpandAtFiles(false)
              .setExecutionStrategy(Main::execute)
              .setParameterExceptionHandler(
                  (problem, _) -> {
                    messages.error(Usage.explain(problem));
                    return CommandLine.ExitCode.USAGE;
                  })
              .setExecutionExceptionHandler(
                  (problem, command, _) -> failed(problem, command, messages));
      if (arguments.length == 0) {
        line.usage(err);
        return CommandLine.ExitCode.USAGE;
      }
      try {
        return UserFiles.guarding(() -> line.execute(arguments));
      } catch (VirtualMachineError e) {
        return failed(
            Exhaustion.explain(e), line.getParseResult().asCommandLineList().getLast(), messages);
      }
    } finally {
      out.flush();
      err.flush();
    }
  }

  /** Reflecting on a command's flags takes time, so if one is named the others are left out. */
  static CommandLine commandLine(Messages messages, String name) {
    List<Class<?>> named =
        COMMANDS.stream()
            .filter(each -> each.getAnnotation(Command.class).name().equals(name))
            .toList();
    CommandLine line = new CommandLine(new Main(messages));
    for (Class<?> command :
        named.isEmpty() ? Stream.concat(COMMANDS.stream(), GUIDES.stream()).toList() : named)
      line.addSubcommand(command);
    for (CommandLine command : line.getSubcommands().values()) {
      for (CommandLine.Model.OptionSpec option : command.getCommandSpec().options()) {
        if (option.auxiliaryTypes()[0].isEnum())
          Usage.acceptChoices(command, option.auxiliaryTypes()[0]);
      }
    }
    Map<String, CommandLine.IHelpSectionRenderer> sections =
        new HashMap<>(line.getHelpSectionMap());
    sections.put(CommandLine.Model.UsageMessageSpec.SECTION_KEY_OPTION_LIST, Usage::flags);
    return line.setHelpSectionMap(sections);
  }

  private static int execute(CommandLine.ParseResult parsed) {
    CommandLine command = parsed.asCommandLineList().getLast();
    try {
      Overwrites.refuse(command.getParseResult());
    } catch (Refusal refusal) {
      throw new CommandLine.ExecutionException(command, refusal.getMessage(), refusal);
    }
    return new CommandLine.RunLast().execute(parsed);
  }

  private static int failed(Exception problem, CommandLine command, Messages messages) {
    if (problem instanceof Refusal refusal) {
      messages.error(refusal.getMessage());
      if (command.getParseResult().hasMatchedOption("--json"))
        Json.print(
            Map.of("errors", refusal.diagnostics().stream().map(Json::of).toList()),
            command.getOut());
      return REFUSED;
    }
    messages.error(
        "error[internal]: this is a fault in Tenon; please report it with the trace below");
    problem.printStackTrace(command.getErr());
    return FAULT;
  }

  static final class Version implements CommandLine.IVersionProvider {
    @Override
    public String[] getVersion() {
      return new String[] {
        "tenon "
            + Objects.requireNonNullElse(
                Main.class.getPackage().getImplementationVersion(), "(not packaged)")
      };
    }
  }
}
