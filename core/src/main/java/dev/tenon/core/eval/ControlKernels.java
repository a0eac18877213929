package dev.tenon.core.eval;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow.Case;
import dev.tenon.core.nn.ControlFlow.If;
import dev.tenon.core.nn.ControlFlow.While;
import dev.tenon.core.nn.Detections.KnownCustom;
import dev.tenon.core.nn.Foreign.Custom;
import dev.tenon.core.nn.Foreign.NamedCall;
import dev.tenon.core.nn.Variables.ReadVariable;
import dev.tenon.core.nn.Variables.WriteVariable;
import dev.tenon.core.tensor.Tensor;
import java.util.List;

/** Reference kernels of control flow and state. */
final class ControlKernels {
  private ControlKernels() {}

  @Evaluates
  static List<Tensor> branch(If op, Frame frame) {
    return frame.run(op.condition().tensor().getBoolean(0) ? op.then() : op.otherwise(), List.of());
  }

  @Evaluates
  static List<Tensor> choose(Case op, Frame frame) {
    int chosen = Case.choose(op.index().tensor().getLong(0), op.branches().size());
    return frame.run(op.branches().get(chosen), List.of());
  }

  @Evaluates
  static List<Tensor> loop(While op, Frame frame) {
    List<Tensor> carried = op.initial().stream().map(Value::tensor).toList();
    while (frame.run(op.condition(), carried).getFirst().getBoolean(0)) {
      frame.state().step();
      carried = frame.run(op.body(), carried);
    }
    return carried;
  }

  @Evaluates(quantized = true)
  static List<Tensor> call(NamedCall op, Frame frame) {
    return frame.run(op.decomposition(), op.inputs().stream().map(Value::tensor).toList());
  }

  @Evaluates
  static Tensor read(ReadVariable op, Frame frame) {
    return frame.state().read(op.name());
  }

  @Evaluates
  static void write(WriteVariable op, Frame frame) {
    frame.state().write(op.name(), op.value().tensor());
  }

  @Evaluates
  static List<Tensor> custom(Custom op, Frame frame) {
    CustomKernel kernel = frame.state().customKernel(op.name());
    if (kernel != null) return kernel.runChecked(op);
    throw Code.UNSUPPORTED_OP
        .refuse("the custom operator %s has no kernel in Tenon", op.name())
        .hint(
            op.name().startsWith(Custom.FLEX)
                ? "run the model on LiteRT with the Flex delegate"
                : "pass a CustomOperator to Model.load in Java, or run the model on LiteRT with "
                    + "the kernel in its op resolver");
  }

  @Evaluates
  static List<Tensor> knownCustom(KnownCustom op, Frame frame) {
    return frame.run(op.meaning(), List.of());
  }
}
