package dev.tenon.driver.verify;

import dev.tenon.compiler.raise.Raising;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Checks programs against one source. The source runs in the background while it is converted. */
public final class Checker implements AutoCloseable {
  /** What the source gives, and what its raising showed if it could only be run raised. */
  private record Source(Reference reference, @Nullable RaisingCheck raising) {}

  private final Background<Source> source;

  /** The user's inputs are in order, by signature. A signature without any gets seeded ones. */
  public Checker(Program source, Map<String, List<Tensor>> given) {
    this.source =
        new Background<>(
            () -> {
              Program runnable = Workload.affordable(source);
              Reference reference = new Reference(runnable, given);
              return new Source(
                  reference,
                  runnable.equals(source) || reference.calls().isEmpty()
                      ? null
                      : new RaisingCheck(source, Raising::apply, reference.calls()));
            });
  }

  public Verdict check(Supplier<Program> converted) {
    try {
      Reference reference = source.get().reference;
      List<Program> raised = new ArrayList<>();
      Verdict verdict =
          reference.check(
              () -> {
                Program program = converted.get();
                Program runnable = Workload.affordable(program);
                if (!runnable.equals(program)) raised.add(program);
                return runnable;
              });
      if (verdict instanceof Verdict.Agrees && !raised.isEmpty())
        verdict =
            new RaisingCheck(raised.getFirst(), Raising::apply, reference.calls()).extend(verdict);
      RaisingCheck raising = source.get().raising;
      return raising == null ? verdict : raising.extend(verdict);
    } catch (OutOfMemoryError e) {
      return new Verdict.Unchecked("running the model needs more memory than Java has");
    }
  }

  /**
   * Checks a file. If it uses an operator that only its runtime has, the program that it was
   * written from can still be checked.
   */
  public Verdict check(Supplier<Program> written, Program encoded) {
    Verdict verdict = check(written);
    if (!(verdict instanceof Verdict.Unchecked(var reason))) return verdict;
    return switch (check(() -> encoded)) {
      case Verdict.Agrees(var error, var coverage, var gaps) ->
          new Verdict.Agrees(
              error,
              coverage + ", before writing",
              Stream.concat(gaps.stream(), Stream.of(reason)).toList());
      case Verdict.Differs differs -> differs;
      case Verdict.Unchecked _ -> verdict;
    };
  }

  /** Stops the source if it still runs, as it may when the conversion was refused. */
  @Override
  public void close() {
    source.close();
  }
}
