package dev.tenon.driver.convert;

import dev.tenon.compiler.Passes;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Program;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.Extensions;
import dev.tenon.formats.io.Format;
import dev.tenon.formats.io.ReadOptions;
import java.util.List;
import java.util.function.Consumer;

/** Reads a model for conversion, so that one refusal lists all that stands in its way. */
final class Obstacles {
  private Obstacles() {}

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
