package dev.tenon.core.build;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.Assertion;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Finds and removes a program's assertions, since a written model has no way to report one. */
public final class Assertions extends Copier {
  private final Class<? extends Assertion> kind;

  private Assertions(Class<? extends Assertion> kind) {
    this.kind = kind;
  }

  /** The operations that are assertions, those in regions included. */
  public static List<Operation> in(Block body) {
    List<Operation> found = new ArrayList<>();
    body.walk(
        operation -> {
          if (operation.op() instanceof Assertion) found.add(operation);
        });
    return found;
  }

  /** The program without its assertions, and without what only they need. */
  public static Program removed(Program program) {
    return removed(program, Assertion.class);
  }

  /** The same for the assertions of one kind. */
  public static Program removed(Program program, Class<? extends Assertion> kind) {
    return program.mapBodies(body -> removed(body, kind));
  }

  public static Block removed(Block body) {
    return removed(body, Assertion.class);
  }

  private static Block removed(Block body, Class<? extends Assertion> kind) {
    return in(body).stream().noneMatch(each -> kind.isInstance(each.op()))
        ? body
        : Pruning.apply(new Assertions(kind).copy(body, body.parameterTypes()));
  }

  /** The first assertion outside of any region that inputs of these types are sure to break. */
  public static Optional<Assertion> brokenBy(Block body, List<TensorType> types) {
    Builder b = new Builder();
    Copier copier = new Copier();
    copier.bind(body.parameters(), b.parameters(types));
    for (Operation operation : body.operations()) {
      if (OpSchema.map(operation.op(), copier::copyOf, region -> region) instanceof Assertion check
          && check.condition().isConstant()
          && !check.isProven()) return Optional.of(check);
      try {
        copier.copy(operation, b);
      } catch (Refusal invalid) {
        break; // An op rejects these types before any assertion does.
      }
    }
    return Optional.empty();
  }

  @Override
  protected List<Value> emit(Op op, Builder b) {
    return kind.isInstance(op) ? List.of() : b.emitAll(op);
  }
}
