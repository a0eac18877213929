package dev.tenon.core.build;

import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.Assertion;
import java.util.ArrayList;
import java.util.List;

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
    return program.mapBodies(
        body ->
            in(body).stream().noneMatch(each -> kind.isInstance(each.op()))
                ? body
                : Pruning.apply(new Assertions(kind).copy(body, body.parameterTypes())));
  }

  @Override
  protected List<Value> emit(Op op, Builder b) {
    return kind.isInstance(op) ? List.of() : b.emitAll(op);
  }
}
