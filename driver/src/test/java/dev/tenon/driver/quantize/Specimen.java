package dev.tenon.driver.quantize;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.compiler.Passes;
import dev.tenon.compiler.quantize.Precision;
import dev.tenon.compiler.quantize.Quantizer;
import dev.tenon.compiler.quantize.Recipe;
import dev.tenon.compiler.quantize.Recovery;
import dev.tenon.compiler.quantize.Target;
import dev.tenon.compiler.quantize.calibrate.Host;
import dev.tenon.compiler.quantize.calibrate.Sample;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.text.IrParser;
import dev.tenon.driver.LiteRt;
import dev.tenon.driver.run.Kernels;
import dev.tenon.driver.run.Runners;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tflite.read.LiteReader;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteParser;
import dev.tenon.formats.tflite.write.LiteTarget;
import dev.tenon.formats.tflite.write.LiteWriter;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.DoubleUnaryOperator;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** A float model with its samples, to be quantized for LiteRT and compared with itself. */
record Specimen(Program model, List<List<Tensor>> calls) {
  static final Target LITERT =
      new Target(Target.LITERT, LiteTarget.STOCK::legalize, LiteTarget.STOCK::runs);

  private static final Pattern WEIGHTS = Pattern.compile("#(\\w+)\\[([\\d,]*)]");

  /**
   * A model in the text form, with seeded calls. {@code #f32[4,3]} stands for seeded weights, and
   * SAME and STRIDED for windows.
   */
  static Specimen of(String text) {
    Random random = new Random(1);
    String window =
        "window={strides=[%1$d, %1$d], dilations=[1, 1], before=[0, 0], after=[0, 0], same=true}";
    String filled =
        WEIGHTS
            .matcher(
                text.replace("SAME", window.formatted(1)).replace("STRIDED", window.formatted(2)))
            .replaceAll(
                match -> {
                  long[] sizes =
                      Stream.of(match.group(2).split(",")).mapToLong(Long::parseLong).toArray();
                  long count = Shape.of(sizes).count();
                  double spread =
                      sizes.length == 1 ? 0.3 : Math.sqrt((double) sizes[0] / (double) count);
                  return match.group().substring(1)
                      + Stream.generate(() -> (float) random.nextGaussian(0, spread))
                          .limit(count)
                          .toList();
                });
    Program model =
        filled.startsWith("(")
            ? Program.of(IrParser.parseBlock(filled))
            : IrParser.parse("tenon.ir 1\n" + filled, "specimen");
    Samples samples = new Samples(2, 3);
    List<TensorType> types = model.signatures().getFirst().body().parameterTypes();
    return new Specimen(
        model,
        Stream.generate(() -> types.stream().map(samples::next).toList()).limit(24).toList());
  }

  /** The same calls, with each input changed. */
  Specimen map(DoubleUnaryOperator change) {
    UnaryOperator<Tensor> changed =
        x -> Tensor.ofDoubles(x.type(), i -> change.applyAsDouble(x.getDouble(i)));
    return new Specimen(
        model, calls.stream().map(call -> call.stream().map(changed).toList()).toList());
  }

  /** The tensors of a program's file, in all its subgraphs. */
  static List<TensorType> tensors(Program program) {
    return LiteWriter.write(program, WriteOptions.DEFAULT).subgraphs().stream()
        .flatMap(graph -> graph.tensors().stream())
        .map(LiteModel.Slot::type)
        .toList();
  }

  /** The program as its .tflite reads back. */
  static Program readBack(Program program) {
    return LiteReader.read(
        LiteParser.parse(MemorySegment.ofArray(LiteRt.bytes(program))), ReadOptions.WHOLE);
  }

  /** With no statistics. */
  Quantizer quantizer() {
    return quantizer(LITERT);
  }

  private Quantizer quantizer(Target target) {
    return new Quantizer(Passes.optimize(Recovery.apply(model).orElse(model)), target);
  }

  Quantizer.Result quantize(Precision precision) {
    return quantize(Recipe.uniform(precision));
  }

  Quantizer.Result quantize(Recipe recipe) {
    return quantize(recipe, LITERT);
  }

  Quantizer.Result quantize(Recipe recipe, Target target) {
    return quantize(recipe, quantizer(target));
  }

  Quantizer.Result quantize(Recipe recipe, Quantizer quantizer) {
    List<Sample> samples =
        calls.stream().map(inputs -> new Sample(Map.of(signature(), inputs))).toList();
    return quantizer
        .with(quantizer.calibrate(recipe.precisions(), samples::forEach, Host.REFERENCE))
        .apply(recipe);
  }

  private String signature() {
    return model.signatures().getFirst().name();
  }

  /** The relative RMS error of the worst output, over all the calls in one session. */
  double errorOnLiteRt(Program quantized) {
    try (LiteRt runtime = new LiteRt(LiteRt.bytes(quantized), LiteRt.Resolver.STOCK)) {
      return error(inputs -> runtime.call(signature(), inputs));
    }
  }

  double errorOnEngine(Program other) {
    try (Runners runners = new Runners(Kernels.AUTO);
        Runners.Runner runner = runners.open(new State(other.globals()), 1)) {
      return error(inputs -> runner.run(other.signatures().getFirst().body(), inputs));
    }
  }

  double error(Program other) {
    return error(session(other));
  }

  private double error(UnaryOperator<List<Tensor>> session) {
    List<List<Tensor>> expected = calls.stream().map(session(model)).toList();
    List<List<Tensor>> actual = calls.stream().map(session).toList();
    double worst = 0;
    for (int output = 0; output < expected.getFirst().size(); output++) {
      double signal = Double.MIN_NORMAL;
      double error = 0;
      for (int call = 0; call < calls.size(); call++) {
        Tensor want = expected.get(call).get(output);
        Tensor got = actual.get(call).get(output);
        assertThat(got.shape()).isEqualTo(want.shape());
        for (long i = 0; i < want.count(); i++) {
          if (!Double.isFinite(want.getDouble(i))) continue;
          signal += Math.pow(want.getDouble(i), 2);
          error += Math.pow(got.getDouble(i) - want.getDouble(i), 2);
        }
      }
      worst = Math.max(worst, Math.sqrt(error / signal));
    }
    return worst;
  }

  private static UnaryOperator<List<Tensor>> session(Program program) {
    Evaluator evaluator = new Evaluator(new State(program.globals()));
    return inputs -> evaluator.run(program.signatures().getFirst().body(), inputs);
  }
}
