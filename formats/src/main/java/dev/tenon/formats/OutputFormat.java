package dev.tenon.formats;

import dev.tenon.core.build.Assertions;
import dev.tenon.core.decompose.InputRounding;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Program;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.stablehlo.bytecode.BytecodeWriter;
import dev.tenon.formats.stablehlo.bytecode.Version;
import dev.tenon.formats.stablehlo.mlir.MlirOp;
import dev.tenon.formats.stablehlo.text.MlirPrinter;
import dev.tenon.formats.stablehlo.write.HloWriter;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteSerializer;
import dev.tenon.formats.tflite.write.Carryover;
import dev.tenon.formats.tflite.write.LiteTarget;
import dev.tenon.formats.tflite.write.LiteWriter;
import java.nio.file.Path;
import java.util.Locale;
import java.util.stream.Stream;

/** The formats that Tenon writes. */
public enum OutputFormat {
  TFLITE(".tflite"),
  STABLEHLO_TEXT(".mlir"),
  STABLEHLO_ARTIFACT(".mlirbc");

  private final String extension;

  OutputFormat(String extension) {
    this.extension = extension;
  }

  /** The format that a file's name asks for. */
  public static OutputFormat of(Path output) {
    String name =
        output
            .toString()
            .toLowerCase(Locale.ROOT)
            .replaceFirst("\\.mlir\\.bc$", STABLEHLO_ARTIFACT.extension);
    return Stream.of(values())
        .filter(format -> name.endsWith(format.extension))
        .findFirst()
        .orElseThrow(
            () ->
                Code.WRONG_FORMAT
                    .refuse("cannot tell which format to write to %s", output)
                    .hint("end the output's name with .tflite, .mlir or .mlirbc"));
  }

  /** As much of a program as the format holds, with the inputs and outputs that it has there. */
  public Program held(Program program) {
    return this == TFLITE ? program : HloWriter.entryPoint(program);
  }

  /** Lowers the program, or refuses it. The result streams the bytes. */
  public Disk.Content encode(Program program, WriteOptions options, ModelFile source) {
    String version = options.stablehloVersion();
    if (version != null && this != STABLEHLO_ARTIFACT) {
      throw Code.WRONG_FORMAT
          .refuse("--stablehlo-version applies only to a portable artifact")
          .hint("end the output's name with .mlirbc");
    }
    if (this != TFLITE && !LiteTarget.of(options).equals(LiteTarget.STOCK)) {
      throw Code.WRONG_FORMAT
          .refuse("--target and --min-runtime apply only to a .tflite")
          .hint("end the output's name with .tflite");
    }
    if (options.quantized() == WriteOptions.Quantized.INTEGER_MATH && this == TFLITE) {
      throw Code.WRONG_FORMAT
          .refuse("--integer-math applies only to StableHLO")
          .hint("end the output's name with .mlir or .mlirbc");
    }
    Program plain = Assertions.removed(program);
    return switch (this) {
      case TFLITE -> {
        LiteModel written = LiteWriter.write(plain, options);
        LiteModel lite =
            source.format() == ModelFile.Format.TFLITE
                ? Carryover.apply(source.lite(), written)
                : written;
        yield out -> LiteSerializer.write(lite, out);
      }
      case STABLEHLO_TEXT -> {
        MlirOp module = module(plain, options);
        yield out -> MlirPrinter.print(module, out);
      }
      case STABLEHLO_ARTIFACT ->
          BytecodeWriter.write(
              module(plain, options), version == null ? Version.DEFAULT : Version.parse(version));
    };
  }

  private static MlirOp module(Program program, WriteOptions options) {
    return HloWriter.write(program.mapBodies(InputRounding::spelled), options.quantized());
  }
}
