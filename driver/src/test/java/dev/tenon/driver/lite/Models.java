package dev.tenon.driver.lite;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.compiler.Passes;
import dev.tenon.core.build.Assertions;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.driver.LiteRt;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tflite.read.LiteReader;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteParser;
import dev.tenon.formats.tflite.write.Carryover;
import dev.tenon.formats.tflite.write.LiteWriter;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/** Runs and rewrites small .tflite models, always through their bytes. */
final class Models {
  private Models() {}

  static LiteModel reparse(LiteModel model) {
    return LiteParser.parse(MemorySegment.ofArray(LiteRt.bytes(model)));
  }

  static Program read(LiteModel model) {
    return LiteReader.read(reparse(model), ReadOptions.WHOLE);
  }

  static LiteModel rewrite(LiteModel model) {
    return Carryover.apply(
        model,
        LiteWriter.write(
            Passes.optimize(
                Assertions.removed(LiteReader.readToRewrite(reparse(model), ReadOptions.WHOLE))),
            WriteOptions.DEFAULT));
  }

  /** The outputs of all the calls of the first signature, in one session. */
  static List<Tensor> onLiteRt(
      LiteModel model, LiteRt.Resolver resolver, List<List<Tensor>> calls) {
    String signature = LiteReader.entries(model).getFirst().name();
    try (LiteRt runtime = new LiteRt(LiteRt.bytes(model), resolver)) {
      return calls.stream().flatMap(inputs -> runtime.call(signature, inputs).stream()).toList();
    }
  }

  static List<Tensor> onTenon(Program program, List<List<Tensor>> calls) {
    Evaluator evaluator = new Evaluator(new State(program.globals()));
    return calls.stream()
        .flatMap(inputs -> evaluator.run(program.signatures().getFirst().body(), inputs).stream())
        .toList();
  }

  /** Integers may differ by so many steps. */
  static void assertClose(String what, List<Tensor> actual, List<Tensor> expected, int steps) {
    assertThat(actual).as(what).hasSameSizeAs(expected);
    for (int i = 0; i < actual.size(); i++) {
      boolean loose = steps > 0 && expected.get(i).dtype().isInteger();
      UnaryOperator<Tensor> view =
          x -> loose ? Tensor.ofDoubles(x.type().with(DType.F64), x::getDouble) : x;
      Tolerance tolerance = loose ? new Tolerance(0, steps) : new Tolerance(1e-4, 2e-5);
      assertThat(tolerance.mismatch(view.apply(actual.get(i)), view.apply(expected.get(i))))
          .as("%s, output %d", what, i)
          .isEmpty();
    }
  }

  /** Over several seeded calls, as Tenon runs the model and as it writes it back. */
  static void assertAgreesWithLiteRt(LiteModel model) {
    Program program = read(model);
    Samples samples = new Samples(0, 1);
    List<List<Tensor>> calls =
        Stream.generate(
                () ->
                    program.bodies().getFirst().parameterTypes().stream()
                        .map(samples::next)
                        .toList())
            .limit(6)
            .toList();
    List<Tensor> expected = onLiteRt(model, LiteRt.Resolver.BUILTIN, calls);
    assertClose("on Tenon", onTenon(program, calls), expected, 0);
    assertClose(
        "written back", onLiteRt(rewrite(model), LiteRt.Resolver.BUILTIN, calls), expected, 0);
  }
}
