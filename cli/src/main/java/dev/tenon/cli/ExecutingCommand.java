package dev.tenon.cli;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.run.Execution;
import dev.tenon.driver.run.Feedback;
import dev.tenon.driver.run.Kernels;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** What the commands that call a model have. */
abstract class ExecutingCommand extends ModelCommand {
  @Mixin InputFlags input = new InputFlags();

  @Mixin FeedFlags feed = new FeedFlags();

  @Option(names = "--threads", paramLabel = "N", description = "Default: one for each processor.")
  int threads = Runtime.getRuntime().availableProcessors();

  @Option(
      names = "--kernels",
      paramLabel = "KIND",
      description = "auto, avx2, portable, or reference for the model as it was read.")
  Kernels kernels = Kernels.AUTO;

  Execution load(List<InputFlags.Source> given) {
    if (feed.tokens != null) {
      positive("--generate", feed.tokens);
      if (feed.feeds.isEmpty())
        throw wrongUsage("--generate needs --feed, such as --feed 'present.*=past_key_values.*'");
    }
    Execution execution =
        Execution.of(single(InputFlags.named(given)), kernels, positive("--threads", threads));
    execution.warning().ifPresent(messages()::note);
    return execution;
  }

  Map<String, Tensor> inputs(List<InputFlags.Source> given, Execution execution) {
    if (!given.isEmpty()) return input.bind(given, execution.first(), messages());
    Map<String, Tensor> samples = new LinkedHashMap<>(execution.sampleInputs());
    samples.keySet().removeAll(feed.feedback(execution.first()).inputs());
    if (!samples.isEmpty()) messages().note("there is no --input, so the inputs are random");
    return samples;
  }

  /** Calls that continue each other. What is given for a fed input counts only for the first. */
  UnaryOperator<Map<String, Tensor>> sequence(Execution execution, List<String> files) {
    Feedback feedback = feed.feedback(execution.first());
    Set<String> carried = new HashSet<>();
    return data -> {
      Map<String, Tensor> given = new LinkedHashMap<>(data);
      given.keySet().removeAll(carried);
      Map<String, Tensor> results =
          call(execution, feedback.complete(execution.first(), given), files);
      feedback.carry(results);
      carried.addAll(feedback.inputs());
      return results;
    };
  }

  /** A refusal names the files that the data came from. */
  Map<String, Tensor> call(Execution execution, Map<String, Tensor> data, List<String> files) {
    try {
      return execution.call(data);
    } catch (Refusal refusal) {
      throw refusal.about(files.isEmpty() ? model : model + " on " + String.join(", ", files));
    }
  }
}
