package dev.tenon.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Each package of the product opens with its job and the class to read first. */
final class PackageInfoTest {
  private static final List<String> MODULES =
      List.of(
          "core",
          "formats",
          "compiler",
          "engine",
          "driver",
          "api",
          "cli",
          "benchmarks",
          "integrations/build-tools",
          "integrations/gradle",
          "integrations/maven",
          "integrations/spark");
  private static final Pattern SENTENCE_END = Pattern.compile("\\.\\s");
  private static final Pattern CLASS =
      Pattern.compile("\\{@(?:link|code)[\\s*]+(?:dev\\.tenon[a-z0-9.]*)?([A-Z]\\w+)}");

  private static List<Path> sources() throws IOException {
    List<Path> sources = new ArrayList<>();
    for (String module : MODULES) {
      try (Stream<Path> files = Files.walk(Outcome.ROOT.resolve(module + "/src/main/java/dev"))) {
        files.filter(Files::isRegularFile).forEach(sources::add);
      }
    }
    return sources;
  }

  @Test
  void everyPackageSaysItsJobAndNamesAClassThatExists() throws IOException {
    List<Path> sources = sources();
    assertThat(sources.stream().map(file -> file.resolveSibling("package-info.java")).distinct())
        .isNotEmpty()
        .allSatisfy(
            info -> {
              assertThat(info).exists();
              String text = Files.readString(info);
              assertThat(SENTENCE_END.matcher(text).results())
                  .as("the sentences")
                  .hasSizeGreaterThan(1);
              assertThat(CLASS.matcher(text).results().map(name -> name.group(1) + ".java"))
                  .as("the classes that it names")
                  .isNotEmpty()
                  .allMatch(name -> sources.stream().anyMatch(file -> file.endsWith(name)));
            });
  }
}
