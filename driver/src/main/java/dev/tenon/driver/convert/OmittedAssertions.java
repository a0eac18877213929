package dev.tenon.driver.convert;

import dev.tenon.core.build.Assertions;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Diagnostic;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.nn.Checks.Assertion;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Names the assertions of a model, which the file that is written from it lacks. */
final class OmittedAssertions {
  private OmittedAssertions() {}

  /** One warning for each message, with the places that assert it. */
  static List<Diagnostic> warnings(Program program) {
    Map<String, Set<Location>> places = new LinkedHashMap<>();
    for (Block body : program.bodies()) {
      for (Operation operation : Assertions.in(body)) {
        Assertion assertion = (Assertion) operation.op();
        if (assertion.isProven()) continue;
        String text = assertion.text().strip().replaceAll("\\s+", " ");
        places.computeIfAbsent(text, _ -> new LinkedHashSet<>()).add(operation.location());
      }
    }
    return places.entrySet().stream()
        .map(
            each ->
                new Diagnostic(
                    Code.NOT_CONVERTIBLE,
                    "the file leaves out the assertion \"" + each.getKey() + "\"",
                    each.getValue().stream().filter(at -> !at.equals(Location.unknown())).toList(),
                    "the format cannot hold it; test this in the app, before it calls the model"))
        .toList();
  }
}
