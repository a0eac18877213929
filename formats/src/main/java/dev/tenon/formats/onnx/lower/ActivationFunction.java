package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.TreeMap;
import java.util.function.ToDoubleFunction;

/**
 * A function of one element with its parameters. Each is an op, and the recurrent and fused layers
 * name them in attributes.
 */
record ActivationFunction(Formula formula, List<Parameter> parameters) {
  /** A formula takes two parameters, and ignores those that its function does not have. */
  interface Formula {
    Value build(Builder b, Value x, double first, double second);
  }

  /** A parameter, under the name of its attribute. */
  record Parameter(String name, double value) {}

  private static final Map<String, ActivationFunction> TABLE =
      new TreeMap<>(String.CASE_INSENSITIVE_ORDER);

  static {
    Parameter one = new Parameter("alpha", 1);
    Parameter unitBeta = new Parameter("beta", 1);
    define("Relu", (b, x, _, _) -> b.relu(x));
    define("Tanh", (b, x, _, _) -> b.unary(Unary.Kind.TANH, x));
    define("Sigmoid", (b, x, _, _) -> b.unary(Unary.Kind.SIGMOID, x));
    define("Softplus", (b, x, _, _) -> b.unary(Unary.Kind.SOFTPLUS, x));
    define("HardSwish", (b, x, _, _) -> b.unary(Unary.Kind.HARD_SWISH, x));
    define("Softsign", (b, x, _, _) -> b.div(x, b.add(b.abs(x), 1)));
    define(
        "Mish",
        (b, x, _, _) -> b.mul(x, b.unary(Unary.Kind.TANH, b.unary(Unary.Kind.SOFTPLUS, x))));
    define("LeakyRelu", (b, x, alpha, _) -> leaky(b, x, alpha), new Parameter("alpha", 0.01f));
    define("Elu", (b, x, alpha, _) -> leaky(b, b.unary(Unary.Kind.ELU, x), alpha), one);
    define("Celu", (b, x, alpha, _) -> celu(b, x, alpha), one);
    define(
        "Swish", (b, x, alpha, _) -> b.mul(x, b.unary(Unary.Kind.SIGMOID, b.mul(x, alpha))), one);
    define(
        "ThresholdedRelu",
        (b, x, alpha, _) -> b.select(b.less(b.like(x, alpha), x), x, b.like(x, 0)),
        one);
    define(
        "Selu",
        (b, x, alpha, gamma) -> b.mul(leaky(b, b.unary(Unary.Kind.ELU, x), alpha), gamma),
        new Parameter("alpha", 1.6732632f),
        new Parameter("gamma", 1.050701f));
    define(
        "HardSigmoid",
        (b, x, alpha, beta) -> b.clamp(b.add(b.mul(x, alpha), beta), 0, 1),
        new Parameter("alpha", 0.2f),
        new Parameter("beta", 0.5));
    define(
        "Affine",
        (b, x, alpha, beta) -> b.add(b.mul(x, alpha), beta),
        one,
        new Parameter("beta", 0));
    define(
        "ScaledTanh",
        (b, x, alpha, beta) -> b.mul(b.unary(Unary.Kind.TANH, b.mul(x, beta)), alpha),
        one,
        unitBeta);
    define(
        "ParametricSoftplus",
        (b, x, alpha, beta) -> b.mul(b.unary(Unary.Kind.SOFTPLUS, b.mul(x, beta)), alpha),
        one,
        unitBeta);
    define(
        "Clip",
        Builder::clamp,
        new Parameter("min", Double.NEGATIVE_INFINITY),
        new Parameter("max", Double.POSITIVE_INFINITY));
  }

  private static void define(String name, Formula formula, Parameter... defaults) {
    TABLE.put(name, new ActivationFunction(formula, List.of(defaults)));
  }

  private static Value leaky(Builder b, Value x, double slope) {
    return slope == 1 ? x : b.binary(Binary.Kind.PRELU, x, b.like(x, slope));
  }

  private static Value celu(Builder b, Value x, double alpha) {
    Value scaled = b.div(x, b.like(x, alpha));
    return alpha > 0
        ? b.mul(b.unary(Unary.Kind.ELU, scaled), alpha)
        : b.select(b.less(x, 0), b.mul(b.unary(Unary.Kind.EXPM1, scaled), alpha), x);
  }

  /** The function with its default parameters. */
  static ActivationFunction named(OnnxNode node, String name) {
    ActivationFunction activation = TABLE.get(name);
    if (activation == null) throw node.unsupported("the activation '%s'", name);
    return activation;
  }

  /** The numbers in an attribute, to be taken from the front. */
  static Queue<Double> numbers(OnnxNode node, String attribute) {
    double[] all = node.has(attribute) ? node.attribute(attribute).reals() : new double[0];
    return new ArrayDeque<>(Arrays.stream(all).boxed().toList());
  }

  /** With the parameters that a node has as attributes, whose names may have a prefix. */
  ActivationFunction configured(OnnxNode node, String prefix) {
    return with(each -> node.real(prefix + each.name, each.value));
  }

  /** With parameters that are taken from a queue, as far as it lasts. */
  ActivationFunction taking(Queue<Double> numbers) {
    return taking(numbers, numbers);
  }

  /** The same with a queue for first parameters and one for second ones. */
  ActivationFunction taking(Queue<Double> firsts, Queue<Double> seconds) {
    return with(
        each ->
            Objects.requireNonNullElse(
                (parameters.indexOf(each) == 0 ? firsts : seconds).poll(), each.value));
  }

  private ActivationFunction with(ToDoubleFunction<Parameter> value) {
    List<Parameter> given = new ArrayList<>();
    for (Parameter each : parameters)
      given.add(new Parameter(each.name, value.applyAsDouble(each)));
    return new ActivationFunction(formula, given);
  }

  Value apply(Builder b, Value x) {
    return parameters.isEmpty()
        ? formula.build(b, x, 0, 0)
        : formula.build(b, x, parameters.getFirst().value, parameters.getLast().value);
  }
}
