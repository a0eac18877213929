package dev.tenon.cli;

import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.device.CpuCosts;
import dev.tenon.driver.json.JsonText;
import dev.tenon.driver.model.UserFiles;
import dev.tenon.driver.run.Execution;
import dev.tenon.driver.run.Profile;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "bench",
    description = "Times a model on the JVM.",
    footer = {
      "  tenon bench model.tflite --threads 1",
      "  tenon bench model.tflite --input in.npz --profile"
    })
final class BenchCommand extends ExecutingCommand {
  private static final double WARM_UP_MILLIS = 700;
  private static final double TIMED_MILLIS = 1500;
  private static final int LEAST_CALLS = 5;
  private static final int MOST_PROFILED_CALLS = 200;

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

  @Override
  public void run() {
    List<InputFlags.Source> given = input.read();
    long start = System.nanoTime();
    try (Execution execution = load(given)) {
      double load = millisSince(start);
      Map<String, Tensor> data = inputs(given, execution);
      start = System.nanoTime();
      call(execution, data);
      double first = millisSince(start);
      time(execution, data, WARM_UP_MILLIS);
      List<Double> times = time(execution, data, TIMED_MILLIS);
      double median = times.get(times.size() / 2);
      List<Profile.Line> steps =
          profile
              ? execution.profile(data, Math.min(times.size(), MOST_PROFILED_CALLS))
              : List.of();
      if (costs != null) {
        Map<String, Object> description =
            CpuCosts.measure(execution.first(), data, kernels, threads);
        UserFiles.writeText(costs, JsonText.of(description));
      }
      if (json) {
        Map<String, Object> report =
            new TreeMap<>(
                Map.of(
                    "load_ms",
                    load,
                    "first_ms",
                    first,
                    "median_ms",
                    median,
                    "calls",
                    times.size(),
                    "threads",
                    threads,
                    "kernels",
                    execution.kernels()));
        if (profile) report.put("steps", steps.stream().map(BenchCommand::asJson).toList());
        printJson(report);
      } else {
        if (profile) printProfile(steps);
        out()
            .printf(
                Locale.ROOT,
                "kernels     %s%nload        %9.3f ms%nfirst call  %9.3f ms%nmedian      %9.3f "
                    + "ms of %d calls on %d threads%n",
                execution.kernels(),
                load,
                first,
                median,
                times.size(),
                threads);
      }
    }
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

  /** The times of as many calls as fit, in rising order. */
  private List<Double> time(Execution execution, Map<String, Tensor> data, double millis) {
    List<Double> times = new ArrayList<>();
    long begin = System.nanoTime();
    while (times.size() < LEAST_CALLS || millisSince(begin) < millis) {
      long start = System.nanoTime();
      call(execution, data);
      times.add(millisSince(start));
    }
    Collections.sort(times);
    return times;
  }

  private static double millisSince(long start) {
    return (System.nanoTime() - start) / 1e6;
  }
}
