package dev.tenon.formats.stablehlo;

import dev.tenon.core.build.Assertions;
import dev.tenon.core.decompose.SpelledBlocks;
import dev.tenon.core.ir.Program;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.FileHead;
import dev.tenon.formats.io.Format;
import dev.tenon.formats.io.Format.Evidence;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.stablehlo.bytecode.BytecodeReader;
import dev.tenon.formats.stablehlo.bytecode.BytecodeWriter;
import dev.tenon.formats.stablehlo.bytecode.Version;
import dev.tenon.formats.stablehlo.mlir.MlirOp;
import dev.tenon.formats.stablehlo.read.HloModule;
import dev.tenon.formats.stablehlo.text.MlirPrinter;
import dev.tenon.formats.stablehlo.write.HloWriter;
import java.lang.foreign.MemorySegment;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** StableHLO, which Tenon reads and writes as text and as a portable artifact in MLIR bytecode. */
public enum HloFormat implements Format {
  TEXT,
  ARTIFACT;

  /** Comments, and then a first word. Text often has another format's name. */
  private static final String TEXT_START =
      "(?s)(\\s|//[^\\n]*+)*+(module[ {]|func\\.func |\"builtin\\.module\"|#loc\\d* = ).*";

  @Override
  public String id() {
    return "stablehlo";
  }

  @Override
  public String title() {
    return "StableHLO";
  }

  @Override
  public Evidence recognize(FileHead file) {
    boolean found =
        this == ARTIFACT
            ? BytecodeReader.isBytecode(
                MemorySegment.ofArray(file.start().getBytes(StandardCharsets.ISO_8859_1)))
            : file.name().endsWith(".mlir") || file.start().matches(TEXT_START);
    return found ? Evidence.STRONG : Evidence.NONE;
  }

  private static HloModule stored(Path file) {
    return HloModule.parse(Disk.map(file), file.toString());
  }

  @Override
  public Program read(Path file, ReadOptions options) {
    return stored(file).read(options);
  }

  @Override
  public Optional<Map<String, Integer>> storedOperators(Path file) {
    return Optional.of(stored(file).operators());
  }

  @Override
  public List<String> outputExtensions() {
    return this == TEXT ? List.of(".mlir") : List.of(".mlirbc", ".mlir.bc");
  }

  @Override
  public Program held(Program program) {
    return HloWriter.entryPoint(program);
  }

  @Override
  public Disk.Content write(Program program, WriteOptions options, @Nullable Path original) {
    if (this == TEXT) options.refuseStablehloVersion();
    options.refuseLiteTarget();
    MlirOp module =
        HloWriter.write(
            Assertions.removed(program).mapBodies(SpelledBlocks::apply), options.quantized());
    if (this == TEXT) return out -> MlirPrinter.print(module, out);
    String version = options.stablehloVersion();
    return BytecodeWriter.write(module, version == null ? Version.DEFAULT : Version.parse(version));
  }
}
