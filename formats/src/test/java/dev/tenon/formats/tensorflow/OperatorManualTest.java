package dev.tenon.formats.tensorflow;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.lower.Lowerings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Keeps the manual's list of TensorFlow ops true. {@code -Dtenon.bless=true} writes it anew. */
final class OperatorManualTest {
  private static final String HEADING = "## The ops\n";

  @Test
  void listsEveryOp() throws IOException {
    StringBuilder list = new StringBuilder(HEADING);
    list.append(
        "\nThis list is generated from the `@Lowers` annotations.\n\n| Op | Runs | Converts | Limits |\n|---|---|---|---|\n");
    Lowerings.TABLE.forEach(
        (op, row) -> {
          Lowers.Support support = row.annotation().support();
          list.append(
              "| `%s` | %s | %s | %s |\n"
                  .formatted(
                      op,
                      support == Lowers.Support.REFUSED ? "no" : "yes",
                      support == Lowers.Support.CONVERTS ? "yes" : "no",
                      row.annotation().limits()));
        });
    Path page =
        Stream.of("docs", "../docs")
            .map(docs -> Path.of(docs, "reference/tensorflow-ops.md"))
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
