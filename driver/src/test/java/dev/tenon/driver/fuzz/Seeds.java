package dev.tenon.driver.fuzz;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.compiler.Passes;
import dev.tenon.core.build.Assertions;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.text.IrPrinter;
import dev.tenon.driver.LiteRt;
import dev.tenon.driver.OperatorCase;
import dev.tenon.driver.hlo.JaxCases;
import dev.tenon.driver.lite.LiteSamples;
import dev.tenon.driver.onnx.OnnxOpsTest;
import dev.tenon.driver.onnx.OnnxText;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * Sound files to start from, which are the cases of the other tests. Each is made when it is asked
 * for, and one that comes from a conversion may be refused.
 */
final class Seeds {
  private static final int MOST_BYTES = 12_000;

  private Seeds() {}

  static List<Supplier<byte[]>> tflite() {
    return join(
        List.of(
            LiteSamples.files(),
            each(
                mlirText(),
                file ->
                    LiteRt.bytes(
                        Assertions.removed(Passes.optimize(FuzzTarget.stablehlo(file)))))));
  }

  static List<Supplier<byte[]>> mlirText() {
    return jax(".mlir");
  }

  static List<Supplier<byte[]>> mlirBytecode() {
    return jax(".mlirbc");
  }

  static List<Supplier<byte[]>> irText() {
    List<Supplier<byte[]>> operators =
        OperatorCase.lines().stream()
            .<Supplier<byte[]>>map(
                line ->
                    () ->
                        text(
                            OperatorCase.of(
                                    line, DType.F32, DType.I32, DType.BOOL, DType.C64, DType.STRING)
                                .stream()
                                .findFirst()
                                .orElseThrow(() -> Code.USAGE.refuse("no type suits"))
                                .program()))
            .toList();
    return join(
        List.of(
            operators,
            each(LiteSamples.files(), file -> text(FuzzTarget.tflite(file))),
            each(mlirText(), file -> text(FuzzTarget.stablehlo(file)))));
  }

  static List<Supplier<byte[]>> onnx() {
    return OnnxOpsTest.cases().stream()
        .<Supplier<byte[]>>map(text -> () -> new OnnxText(text).bytes())
        .toList();
  }

  static List<Supplier<byte[]>> models() {
    return join(
        List.of(onnx(), tflite(), mlirText(), mlirBytecode(), each(irText(), Seeds::untyped)));
  }

  static List<Supplier<byte[]>> npy() {
    return Stream.of("<f4", ">i4", "|S4", "<U1", ">U1", ">c8", "|b1", "<f2")
        .flatMap(
            type ->
                Stream.of("False", "True").<Supplier<byte[]>>map(order -> () -> npy(type, order)))
        .toList();
  }

  private static byte[] npy(String type, String order) {
    String header =
        "{'descr': '%s', 'fortran_order': %s, 'shape': (2, 3), }\n".formatted(type, order);
    int width = type.contains("U") ? 4 : type.charAt(2) - '0';
    return ("\u0093NUMPY\1\0" + (char) header.length() + "\0" + header + "\1".repeat(6 * width))
        .getBytes(ISO_8859_1);
  }

  private static List<Supplier<byte[]>> jax(String suffix) {
    return JaxCases.FILES.entrySet().stream()
        .filter(file -> file.getKey().endsWith(suffix) && file.getValue().length <= MOST_BYTES)
        .<Supplier<byte[]>>map(file -> file::getValue)
        .toList();
  }

  private static byte[] text(Program program) {
    StringBuilder text = new StringBuilder();
    IrPrinter.print(program, text);
    return text.toString().getBytes(UTF_8);
  }

  private static List<Supplier<byte[]>> each(
      List<Supplier<byte[]>> seeds, UnaryOperator<byte[]> change) {
    return seeds.stream().<Supplier<byte[]>>map(seed -> () -> change.apply(seed.get())).toList();
  }

  private static List<Supplier<byte[]>> join(List<List<Supplier<byte[]>>> parts) {
    return parts.stream().flatMap(List::stream).toList();
  }

  /** Empty if it is refused. */
  static Optional<byte[]> make(Supplier<byte[]> seed) {
    try {
      return Optional.of(seed.get());
    } catch (Refusal refusal) {
      return Optional.empty();
    }
  }

  /** With no result types to contradict it, a changed attribute or shape gets as far as running. */
  private static byte[] untyped(byte[] ir) {
    return new String(ir, UTF_8).replaceAll("(?m)(?<!\") : .*| @ .*", "").getBytes(UTF_8);
  }
}
