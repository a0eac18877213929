package dev.tenon.cli;

import static com.tngtech.archunit.base.DescribedPredicate.describe;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import dev.tenon.core.tensor.Memory;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

final class ArchitectureTest {
  private static final JavaClasses PRODUCT =
      new ClassFileImporter()
          .withImportOption(
              location -> !location.matches(Pattern.compile(".*/(test|test-classes)/.*")))
          .importPackages("dev.tenon");

  private static final Pattern OPENS_A_FILE =
      Pattern.compile(
          "java\\.nio\\.file\\.Files\\.(write|copy|move|lines|read(All|String)|new[^D]).*"
              + "|java\\.nio\\.channels\\.FileChannel\\.open.*"
              + "|java\\.io\\.(File\\w+|RandomAccessFile)\\.<init>\\(java\\.(lang\\.String|io\\.File)\\b.*");

  @Test
  void packagesHaveNoCycles() {
    slices().matching("dev.tenon.(**)").should().beFreeOfCycles().check(PRODUCT);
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
