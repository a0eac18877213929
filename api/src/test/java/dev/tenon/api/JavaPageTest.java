package dev.tenon.api;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Runs the examples of docs/guides/java.md as one program, in a JVM with the flags that the page
 * gives.
 */
final class JavaPageTest {
  @Test
  void theExamplesRunAndTheLibraryPrintsNothing(@TempDir Path folder)
      throws IOException, InterruptedException {
    String page = Files.readString(Examples.ROOT.resolve("docs/guides/java.md"));
    String body =
        Pattern.compile("(?s)```java\n(.*?)```")
            .matcher(page)
            .results()
            .map(each -> "{" + each.group(1) + "}")
            .collect(Collectors.joining("\n"));
    String shapes = Examples.SHAPES.toString().replace('\\', '/');
    Files.writeString(
        folder.resolve("Page.java"),
        "import dev.tenon.api.*;\nvoid main() {" + body.replace("examples/shapes", shapes) + "}");
    Process java =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "--enable-native-access=ALL-UNNAMED",
                "--sun-misc-unsafe-memory-access=allow",
                "-cp",
                System.getProperty("java.class.path"),
                "Page.java")
            .directory(folder.toFile())
            .redirectOutput(folder.resolve("out").toFile())
            .redirectError(folder.resolve("err").toFile())
            .start();
    int status = java.waitFor();
    assertThat(folder.resolve("err")).hasContent("");
    assertThat(status).isZero();
    assertThat(folder.resolve("out"))
        .content()
        .startsWith("reading")
        .contains("calibrating", "bytes, error 0.0", "file []");
  }
}
