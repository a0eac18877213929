package dev.tenon.driver.inspect;

import dev.tenon.core.build.Assertions;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.Frame;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.Assert;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.model.ModelSource;
import dev.tenon.driver.run.Inputs;
import dev.tenon.formats.ModelFile;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/**
 * How two models differ on the same inputs, both evaluated exactly as they were read. Quantized
 * tensors are compared as the numbers that they stand for.
 *
 * @param layers in the first model's order, those that the second has with the same name and shape
 */
public record Difference(List<Gap> outputs, List<Gap> layers) {
  /** Rounding in f32 stays below this relative error in all but unstable models. */
  public static final double NOISE = 1e-4;

  /**
   * How far one tensor is from its counterpart.
   *
   * @param largest the largest absolute difference; infinite if the shapes or a NaN disagree
   * @param relative the root mean square of the difference, over that of the first model's values
   */
  public record Gap(String name, double largest, double relative) {}

  /** The first layer that differs by more than noise, provided that an output does. */
  public Optional<Gap> parting() {
    Predicate<Gap> differs = gap -> gap.relative > NOISE;
    return outputs.stream().anyMatch(differs)
        ? layers.stream().filter(differs).findFirst()
        : Optional.empty();
  }

  /**
   * The data has the first model's input names. With none, the inputs are seeded. Only the first
   * model is made channels-last, since the second is as a rule its conversion.
   */
  public static Difference of(ModelSource first, Path second, Map<String, Tensor> data) {
    // Seeded inputs know nothing of what a model asserts about its data.
    UnaryOperator<Program> lenient =
        program -> data.isEmpty() ? Assertions.removed(program, Assert.class) : program;
    Program programA = lenient.apply(first.read());
    Program programB = lenient.apply(ModelFile.find(second).read(first.options().inStoredLayout()));
    Signature a = programA.signatures().getFirst();
    Signature b = programB.signatures().getFirst();
    List<Integer> inputs = pair(b.inputs(), a.inputs(), "inputs");
    List<Integer> outputs = pair(a.outputs(), b.outputs(), "outputs");

    Map<String, Tensor> given = new HashMap<>(data.isEmpty() ? samples(a, b, inputs) : data);
    Map<String, Tensor> original = new HashMap<>(given);
    for (int i = 0; i < a.inputs().size(); i++) {
      TensorType type = a.body().parameterTypes().get(i);
      given.computeIfPresent(a.inputs().get(i), (_, tensor) -> convert(tensor, type));
    }
    List<Tensor> inputsA = about(first.path, () -> Inputs.bind(a, given));
    Map<String, Tensor> forB = new HashMap<>();
    for (int i = 0; i < inputs.size(); i++) {
      Tensor raw = Objects.requireNonNull(original.get(a.inputs().get(inputs.get(i))));
      forB.put(
          b.inputs().get(i),
          convert(
              raw.dtype().isFloat() ? raw : inputsA.get(inputs.get(i)),
              b.body().parameterTypes().get(i)));
    }

    Map<String, Tensor> layersA = new LinkedHashMap<>();
    List<Tensor> resultsA =
        about(
            first.path,
            () ->
                trace(
                    programA,
                    inputsA,
                    (name, tensor) -> {
                      layersA.remove(name);
                      layersA.put(name, tensor);
                    }));
    // A layer may have become several operators, of which the nearest is the counterpart.
    Map<String, Gap> gaps = new HashMap<>();
    BiConsumer<String, Tensor> compare =
        (name, tensor) -> {
          Tensor twin = layersA.get(name);
          if (twin != null && twin.shape().equals(tensor.shape()))
            gaps.merge(name, gap(name, twin, tensor), (x, y) -> x.relative <= y.relative ? x : y);
        };
    List<Tensor> resultsB = about(second, () -> trace(programB, Inputs.bind(b, forB), compare));
    return new Difference(
        IntStream.range(0, outputs.size())
            .mapToObj(i -> gap(a.outputs().get(i), resultsA.get(i), resultsB.get(outputs.get(i))))
            .toList(),
        layersA.keySet().stream().map(gaps::get).filter(Objects::nonNull).toList());
  }

  private static <T> T about(Path model, Supplier<T> step) {
    try {
      return step.get();
    } catch (Refusal refusal) {
      throw refusal.about(model);
    }
  }

  /** Where each name is among the others: by name if all are there, else by position. */
  private static List<Integer> pair(List<String> names, List<String> others, String what) {
    if (others.containsAll(names)) return names.stream().map(others::indexOf).toList();
    if (names.size() == others.size()) return Axes.range(0, names.size());
    throw Code.UNKNOWN_NAME
        .refuse("the models' %s do not correspond: %s and %s", what, names, others)
        .hint("choose the same tensors of both with --" + what);
  }

  /** Of the two models' types the one that says more, so that both can hold the same numbers. */
  private static Map<String, Tensor> samples(Signature a, Signature b, List<Integer> inputs) {
    Samples random = new Samples(0, 1);
    Map<String, Tensor> samples = new HashMap<>();
    for (int i = 0; i < a.inputs().size(); i++) {
      TensorType own = a.body().parameterTypes().get(i);
      TensorType other =
          inputs.contains(i) ? b.body().parameterTypes().get(inputs.indexOf(i)) : own;
      Shape shape =
          own.shape().mayEqual(other.shape()) ? own.shape().refine(other.shape()) : own.shape();
      samples.put(
          a.inputs().get(i),
          random.next((own.dtype().isFloat() && other.isQuantized() ? other : own).with(shape)));
    }
    return samples;
  }

  /** Plain integers of the right type are taken as they are stored. */
  private static Tensor convert(Tensor tensor, TensorType to) {
    Quantization q = to.quantization();
    if (tensor.type().expressed() != DType.F32 || to.expressed() != DType.F32) return tensor;
    return q == null
        ? tensor.dequantized()
        : Evaluator.fold(new Quantize(Value.of(tensor.dequantized()), to.dtype(), q)).getFirst();
  }

  private static List<Tensor> trace(
      Program program, List<Tensor> inputs, BiConsumer<String, Tensor> observer) {
    Block body = program.signatures().getFirst().body();
    Map<Value, Tensor> values = new HashMap<>();
    for (int i = 0; i < inputs.size(); i++) values.put(body.parameters().get(i), inputs.get(i));
    Function<Value, Tensor> tensorOf =
        value -> value.isConstant() ? value.tensor() : Objects.requireNonNull(values.get(value));
    State state = new State(program.globals());
    Frame frame = new Frame(state, new Evaluator(state), tensorOf);
    for (Operation operation : body.operations()) {
      List<Tensor> results = Evaluator.evaluate(operation, frame);
      for (int i = 0; i < results.size(); i++)
        values.put(operation.results().get(i), results.get(i));
      // Converters join the names of fused nodes with semicolons, and Tenon numbers repeated ones.
      String name = operation.location().tensorName().replaceFirst("(;.*|#\\d+)$", "");
      if (!results.isEmpty()
          && !name.isEmpty()
          && !operation.inputs().stream().allMatch(Value::isConstant))
        observer.accept(name, results.getFirst());
    }
    return body.results().stream().map(tensorOf).toList();
  }

  private static Gap gap(String name, Tensor first, Tensor second) {
    Tensor a = first.dequantized();
    Tensor b = second.dequantized();
    boolean text = a.dtype() == DType.STRING;
    if (!a.shape().equals(b.shape()) || text != (b.dtype() == DType.STRING))
      return new Gap(name, Double.POSITIVE_INFINITY, Double.POSITIVE_INFINITY);
    double largest = 0;
    double error = 0;
    double signal = 0;
    for (long i = 0; i < a.count(); i++) {
      double gap =
          text
              ? (a.getString(i).equals(b.getString(i)) ? 0 : 1)
              : Math.hypot(
                  distance(a.getDouble(i), b.getDouble(i)),
                  distance(a.getImaginary(i), b.getImaginary(i)));
      double size = text ? 1 : Math.hypot(a.getDouble(i), a.getImaginary(i));
      largest = Math.max(largest, gap);
      error += gap * gap;
      signal += Double.isFinite(size) ? size * size : 0;
    }
    return new Gap(name, largest, error == 0 ? 0 : Math.sqrt(error / signal));
  }

  private static double distance(double a, double b) {
    return Double.compare(a, b) == 0
        ? 0
        : Double.isNaN(a - b) ? Double.POSITIVE_INFINITY : Math.abs(a - b);
  }
}
