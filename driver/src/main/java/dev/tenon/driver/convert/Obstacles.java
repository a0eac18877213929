package dev.tenon.driver.convert;

import dev.tenon.compiler.Passes;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.Extensions;
import dev.tenon.formats.io.Format;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.tensorflow.StoredGraph;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** Reads a model for conversion, so that one refusal lists all that stands in its way. */
final class Obstacles {
  private Obstacles() {}

  /** If the model begins with ops on strings, throws the refusal with the place to cut them off. */
  static void suggestCut(ModelFile file, ReadOptions options, Program read, Refusal unwritable) {
    List<Operation> onStrings = new ArrayList<>();
    for (Block body : read.bodies())
      body.walk(
          each -> {
            if (each.op() instanceof Op.OnStrings) onStrings.add(each);
          });
    if (onStrings.isEmpty()) return;
    List<String> inputs;
    try {
      inputs = file.tensorFlow(options).map(StoredGraph::inputsAfterStrings).orElse(List.of());
    } catch (Refusal noOneSignature) {
      return;
    }
    if (inputs.isEmpty()) return;
    Refusal.throwIfAny(
        List.of(
            unwritable,
            Code.NOT_CONVERTIBLE
                .refuse("the model begins with a part on strings, which Tenon can only run")
                .hint(
                    "do that part in your program, and cut it off with "
                        + Setting.INPUTS.to(String.join(",", inputs)))
                .about(file.path())));
  }

  /** Ops that cannot be read would hide those that can be read but not written. */
  static Program read(ModelFile file, ReadOptions options, Format format, Consumer<Program> write) {
    try {
      return file.read(options, format);
    } catch (Refusal unreadable) {
      if (unreadable.diagnostics().stream()
          .anyMatch(problem -> problem.code() != Code.UNSUPPORTED_OP)) throw unreadable;
      Program withStandIns;
      try {
        withStandIns =
            file.read(
                options.with(
                    new Extensions(
                        options.extensions().composites(),
                        options.extensions().flex(),
                        true,
                        options.extensions().opDefs())),
                format);
      } catch (Refusal still) {
        throw unreadable;
      }
      try {
        write.accept(Passes.optimize(withStandIns));
      } catch (Refusal unwritable) {
        Refusal.throwIfAny(List.of(unreadable, unwritable.about(file.path())));
      }
      throw unreadable;
    }
  }
}
