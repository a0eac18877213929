package dev.tenon.spark;

import dev.tenon.api.Diagnostic;
import dev.tenon.api.TenonException;
import java.util.List;
import java.util.Set;
import org.apache.spark.TaskContext;

/**
 * Words a task's failure without the values of any row. Spark copies an exception into its logs,
 * its web pages and its history, which more people can read than can read the table.
 */
final class Failures {
  /** The problems that lie in the model or the machine, whose messages cannot quote a row. */
  private static final Set<String> WITHOUT_DATA =
      Set.of("wrong-format", "unsupported-op", "not-convertible", "python-function", "platform");

  private static final String WITHHELD =
      "the model fails on this data; the details are left out, since they may quote it";
  private static final String HINT = "run the model on that row outside Spark to see them";

  private Failures() {}

  static String place(long row) {
    return "partition " + TaskContext.getPartitionId() + ", row " + row;
  }

  /**
   * Keeps the codes, the places in the model and the stack. The model's own words go, since they
   * may give an index that is out of range, or the data of an assertion.
   */
  static TenonException withoutValues(RuntimeException failure, String place) {
    List<Diagnostic> found =
        failure instanceof TenonException refusal
            ? refusal.diagnostics().stream().map(Failures::withoutValues).toList()
            : List.of(
                new Diagnostic(
                    "internal", failure.getClass().getName(), List.of(), List.of(), HINT));
    TenonException safe = new TenonException(found).about(place);
    safe.setStackTrace(failure.getStackTrace());
    return safe;
  }

  private static Diagnostic withoutValues(Diagnostic found) {
    return WITHOUT_DATA.contains(found.code())
        ? found
        : new Diagnostic(found.code(), WITHHELD, found.locations(), found.layers(), HINT);
  }
}
