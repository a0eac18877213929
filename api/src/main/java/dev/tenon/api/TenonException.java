package dev.tenon.api;

import dev.tenon.core.diagnostic.Exhaustion;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.driver.model.UserFiles;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;

/** Tenon refuses a model or its data, for reasons that the caller can act on. */
public final class TenonException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** An array, since that is sure to be serializable. */
  private final Diagnostic[] diagnostics;

  /** For code that is built on Tenon and has problems of its own to report. */
  public TenonException(List<Diagnostic> diagnostics) {
    super(diagnostics.stream().map(each -> "error" + each).collect(Collectors.joining("\n")));
    if (diagnostics.isEmpty()) throw new IllegalArgumentException("there must be a diagnostic");
    this.diagnostics = diagnostics.toArray(Diagnostic[]::new);
  }

  /** Every independent problem that was found. There is at least one. */
  public List<Diagnostic> diagnostics() {
    return List.of(diagnostics);
  }

  /** The same problems, with a subject such as a row of data in front of each message. */
  public TenonException about(String subject) {
    return reworded(message -> subject + ": " + message);
  }

  TenonException reworded(UnaryOperator<String> change) {
    TenonException changed =
        new TenonException(
            diagnostics().stream()
                .map(each -> each.withMessage(change.apply(each.message())))
                .toList());
    changed.setStackTrace(getStackTrace());
    return changed;
  }

  /**
   * Every call into the internals goes through here, so that no internal exception escapes, and so
   * that no call writes over a file that it reads.
   */
  static <T> T translating(Supplier<T> work) {
    return translatingWithoutFiles(() -> UserFiles.guarding(work));
  }

  /** For work that opens no file and must allocate nothing. */
  static <T> T translatingWithoutFiles(Supplier<T> work) {
    try {
      return work.get();
    } catch (Refusal refusal) {
      // An interrupt closes the file that is being read, which looks like a fault of the file.
      if (Thread.currentThread().isInterrupted())
        throw new CancellationException("the call was interrupted");
      throw of(refusal);
    } catch (StackOverflowError e) {
      throw of(Exhaustion.explain(e));
    }
  }

  static TenonException of(Refusal refusal) {
    TenonException translated =
        new TenonException(refusal.diagnostics().stream().map(Diagnostic::of).toList());
    translated.setStackTrace(refusal.getStackTrace());
    return translated;
  }

  static void translating(Runnable work) {
    translating(
        () -> {
          work.run();
          return true;
        });
  }
}
