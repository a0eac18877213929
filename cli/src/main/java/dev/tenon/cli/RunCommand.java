package dev.tenon.cli;

import dev.tenon.cli.OutputSummary.Guess;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.json.JsonText;
import dev.tenon.driver.model.UserFiles;
import dev.tenon.driver.run.Execution;
import dev.tenon.driver.run.Generation;
import dev.tenon.driver.verify.Background;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "run",
    description = "Runs a model on the JVM, and prints or saves its outputs.",
    footer = {
      "  tenon run model.tflite --input in.npz --output out.npz",
      "  tenon run model.tflite --input ids=ids.npy --input mask=mask.npy",
      "  tenon run model.tflite --input cat.jpg --mean 127.5 --std 127.5 --labels labels.txt"
    })
final class RunCommand extends ExecutingCommand {
  @Option(
      names = {"-o", "--output"},
      paramLabel = "OUT",
      description = "Saves the outputs as .npz, or the only one as .npy. Default: print a summary.")
  @Nullable Path output;

  @Option(
      names = "--labels",
      paramLabel = "FILE",
      description = "Prints the top classes. The file has one name a line.")
  @Nullable Path labelFile;

  @Option(
      names = "--top",
      paramLabel = "N",
      description = "How many classes --labels prints. Default: 5.")
  int top = 5;

  @Option(
      names = "--repeat",
      paramLabel = "N",
      description =
          "Calls the model N times, with its state carried over, and keeps the last result.")
  int repeat = 1;

  @Option(
      names = "--time-limit",
      paramLabel = "SECONDS",
      description = "Gives up if loading and all the calls take longer. Default: no limit.")
  @Nullable Double seconds;

  @Option(names = "--json", description = "Prints JSON.")
  boolean json;

  @Override
  public void run() {
    positive("--repeat", repeat);
    positive("--top", top);
    if (feed.tokens != null && repeat > 1)
      throw wrongUsage("--generate and --repeat exclude each other");
    if (labelFile == null && spec.commandLine().getParseResult().hasMatchedOption("--top"))
      throw wrongUsage("--top needs --labels");
    List<String> labels = labelFile == null ? List.of() : readLabels(labelFile);
    if (seconds != null && !(seconds > 0 && Double.isFinite(seconds)))
      throw wrongUsage("--time-limit must be above 0");
    Map<String, Tensor> results = seconds == null ? compute() : computeWithin(seconds);
    List<OutputSummary> outputs =
        results.entrySet().stream()
            .map(each -> new OutputSummary(each.getKey(), each.getValue()))
            .toList();
    if (labelFile != null && outputs.stream().noneMatch(each -> each.scores(labels.size()))) {
      throw Code.BAD_INPUT
          .refuse("%s has %d labels, but no output has as many classes", labelFile, labels.size())
          .hint(
              outputs.stream()
                  .map(each -> each.name() + ": " + each.tensor().type())
                  .collect(
                      Collectors.joining(
                          ", ",
                          "the model gives ",
                          "; some models count a first class 'background'")));
    }
    if (output != null) UserFiles.writeArrays(output, results);
    if (json) {
      printJson(Map.of("outputs", outputs.stream().map(each -> toJson(each, labels)).toList()));
      return;
    }
    for (OutputSummary each : outputs) {
      if (labelFile != null && each.scores(labels.size())) printClasses(each, labels);
      else if (output == null) print(each);
    }
  }

  /** Gives up even in the middle of an operator, which ends with the process. */
  private Map<String, Tensor> computeWithin(double limit) {
    try (Background<Map<String, Tensor>> work = new Background<>(this::compute)) {
      return work.within(limit)
          .orElseThrow(
              () ->
                  Code.LIMIT
                      .refuse("the model has not finished after %s s", limit)
                      .hint(
                          "it may have a loop that never ends; if it is only slow, raise --time-limit"));
    }
  }

  private Map<String, Tensor> compute() {
    List<InputFlags.Source> given = input.read();
    Map<String, Tensor> results = Map.of();
    try (Execution execution = load(given)) {
      UnaryOperator<Map<String, Tensor>> calls = sequence(execution, input.files);
      if (feed.tokens != null) {
        Map<String, Tensor> prompt = input.bind(given, execution.first(), messages());
        return Map.of("tokens", new Generation(execution.first(), prompt).take(feed.tokens, calls));
      }
      Map<String, Tensor> data = inputs(given, execution);
      for (int i = 0; i < repeat; i++) results = calls.apply(data);
    }
    return results;
  }

  private static List<String> readLabels(Path file) {
    List<String> labels =
        UserFiles.readText(file).stripTrailing().lines().map(String::strip).toList();
    if (labels.isEmpty())
      throw Code.BAD_INPUT.refuse("%s has no labels", file).hint("write one name on each line");
    return labels;
  }

  private void print(OutputSummary summary) {
    long count = summary.tensor().count();
    boolean cut = count > OutputSummary.MOST_SHOWN;
    line(
        "%s: %s [%s%s]",
        summary.name(),
        summary.tensor().type(),
        summary.first().stream().map(String::valueOf).collect(Collectors.joining(", ")),
        cut ? ", ..." : "");
    if (cut)
      summary
          .spread()
          .ifPresent(
              each -> line("  min %.6g, max %.6g, mean %.6g", each.min(), each.max(), each.mean()));
    long notFinite = summary.notFinite();
    if (notFinite > 0) line("  %,d of %,d are NaN or infinite", notFinite, count);
  }

  private void printClasses(OutputSummary summary, List<String> labels) {
    List<List<Guess>> rows = summary.top(labels, top);
    for (int row = 0; row < rows.size(); row++) {
      line("%s%s", summary.name(), rows.size() == 1 ? "" : "[" + row + "]");
      rows.get(row).forEach(guess -> line("  %9.4f  %s", guess.score(), guess.label()));
    }
  }

  private Map<String, Object> toJson(OutputSummary summary, List<String> labels) {
    Map<String, Object> object = Json.of(summary.name(), summary.tensor().type());
    object.put("first", summary.first());
    summary
        .spread()
        .ifPresent(
            spread -> {
              object.put("min", spread.min());
              object.put("max", spread.max());
              object.put("mean", spread.mean());
            });
    object.put("not_finite", summary.notFinite());
    if (labelFile != null && summary.scores(labels.size()))
      object.put(
          "top",
          summary.top(labels, top).stream()
              .map(row -> row.stream().map(RunCommand::toJson).toList())
              .toList());
    return object;
  }

  private static Map<String, Object> toJson(Guess guess) {
    return new TreeMap<>(
        Map.of(
            "index",
            guess.index(),
            "label",
            guess.label(),
            "score",
            JsonText.finite(guess.score())));
  }
}
