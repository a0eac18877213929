package dev.tenon.core.diagnostic;

import static java.util.stream.Collectors.joining;

import java.nio.file.Path;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;

/** Tenon will not go on, for reasons that the user can act on. Make one with {@link Code}. */
public final class Refusal extends RuntimeException {
  private final transient List<Diagnostic> diagnostics;

  /** Whether a message was given a file's path, so that it needs no other to say where it lies. */
  private final boolean namesFile;

  Refusal(List<Diagnostic> diagnostics, boolean namesFile) {
    this.diagnostics = diagnostics;
    this.namesFile = namesFile;
  }

  /** Throws the problems as one refusal, if there are any. Those with one cause are grouped. */
  public static void throwIfAny(Collection<Refusal> problems) {
    Map<Diagnostic, Set<Location>> groups = new LinkedHashMap<>();
    for (Refusal problem : problems) {
      for (Diagnostic each : problem.diagnostics) {
        groups
            .computeIfAbsent(located(each, List.of()), _ -> new LinkedHashSet<>())
            .addAll(each.locations());
      }
    }
    if (!groups.isEmpty()) {
      throw new Refusal(
          groups.entrySet().stream().map(e -> located(e.getKey(), e.getValue())).toList(),
          problems.stream().anyMatch(each -> each.namesFile));
    }
  }

  public List<Diagnostic> diagnostics() {
    return diagnostics;
  }

  /** Adds a location where there is none yet, so that the innermost one wins. */
  public Refusal at(Location location) {
    return location.equals(Location.unknown())
        ? this
        : map(d -> d.locations().isEmpty() ? located(d, List.of(location)) : d);
  }

  /** Adds a remedy where there is none yet. */
  public Refusal hint(String hint) {
    return map(
        d -> d.hint() == null ? new Diagnostic(d.code(), d.message(), d.locations(), hint) : d);
  }

  /** Names the file or op that the messages are about, unless they already begin with it. */
  public Refusal about(Object subject) {
    return map(
        namesFile || subject instanceof Path,
        d ->
            d.message().startsWith(subject.toString())
                ? d
                : new Diagnostic(d.code(), subject + ": " + d.message(), d.locations(), d.hint()));
  }

  /** Names the file, unless a message already names one, such as a part of that model. */
  public Refusal inFile(Path file) {
    return namesFile ? this : about(file);
  }

  private Refusal map(UnaryOperator<Diagnostic> change) {
    return map(namesFile, change);
  }

  private Refusal map(boolean withFile, UnaryOperator<Diagnostic> change) {
    Refusal changed = new Refusal(diagnostics.stream().map(change).toList(), withFile);
    changed.setStackTrace(getStackTrace());
    return changed;
  }

  private static Diagnostic located(Diagnostic d, Collection<Location> locations) {
    return new Diagnostic(d.code(), d.message(), List.copyOf(locations), d.hint());
  }

  @Override
  public String getMessage() {
    return diagnostics.stream().map(Diagnostic::toString).collect(joining("\n"));
  }
}
