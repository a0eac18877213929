package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Einsum;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Matrix products. The optimizer makes dense layers of those with constant weights. */
final class ProductLowerings {
  private ProductLowerings() {}

  @LowersOnnx("MatMul")
  static Value matMul(OnnxNode node, Builder b) {
    return multiply(b, node.input(0), node.input(1));
  }

  /** NumPy's product, in which a vector is a row on the left and a column on the right. */
  static Value multiply(Builder b, Value lhs, Value rhs) {
    if (rhs.rank() == 1) return b.squeeze(multiply(b, lhs, b.expandDims(rhs, 1)), -1);
    if (lhs.rank() == 1) return b.squeeze(multiply(b, b.expandDims(lhs, 0), rhs), -2);
    return b.emit(new MatMul(lhs, rhs, false, false));
  }

  @LowersOnnx("Gemm")
  static Value gemm(OnnxNode node, Builder b) {
    return gemm(node, b, node.input(0), node.input(1), node.has(2) ? node.input(2) : null);
  }

  /** {@code alpha * lhs * rhs + beta * addend}, with the factors and transposes of a node. */
  static Value gemm(OnnxNode node, Builder b, Value lhs, Value rhs, @Nullable Value addend) {
    Check.rank(lhs, 2);
    Check.rank(rhs, 2);
    Value product =
        b.emit(new MatMul(lhs, rhs, node.flag("transA", false), node.flag("transB", false)));
    Value y = scaled(node, b, product, "alpha");
    if (addend == null || node.real("beta", 1) == 0) return y;
    Value sum = b.add(y, scaled(node, b, addend, "beta"));
    Check.shape(sum, y.shape());
    return sum;
  }

  private static Value scaled(OnnxNode node, Builder b, Value x, String attribute) {
    double factor = node.real(attribute, 1);
    if (x.dtype().isInteger() && factor != Math.rint(factor))
      throw node.unsupported("a fraction as the %s of integers", attribute);
    return factor == 1 ? x : b.mul(x, factor);
  }

  @LowersOnnx("com.microsoft.FusedGemm")
  static Value fusedGemm(OnnxNode node, Builder b) {
    node.understands(
        3,
        "activation",
        "activation_alpha",
        "activation_beta",
        "activation_gamma",
        "alpha",
        "beta",
        "transA",
        "transB");
    if (!node.has("activation")) return gemm(node, b);
    return ActivationFunction.named(node, node.text("activation", ""))
        .configured(node, "activation_")
        .apply(b, gemm(node, b));
  }

  @LowersOnnx({"com.microsoft.FusedMatMul", "com.microsoft.TransposeMatMul"})
  static Value fusedMatMul(OnnxNode node, Builder b) {
    node.understands(2, "alpha", "transA", "transB", "transBatchA", "transBatchB");
    Value product = multiply(b, arranged(node, b, 0, "A"), arranged(node, b, 1, "B"));
    return scaled(node, b, product, "alpha");
  }

  /** With {@code transBatch}, an operand's rows are its first axis and the batch follows them. */
  private static Value arranged(OnnxNode node, Builder b, int input, String letter) {
    Value x = node.input(input);
    int last = x.rank() - 1;
    if (last < 1) return x;
    if (node.flag("transBatch" + letter, false)) x = b.moveAxis(x, 0, last - 1);
    return node.flag("trans" + letter, false) ? b.moveAxis(x, last, last - 1) : x;
  }

  /**
   * Operands are contracted from the left, and each step keeps the labels that are still needed.
   */
  @LowersOnnx("Einsum")
  static Value einsum(OnnxNode node, Builder b) {
    String equation = node.attribute("equation").text().replace(" ", "");
    List<String> sides = List.of(equation.replace("...", ".").split("->", -1));
    List<String> terms = List.of(sides.getFirst().split(",", -1));
    Check.that(
        sides.size() <= 2
            && terms.size() == node.inputCount()
            && String.join("", sides).matches("[a-zA-Z.,]*"),
        "the equation '%s' does not suit %d operands",
        equation,
        node.inputCount());
    String all = String.join("", terms);
    String output =
        sides.size() == 2
            ? sides.getLast()
            : labels(all.chars().sorted(), c -> c == '.' || all.indexOf(c) == all.lastIndexOf(c));
    String term = terms.getFirst();
    Value y = node.input(0);
    if (terms.size() == 1) return Einsum.build(b, term + "->" + output, List.of(y));
    for (int i = 1; i < terms.size(); i++) {
      String later = String.join("", terms.subList(i + 1, terms.size())) + output;
      String kept =
          i == terms.size() - 1
              ? output
              : labels((term + terms.get(i)).chars(), c -> later.indexOf(c) >= 0);
      y = Einsum.build(b, term + "," + terms.get(i) + "->" + kept, List.of(y, node.input(i)));
      term = kept;
    }
    return y;
  }

  private static String labels(IntStream candidates, IntPredicate wanted) {
    int[] labels = candidates.distinct().filter(wanted).toArray();
    return new String(labels, 0, labels.length);
  }
}
