package dev.tenon.cli;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.run.Execution;
import dev.tenon.driver.run.Kernels;
import java.util.List;
import java.util.Map;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** What the commands that call a model have. */
abstract class ExecutingCommand extends ModelCommand {
  @Mixin InputFlags input = new InputFlags();

  @Option(names = "--threads", paramLabel = "N", description = "Default: one for each processor.")
  int threads = Runtime.getRuntime().availableProcessors();

  @Option(
      names = "--kernels",
      paramLabel = "KIND",
      description = "auto, avx2, portable, or reference for the model as it was read.")
  Kernels kernels = Kernels.AUTO;

  Execution load(List<InputFlags.Source> given) {
    Execution execution =
        Execution.of(single(InputFlags.named(given)), kernels, positive("--threads", threads));
    execution.warning().ifPresent(messages()::note);
    return execution;
  }

  Map<String, Tensor> inputs(List<InputFlags.Source> given, Execution execution) {
    if (!given.isEmpty()) return input.bind(given, execution.first(), messages());
    Map<String, Tensor> samples = execution.sampleInputs();
    if (!samples.isEmpty()) messages().note("there is no --input, so the inputs are random");
    return samples;
  }

  Map<String, Tensor> call(Execution execution, Map<String, Tensor> data) {
    return call(execution, data, input.files);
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
