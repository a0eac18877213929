package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;

/** Arithmetic that treats zeros, infinities or NaN specially, and the gradients of activations. */
final class SpecialOps {
  private SpecialOps() {}

  @Lowers("IsNan")
  static Value isNan(TfNode node, Builder b) {
    return b.compare(Compare.Kind.NOT_EQUAL, node.input(0), node.input(0));
  }

  @Lowers("IsInf")
  static Value isInf(TfNode node, Builder b) {
    return b.equal(b.abs(node.input(0)), Double.POSITIVE_INFINITY);
  }

  @Lowers("IsFinite")
  static Value isFinite(TfNode node, Builder b) {
    return b.less(b.abs(node.input(0)), Double.POSITIVE_INFINITY);
  }

  @Lowers("ApproximateEqual")
  static Value approximateEqual(TfNode node, Builder b) {
    return b.less(b.abs(b.sub(node.input(0), node.input(1))), node.real("tolerance", 1e-5f));
  }

  @Lowers("DivNoNan")
  static Value divNoNan(TfNode node, Builder b) {
    return zeroWhereZero(b, node.input(1), b.div(node.input(0), node.input(1)));
  }

  @Lowers("MulNoNan")
  static Value mulNoNan(TfNode node, Builder b) {
    return zeroWhereZero(b, node.input(1), b.mul(node.input(0), node.input(1)));
  }

  @Lowers("Xdivy")
  static Value xdivy(TfNode node, Builder b) {
    return zeroWhereZero(b, node.input(0), b.div(node.input(0), node.input(1)));
  }

  @Lowers({"Xlogy", "Xlog1py"})
  static Value xlogy(TfNode node, Builder b) {
    Value log =
        b.unary(node.op().equals("Xlogy") ? Unary.Kind.LOG : Unary.Kind.LOG1P, node.input(1));
    return zeroWhereZero(b, node.input(0), b.mul(node.input(0), log));
  }

  private static Value zeroWhereZero(Builder b, Value guard, Value otherwise) {
    return b.select(b.equal(guard, 0), b.like(guard, 0), otherwise);
  }

  /** These take the function's result, then the gradient. */
  @Lowers({"SigmoidGrad", "TanhGrad", "SqrtGrad", "RsqrtGrad", "ReciprocalGrad"})
  static Value gradient(TfNode node, Builder b) {
    Value y = node.input(0);
    Value slope =
        switch (node.op()) {
          case "SigmoidGrad" -> b.mul(y, b.sub(b.like(y, 1), y));
          case "TanhGrad" -> b.sub(b.like(y, 1), b.mul(y, y));
          case "SqrtGrad" -> b.div(b.like(y, 0.5), y);
          case "RsqrtGrad" -> b.mul(b.mul(y, y), b.mul(y, -0.5));
          default -> b.neg(b.mul(y, y));
        };
    return b.mul(node.input(1), ComplexOps.conjugate(b, slope));
  }

  /** These take the gradient, then the function's input. */
  @Lowers({"ReluGrad", "Relu6Grad"})
  static Value reluGradient(TfNode node, Builder b) {
    Value x = node.input(1);
    Value open = b.less(b.like(x, 0), x);
    return b.select(
        node.op().equals("ReluGrad") ? open : b.and(open, b.less(x, 6)),
        node.input(0),
        b.like(x, 0));
  }
}
