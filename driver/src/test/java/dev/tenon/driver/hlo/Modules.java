package dev.tenon.driver.hlo;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.core.build.Assertions;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.stablehlo.bytecode.BytecodeWriter;
import dev.tenon.formats.stablehlo.bytecode.Version;
import dev.tenon.formats.stablehlo.mlir.MlirOp;
import dev.tenon.formats.stablehlo.read.HloModule;
import dev.tenon.formats.stablehlo.text.MlirPrinter;
import dev.tenon.formats.stablehlo.write.HloWriter;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/** Short ways to read, write and evaluate StableHLO in memory. */
final class Modules {
  private Modules() {}

  static Program read(String text) {
    return read(text.getBytes(UTF_8));
  }

  static Program read(byte[] module) {
    return HloModule.parse(MemorySegment.ofArray(module), "model.mlir").read(ReadOptions.WHOLE);
  }

  static byte[] text(Program program) throws IOException {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    MlirPrinter.print(module(program), out);
    return out.toByteArray();
  }

  static byte[] artifact(Program program, Version version) throws IOException {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    BytecodeWriter.write(module(program), version).writeTo(out);
    return out.toByteArray();
  }

  private static MlirOp module(Program program) {
    return HloWriter.write(Assertions.removed(program), WriteOptions.Quantized.AS_FOUND);
  }

  static List<Tensor> evaluate(Program program, List<Tensor> inputs) {
    return new Evaluator(new State(List.of())).run(program.bodies().getFirst(), inputs);
  }

  static List<String> ops(Program program) {
    List<String> found = new ArrayList<>();
    Assertions.removed(program)
        .bodies()
        .getFirst()
        .walk(operation -> found.add(operation.op().mnemonic()));
    return found;
  }
}
