package dev.tenon.formats.onnx;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.formats.onnx.lower.OnnxLowerings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.TreeSet;
import org.junit.jupiter.api.Test;

/** Keeps the manual's list of ONNX ops true. {@code -Dtenon.bless=true} writes it anew. */
final class OnnxManualTest {
  private static final Path PAGE = Path.of("../docs/reference/onnx.md");
  private static final String HEADING = "## The ops\n";

  @Test
  void listsEveryOp() throws IOException {
    Map<String, Map<Character, StringJoiner>> byDomain = new TreeMap<>();
    for (String qualified : new TreeSet<>(OnnxLowerings.TABLE.keySet())) {
      int dot = qualified.lastIndexOf('.');
      String op = qualified.substring(dot + 1);
      byDomain
          .computeIfAbsent(dot < 0 ? "ai.onnx" : qualified.substring(0, dot), _ -> new TreeMap<>())
          .computeIfAbsent(op.charAt(0), _ -> new StringJoiner(", ", "- ", "\n"))
          .add("`" + op + "`");
    }
    StringBuilder list = new StringBuilder(HEADING + "\nThis list is generated from the code.\n");
    byDomain.forEach(
        (domain, lines) -> {
          list.append("\n### The domain " + domain + "\n\n");
          lines.values().forEach(list::append);
        });
    String text = Files.readString(PAGE);
    String expected = text.substring(0, text.indexOf(HEADING)) + list;
    if (Boolean.getBoolean("tenon.bless")) Files.writeString(PAGE, expected);
    assertThat(Files.readString(PAGE))
        .as("run this test with -Dtenon.bless=true")
        .isEqualTo(expected);
  }
}
