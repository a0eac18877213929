package dev.tenon.compiler.quantize.calibrate;

import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.Frame;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/** One example of a model's input: the arguments for each signature that it is to call, by name. */
public record Sample(Map<String, List<Tensor>> arguments) {
  /** Samples that can be gone through any number of times, without being held in memory. */
  public interface Source {
    void forEach(Consumer<Sample> action);
  }

  /** Makes the calls. Floats are rounded for an input that is quantized. */
  public Map<Signature, List<Tensor>> run(Program program, Frame.Runner runner) {
    Map<Signature, List<Tensor>> results = new LinkedHashMap<>();
    for (Signature signature : program.signatures()) {
      List<Tensor> given = arguments.get(signature.name());
      if (given == null) continue;
      List<TensorType> declared = signature.body().parameterTypes();
      results.put(
          signature,
          runner.run(
              signature.body(),
              IntStream.range(0, given.size())
                  .mapToObj(i -> fit(given.get(i), declared.get(i)))
                  .toList()));
    }
    return results;
  }

  private static Tensor fit(Tensor given, TensorType declared) {
    Quantization grid = declared.quantization();
    return grid == null || !given.dtype().isFloat()
        ? given
        : Evaluator.fold(new Quantize(Value.of(given), declared.dtype(), grid)).getFirst();
  }
}
