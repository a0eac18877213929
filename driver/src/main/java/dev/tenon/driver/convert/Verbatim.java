package dev.tenon.driver.convert;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Diagnostic;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.driver.verify.Verdict;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.Extensions;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tflite.LiteFormat;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/**
 * A .tflite with operators that Tenon cannot represent still survives a plain conversion: as a
 * copy.
 */
final class Verbatim {
  private Verbatim() {}

  /** Throws the refusal again if the file is damaged, or if the options ask for any change. */
  static Conversion.Report copy(
      ModelFile file, Path output, ConvertOptions options, Refusal unreadable) {
    if (!file.isLite()
        || !(ModelFile.outputFormat(output) instanceof LiteFormat)
        || !changesNothing(options)
        || unreadable.diagnostics().stream().anyMatch(each -> each.code() != Code.UNSUPPORTED_OP))
      throw unreadable;
    // A file that does not even parse has not been checked to its end.
    file.lite();
    Disk.replace(output, out -> Disk.copy(Disk.map(file.path()), out));
    Diagnostic first = unreadable.diagnostics().getFirst();
    return new Conversion.Report(
        new Verdict.Unchecked("the file is an exact copy"),
        List.of(
            new Diagnostic(
                first.code(),
                first.message(),
                first.locations(),
                "the file was copied without being optimized")),
        List.of(),
        Optional.empty());
  }

  private static boolean changesNothing(ConvertOptions options) {
    return options.read().with(Extensions.NONE).equals(ReadOptions.WHOLE)
        && options.write().equals(WriteOptions.DEFAULT)
        && options.ioType() == null
        && options.quantize() == null;
  }
}
