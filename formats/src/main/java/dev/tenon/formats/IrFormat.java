package dev.tenon.formats;

import dev.tenon.core.ir.Program;
import dev.tenon.core.text.IrParser;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.FileHead;
import dev.tenon.formats.io.Format;
import dev.tenon.formats.io.Format.Evidence;
import dev.tenon.formats.io.ReadOptions;
import java.nio.file.Path;
import java.util.regex.Pattern;

/** The text form of Tenon's own IR, as {@code opt} prints it. */
enum IrFormat implements Format {
  INSTANCE;

  @Override
  public String id() {
    return "tenon_ir";
  }

  @Override
  public String title() {
    return "Tenon IR";
  }

  @Override
  public Evidence recognize(FileHead file) {
    String header = "\\W*" + Pattern.quote(IrParser.MAGIC) + " .*";
    return file.start().lines().anyMatch(line -> line.matches(header))
        ? Evidence.STRONG
        : Evidence.NONE;
  }

  @Override
  public Program read(Path file, ReadOptions options) {
    return options.narrow(IrParser.parse(Disk.text(file), file.toString()));
  }
}
