package dev.tenon.driver.onnx;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Checks every {@link OnnxCase} in the .cases files beside this class. A case begins with the word
 * {@code opset} at the start of a line. {@code -Dtenon.cases=REGEX} keeps those in whose file name
 * or text it is found.
 */
public final class OnnxOpsTest {
  public static List<String> cases() {
    Pattern wanted = Pattern.compile(System.getProperty("tenon.cases", ""));
    Path folder =
        Path.of(URI.create(OnnxOpsTest.class.getResource("math.cases").toString())).getParent();
    List<String> cases = new ArrayList<>();
    try (Stream<Path> files = Files.list(folder)) {
      for (Path file : files.filter(each -> each.toString().endsWith(".cases")).sorted().toList()) {
        Stream.of(Files.readString(file).replaceAll("(?m)^\\s*//.*", "").split("(?m)^(?=opset )"))
            .map(String::strip)
            .filter(
                text -> !text.isEmpty() && wanted.matcher(file.getFileName() + " " + text).find())
            .forEach(cases::add);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return cases;
  }

  @ParameterizedTest
  @MethodSource("cases")
  void agreesWithOnnxRuntime(String text, @TempDir Path folder) throws Exception {
    new OnnxCase(text).check(folder);
  }
}
