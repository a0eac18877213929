package dev.tenon.cli;

import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.device.CpuCosts;
import dev.tenon.driver.json.JsonText;
import dev.tenon.driver.model.UserFiles;
import dev.tenon.driver.run.Execution;
import dev.tenon.driver.run.Generation;
import dev.tenon.driver.run.Profile;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "bench",
    description = "Times a model on the JVM.",
    footer = {
      "  tenon bench model.tflite --threads 1",
      "  tenon bench model.tflite --input in.npz --profile",
      "  tenon bench model.onnx --input-shape ids=1,8..256"
    })
final class BenchCommand extends ExecutingCommand {

  private static final int MOST_PROFILED_CALLS = 200;
  private static final int PROMPT_TOKENS = 128;

  @Option(names = "--json", description = "Prints JSON.")
  boolean json;

  @Option(names = "--profile", description = "Also times each step.")
  boolean profile;

  @Option(
      names = "--write-costs",
      paramLabel = "FILE.json",
      description =
          "Also times each operator alone, and describes this CPU for `tenon place --hardware`.")
  @Nullable Path costs;

  /** The inputs of one call, with the files that they came from. */
  private record Request(Map<String, Tensor> data, List<String> files) {}

  @Override
  boolean takesRanges() {
    return true;
  }

  @Override
  public void run() {
    if (!feed.feeds.isEmpty()
        && (profile || costs != null || hasRanges() || !input.folders().isEmpty()))
      throw wrongUsage("--feed takes one set of inputs, and neither --profile nor --write-costs");
    List<List<String>> files = filesOfEachCall();
    List<InputFlags.Source> given = input.read(files.getFirst());
    long start = System.nanoTime();
    try (Execution execution = load(given)) {
      double load = (double) (System.nanoTime() - start) / 1e6;
      if (feed.tokens != null) {
        timeGeneration(execution, given, feed.tokens, load);
        return;
      }
      List<Request> requests = requests(execution, files, given);
      List<Timings.Call> calls = requests.stream().map(each -> asCall(execution, each)).toList();
      long shapes = calls.stream().map(Timings.Call::shapes).distinct().count();
      Timings timings = Timings.measure(calls, System::nanoTime);
      Map<String, Tensor> data = requests.getFirst().data;
      int profiled = Math.min(timings.warm().size(), MOST_PROFILED_CALLS);
      List<Profile.Line> steps = profile ? execution.profile(data, profiled) : List.of();
      if (costs != null) {
        Map<String, Object> description =
            CpuCosts.measure(execution.first(), data, kernels, threads);
        UserFiles.writeText(costs, JsonText.of(description));
      }
      if (json) {
        Map<String, Object> report = asJson(timings);
        report.putAll(
            Map.of(
                "kernels",
                execution.kernels(),
                "load_ms",
                load,
                "shapes",
                shapes,
                "threads",
                threads));
        if (profile) report.put("steps", steps.stream().map(BenchCommand::asJson).toList());
        printJson(report);
      } else {
        if (profile) printProfile(steps);
        line("kernels     %s", execution.kernels());
        line("load        %9.3f ms", load);
        if (shapes > 1) line("shapes      %5d", shapes);
        print(timings);
      }
    }
  }

  private List<List<String>> filesOfEachCall() {
    if (hasRanges() && !input.files.isEmpty())
      throw wrongUsage("a range in --input-shape makes random inputs, so leave out it or --input");
    List<String> folders = input.folders();
    if (folders.size() > 1)
      throw wrongUsage("only one --input can be a folder; put each call's inputs into one .npz");
    return folders.isEmpty() ? List.of(input.files) : input.forEachFileIn(folders.getFirst());
  }

  private List<Request> requests(
      Execution execution, List<List<String>> files, List<InputFlags.Source> first) {
    if (hasRanges()) {
      List<Map<String, Tensor>> random = RandomRequests.of(execution.first(), inputShapes);
      List<String> shapes = new ArrayList<>();
      random.getFirst().forEach((name, tensor) -> shapes.add(name + " " + tensor.shape()));
      messages().note("the inputs are random, and the first are " + String.join(", ", shapes));
      return random.stream().map(data -> new Request(data, List.of())).toList();
    }
    List<Request> requests = new ArrayList<>();
    for (List<String> each : files)
      requests.add(
          new Request(inputs(requests.isEmpty() ? first : input.read(each), execution), each));
    return requests;
  }

  private Timings.Call asCall(Execution execution, Request request) {
    UnaryOperator<Map<String, Tensor>> calls = sequence(execution, request.files);
    return new Timings.Call(
        new TreeMap<>(request.data).values().stream().map(Tensor::shape).toList(),
        () -> {
          var _ = calls.apply(request.data);
        });
  }

  /** Times the second of two conversations, since the first makes the plans. */
  private void timeGeneration(
      Execution execution, List<InputFlags.Source> given, int tokens, double load) {
    if (given.isEmpty())
      messages().note("there is no --input, so the prompt is " + PROMPT_TOKENS + " tokens of id 0");
    Map<String, Tensor> prompt =
        given.isEmpty()
            ? Generation.blankPrompt(execution.first(), PROMPT_TOKENS)
            : input.bind(given, execution.first(), messages());
    double first = 0;
    double[] millis = new double[tokens + 1];
    for (int conversation = 0; conversation < 2; conversation++) {
      first = millis[0];
      Generation generation = new Generation(execution.first(), prompt);
      UnaryOperator<Map<String, Tensor>> calls = sequence(execution, input.files);
      for (int step = 0; step < millis.length; step++) {
        long start = System.nanoTime();
        generation.next(calls);
        millis[step] = (double) Math.max(1, System.nanoTime() - start) / 1e6;
      }
    }
    double token = Arrays.stream(millis, 1, millis.length).sum() / tokens;
    if (json) {
      printJson(
          new TreeMap<>(
              Map.of(
                  "kernels",
                  execution.kernels(),
                  "threads",
                  threads,
                  "load_ms",
                  load,
                  "first_ms",
                  first,
                  "prompt_ms",
                  millis[0],
                  "token_ms",
                  token,
                  "tokens_per_second",
                  1000 / token)));
      return;
    }
    line("kernels     %s", execution.kernels());
    line("load        %9.3f ms", load);
    line("first call  %9.3f ms", first);
    line("prompt      %9.3f ms", millis[0]);
    line("token       %9.3f ms, %.1f tokens a second on %d threads", token, 1000 / token, threads);
  }

  private void print(Timings timings) {
    line("first call  %9.3f ms", timings.first());
    line(
        "median      %9.3f ms of %d calls on %d threads",
        timings.median(), timings.warm().size(), threads);
    line("99%% within  %9.3f ms", timings.percentile99());
    Timings.Unseen unseen = timings.unseen();
    if (unseen != null)
      line(
          "new shape   %9.3f ms, %.2f times the same call repeated",
          unseen.millis(), unseen.ratio());
  }

  private static Map<String, Object> asJson(Timings timings) {
    Map<String, Object> report = new TreeMap<>();
    report.put("first_ms", timings.first());
    report.put("median_ms", timings.median());
    report.put("p99_ms", timings.percentile99());
    report.put("calls", timings.warm().size());
    Timings.Unseen unseen = timings.unseen();
    if (unseen != null) {
      report.put("unseen_shapes", unseen.shapes());
      report.put("unseen_ms", unseen.millis());
      report.put("unseen_ratio", unseen.ratio());
    }
    return report;
  }

  private static Map<String, Object> asJson(Profile.Line step) {
    return new TreeMap<>(
        Map.of(
            "kernel",
            step.kernel(),
            "ops",
            step.ops(),
            "location",
            step.location(),
            "ms",
            step.millis(),
            step.multiplies() ? "gops" : "gbps",
            step.rate(),
            "of_peak",
            step.ofPeak()));
  }

  private void printProfile(List<Profile.Line> steps) {
    out().printf("%9s %13s %5s  %-24s %s%n", "ms", "rate", "peak", "kernel", "ops");
    for (Profile.Line step : steps) {
      String rate =
          step.rate() == 0
              ? ""
              : String.format(
                  Locale.ROOT,
                  "%7.1f %-5s %4.0f%%",
                  step.rate(),
                  step.multiplies() ? "Gop/s" : "GB/s",
                  100 * step.ofPeak());
      line(
          "%9.3f %19s  %-24s %s",
          step.millis(), rate, step.kernel(), (step.ops() + "  " + step.location()).strip());
    }
    out().println();
  }
}
