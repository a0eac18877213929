package dev.tenon.driver.verify;

import java.util.List;
import java.util.Locale;

/** What comparing a converted model with its source showed. */
public sealed interface Verdict {
  /** What was compared and with what result, or why nothing was. */
  String detail();

  /** One line for the user. */
  default String summary() {
    String outcome =
        this instanceof Differs
            ? "verification failed"
            : status().name().toLowerCase(Locale.ROOT).replace('_', ' ');
    return outcome + ": " + detail();
  }

  /** How much of the model is known to be right. */
  enum Status {
    VERIFIED,
    PARTLY_VERIFIED,
    NOT_VERIFIED
  }

  default Status status() {
    if (!(this instanceof Agrees agrees)) return Status.NOT_VERIFIED;
    return agrees.gaps.isEmpty() ? Status.VERIFIED : Status.PARTLY_VERIFIED;
  }

  /**
   * Every output that could be compared agrees.
   *
   * @param error the largest difference, as a share of its output's largest magnitude
   * @param gaps why any signature or output was left out
   */
  record Agrees(double error, String coverage, List<String> gaps) implements Verdict {
    @Override
    public String detail() {
      String line =
          String.format(Locale.ROOT, "largest relative error %.1e over %s", error, coverage);
      return gaps.isEmpty() ? line : line + "; not verified: " + String.join("; ", gaps);
    }
  }

  record Unchecked(String reason) implements Verdict {
    @Override
    public String detail() {
      return reason;
    }
  }

  record Differs(String difference) implements Verdict {
    @Override
    public String detail() {
      return difference;
    }
  }
}
