package dev.tenon.compiler;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.table.AnnotatedMethod;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Keeps the manual's list of rules true. {@code -Dtenon.bless=true} writes it anew. */
final class ManualTest {
  private static final String HEADING = "## The rules\n";

  @Test
  void listsEveryRule() throws IOException {
    StringBuilder list = new StringBuilder(HEADING);
    list.append(
        "\nThis list is generated from the `@Rule` annotations. `--exact` keeps the rules marked exact.\n");
    for (Pass pass : Passes.GROUPS) {
      list.append("\n### " + pass.name() + "\n\n| Rule | Exact | What it does |\n|---|---|---|\n");
      for (BlockRule rule : pass.blockRules())
        list.append("| `%s` | yes | %s |\n".formatted(rule.name(), rule.summary()));
      for (AnnotatedMethod<Rule> rule : pass.rules()) {
        assertThat(rule.annotation().value()).as("the summary of " + rule.name()).isNotEmpty();
        list.append(
            "| `%s` | %s | %s |\n"
                .formatted(
                    rule.name(),
                    rule.annotation().exact() ? "yes" : "",
                    rule.annotation().value()));
      }
    }
    Path page =
        Stream.of("docs", "../docs")
            .map(docs -> Path.of(docs, "optimizer.md"))
            .filter(Files::exists)
            .findFirst()
            .orElseThrow();
    String text = Files.readString(page);
    String expected = text.substring(0, text.indexOf(HEADING)) + list;
    if (Boolean.getBoolean("tenon.bless")) Files.writeString(page, expected);
    assertThat(Files.readString(page))
        .as("run this test with -Dtenon.bless=true")
        .isEqualTo(expected);
  }
}
