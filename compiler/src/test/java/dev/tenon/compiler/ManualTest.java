package dev.tenon.compiler;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.rewrite.Rewrite;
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
        """

        This list is generated from the code. Within a pass, an op is offered to the rules in this order. `--exact` keeps
        the rules that are marked exact, and the exact part of those that are marked so.
        """);
    for (Pass pass : Passes.GROUPS) {
      list.append("\n### " + pass.name() + "\n\n| Rule | Exact | What it does |\n|---|---|---|\n");
      for (Rewrite rule : pass.rules()) {
        assertThat(rule.summary()).as("the summary of " + rule.name()).isNotEmpty();
        list.append(
            "| `%s` | %s | %s |\n"
                .formatted(
                    rule.name(),
                    rule.isExact() ? "yes" : rule.exactPart().isPresent() ? "in part" : "",
                    rule.summary()));
      }
    }
    Path page =
        Stream.of("docs", "../docs")
            .map(docs -> Path.of(docs, "reference/rules.md"))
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
