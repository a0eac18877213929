package dev.tenon.driver.convert;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.core.ir.Program;
import dev.tenon.core.text.IrPrinter;
import dev.tenon.formats.io.Disk;
import java.io.BufferedWriter;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** Saves the IR after each step, in files that sort in order and that every command can read. */
final class IrDump {
  private final @Nullable Path folder;
  private int saved;

  /** With no folder, nothing is saved. */
  IrDump(@Nullable Path folder) {
    this.folder = folder;
  }

  void save(String step, Program program) {
    if (folder == null) return;
    Disk.makeFolder(folder);
    Disk.replace(
        folder.resolve(saved++ + "-" + step + ".ir"),
        out -> {
          Writer text = new BufferedWriter(new OutputStreamWriter(out, UTF_8));
          IrPrinter.print(program, text);
          text.flush();
        });
  }
}
