package dev.tenon.cli;

import dev.tenon.core.ir.Signature;
import dev.tenon.driver.run.Feedback;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** The flags for a model whose calls continue each other. */
@Command
@Heading("Carrying outputs over")
final class FeedFlags {
  @Option(
      names = "--feed",
      paramLabel = "OUTPUT=INPUT",
      description =
          "Feeds an output of each call to an input of the next, as in 'present.*=past_key_values.*'. Repeatable.")
  Map<String, String> feeds = new LinkedHashMap<>();

  @Option(
      names = "--generate",
      paramLabel = "N",
      description =
          "Generates N tokens after the prompt in input_ids, and always takes the best one. Needs --feed.")
  @Nullable Integer tokens;

  Feedback feedback(Signature signature) {
    Feedback feedback = new Feedback(List.of(signature));
    feeds.forEach(feedback::add);
    return feedback;
  }
}
