package dev.tenon.driver.run;

import dev.tenon.engine.lower.Peaks;
import dev.tenon.engine.plan.Step;
import dev.tenon.engine.plan.StepInfo;
import dev.tenon.engine.run.EngineSession;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Where the time of a warm call goes. */
public final class Profile {
  /**
   * One step of the engine's plan.
   *
   * @param kernel "reference" if the step has no tuned kernel
   * @param rate in Gop/s if the step {@code multiplies}, and otherwise in GB/s
   * @param ofPeak the rate as a share of the best that was measured here on as many threads
   */
  public record Line(
      String kernel,
      String ops,
      String location,
      double millis,
      boolean multiplies,
      double rate,
      double ofPeak) {}

  private Profile() {}

  /** Each step's median over so many calls, in the order that they run. */
  static List<Line> of(
      Runners runners, Runners.Runner runner, int threads, int calls, Runnable call) {
    Peaks peaks = runners.peaks();
    EngineSession session = Objects.requireNonNull(runner.tuned());
    Map<Step, long[]> nanos = new LinkedHashMap<>();
    Map<Step, Long> runs = new HashMap<>();
    for (int i = 0; i < calls; i++) {
      int number = i;
      session.time(
          (step, time) -> {
            nanos.computeIfAbsent(step, _ -> new long[calls])[number] += time;
            runs.merge(step, 1L, Long::sum);
          });
      call.run();
    }
    session.time(null);
    List<Line> lines = new ArrayList<>();
    nanos.forEach(
        (step, times) -> {
          StepInfo info = step.info();
          Arrays.sort(times);
          double median = (double) Math.max(1, times[calls / 2]);
          double rate =
              (double) (info.operations() > 0 ? info.operations() : info.bytes())
                  * runs.getOrDefault(step, 0L)
                  / calls
                  / median;
          if (!info.kernel().equals(StepInfo.CONTROL)) {
            lines.add(
                new Line(
                    info.kernel(),
                    info.ops(),
                    info.location().describe(),
                    median / 1e6,
                    info.operations() > 0,
                    rate,
                    rate / peaks.of(info) / threads));
          }
        });
    return lines;
  }
}
