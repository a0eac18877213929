package dev.tenon.driver.inspect;

import dev.tenon.compiler.Passes;
import dev.tenon.compiler.Pipeline;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Program;
import dev.tenon.core.rewrite.Trace;
import dev.tenon.core.text.IrPrinter;
import dev.tenon.core.verify.Verifier;
import dev.tenon.driver.model.ModelSource;
import java.util.Collection;
import java.util.List;

/** Text that shows a model at some point of its way through the compiler. */
public final class Listings {
  private Listings() {}

  /** The passes that {@link #printIr} takes. */
  public static Collection<String> passNames() {
    return Passes.names();
  }

  /** Applies the named passes in order, and prints the IR that results. */
  public static void printIr(ModelSource model, List<String> passes, Appendable out) {
    Pipeline pipeline = new Pipeline(passes.stream().map(Passes::named).toList());
    Program program = model.read();
    IrPrinter.print(pipeline.apply(program, Trace.NONE, (_, each) -> Verifier.verify(each)), out);
  }

  /** The deadness analysis of a TensorFlow graph, as text. */
  public static String deadness(ModelSource model) {
    return model
        .file()
        .tensorFlow(model.options())
        .orElseThrow(
            () ->
                Code.WRONG_FORMAT.refuse(
                    "%s is not a TensorFlow graph, and only those have dead tensors", model.path))
        .deadness();
  }
}
