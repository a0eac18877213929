package dev.tenon.cli;

import static com.tngtech.archunit.base.DescribedPredicate.describe;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.tensor.Memory;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine.Model.OptionSpec;

final class ArchitectureTest {
  private static final JavaClasses PRODUCT =
      new ClassFileImporter()
          .withImportOption(
              location -> !location.matches(Pattern.compile(".*/(test|test-classes)/.*")))
          .importPackages("dev.tenon");

  private static final Pattern COMMENT = Pattern.compile("\\s*(/?\\*|//)");

  private static final Pattern OPENS_A_FILE =
      Pattern.compile(
          "java\\.nio\\.file\\.Files\\.(write|copy|move|lines|read(All|String)|new[^D]).*"
              + "|java\\.nio\\.channels\\.FileChannel\\.open.*"
              + "|java\\.io\\.(File\\w+|RandomAccessFile)\\.<init>\\(java\\.(lang\\.String|io\\.File)\\b.*");

  @Test
  void packagesHaveNoCycles() {
    slices().matching("dev.tenon.(**)").should().beFreeOfCycles().check(PRODUCT);
  }

  /** The command line has no module descriptor, so the compiler does not hold it to this. */
  @ParameterizedTest
  @CsvSource({
    "core, core",
    "formats, core formats",
    "compiler, core compiler",
    "engine, core engine",
    "driver, core formats compiler engine driver",
    "cli, core driver cli",
    "api, core compiler driver api"
  })
  void aModuleUsesOnlyThoseBelowIt(String module, String allowed) {
    List<String> modules = List.of(allowed.split(" "));
    noClasses()
        .that()
        .resideInAPackage("dev.tenon." + module + "..")
        .should()
        .dependOnClassesThat(
            describe(
                "are in another module",
                used ->
                    used.getPackageName().startsWith("dev.tenon.")
                        && !modules.contains(used.getPackageName().split("\\.", -1)[2])))
        .check(PRODUCT);
  }

  @ParameterizedTest
  @ValueSource(strings = {"core", "formats", "compiler", "engine", "driver"})
  void theLibraryNamesNoFlag(String module) throws IOException {
    Pattern flag =
        Pattern.compile(
            flags().stream()
                .map(Pattern::quote)
                .collect(Collectors.joining("|", "(", ")(?![\\w-])|TENON_JAVA_OPTS")));
    try (Stream<Path> files = Files.walk(Outcome.ROOT.resolve(module).resolve("src/main/java"))) {
      List<String> found = new ArrayList<>();
      for (Path file : files.filter(Files::isRegularFile).toList()) {
        for (String line : Files.readAllLines(file)) {
          if (!COMMENT.matcher(line).lookingAt() && flag.matcher(line).find())
            found.add(file.getFileName() + ": " + line.strip());
        }
      }
      assertThat(found).as("a message names a Setting, which each front end words").isEmpty();
    }
  }

  @Test
  void eachSettingIsAFlag() {
    assertThat(flags())
        .containsAll(
            Stream.of(Setting.values())
                .filter(each -> each != Setting.JVM_OPTION)
                .map(each -> Flags.spell(each, null))
                .toList());
  }

  private static List<String> flags() {
    Messages silent = new Messages(new PrintWriter(Writer.nullWriter()), Screen.PLAIN);
    return Main.commandLine(silent, "").getSubcommands().values().stream()
        .flatMap(command -> command.getCommandSpec().options().stream())
        .map(OptionSpec::longestName)
        .filter(each -> each.startsWith("--"))
        .distinct()
        .toList();
  }

  /** Memory's files are temporary and have no name. */
  @Test
  void filesAreOpenedOnlyWhereTheLedgerKnowsOfIt() {
    noClasses()
        .that()
        .resideOutsideOfPackage("dev.tenon.formats.io")
        .and()
        .doNotHaveFullyQualifiedName(Memory.class.getName())
        .should()
        .callCodeUnitWhere(
            describe(
                "it opens a file by its name",
                call -> OPENS_A_FILE.matcher(call.getTarget().getFullName()).matches()))
        .because("Disk and StagedFile keep an output from replacing an input")
        .check(PRODUCT);
  }

  @Test
  void theLibraryPrintsNothing() {
    noClasses()
        .that()
        .resideOutsideOfPackage("dev.tenon.cli..")
        .should()
        .accessField(System.class, "out")
        .orShould()
        .accessField(System.class, "err")
        .check(PRODUCT);
  }
}
