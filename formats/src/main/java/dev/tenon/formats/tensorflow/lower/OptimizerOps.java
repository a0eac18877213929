package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import dev.tenon.formats.tensorflow.graph.TfValue;
import java.util.function.UnaryOperator;

/** The update ops of TensorFlow's optimizers. Each formula is that of the op's documentation. */
final class OptimizerOps {
  private OptimizerOps() {}

  @Lowers({"ApplyGradientDescent", "ResourceApplyGradientDescent"})
  static TfValue gradientDescent(TfNode node, Builder b) {
    return Update.apply(node, b, "var", "lr grad", u -> u.descend(u.get("grad"), u.get("lr")));
  }

  @Lowers({
    "ApplyMomentum",
    "ResourceApplyMomentum",
    "SparseApplyMomentum",
    "ResourceSparseApplyMomentum"
  })
  static TfValue momentum(TfNode node, Builder b) {
    return Update.apply(
        node,
        b,
        "var accum",
        "lr grad momentum",
        u -> {
          UnaryOperator<Value> push =
              velocity -> u.b.add(u.b.mul(velocity, u.get("momentum")), u.get("grad"));
          Value velocity = u.set("accum", push.apply(u.get("accum")));
          u.descend(
              node.flag("use_nesterov", false) ? push.apply(velocity) : velocity, u.get("lr"));
        });
  }

  /** Keras keeps the learning rate inside the velocity. */
  @Lowers({"ResourceApplyKerasMomentum", "ResourceSparseApplyKerasMomentum"})
  static TfValue kerasMomentum(TfNode node, Builder b) {
    return Update.apply(
        node,
        b,
        "var accum",
        "lr grad momentum",
        u -> {
          UnaryOperator<Value> push =
              velocity ->
                  u.b.sub(
                      u.b.mul(velocity, u.get("momentum")), u.b.mul(u.get("grad"), u.get("lr")));
          Value velocity = u.set("accum", push.apply(u.get("accum")));
          u.set(
              "var",
              u.b.add(
                  u.get("var"),
                  node.flag("use_nesterov", false) ? push.apply(velocity) : velocity));
        });
  }

  @Lowers({"ApplyAdam", "ResourceApplyAdam", "ResourceApplyAdamWithAmsgrad"})
  static TfValue adam(TfNode node, Builder b) {
    boolean amsgrad = node.is("ResourceApplyAdamWithAmsgrad");
    return Update.apply(
        node,
        b,
        amsgrad ? "var m v vhat" : "var m v",
        "beta1_power beta2_power lr beta1 beta2 epsilon grad",
        u -> {
          Value m = u.average("m", u.get("grad"), "beta1");
          Value v = u.average("v", u.squaredGradient(), "beta2");
          if (amsgrad) v = u.set("vhat", b.max(u.get("vhat"), v));
          if (node.flag("use_nesterov", false))
            m = b.add(b.mul(m, u.get("beta1")), b.mul(u.get("grad"), u.oneMinus("beta1")));
          Value rate =
              b.div(
                  b.mul(u.get("lr"), b.sqrt(u.oneMinus("beta2_power"))), u.oneMinus("beta1_power"));
          u.descend(b.div(m, b.add(b.sqrt(v), u.get("epsilon"))), rate);
        });
  }

  @Lowers({"ApplyAdaMax", "ResourceApplyAdaMax"})
  static TfValue adaMax(TfNode node, Builder b) {
    return Update.apply(
        node,
        b,
        "var m v",
        "beta1_power lr beta1 beta2 epsilon grad",
        u -> {
          Value m = u.average("m", u.get("grad"), "beta1");
          Value v = u.set("v", b.max(b.mul(u.get("v"), u.get("beta2")), b.abs(u.get("grad"))));
          u.descend(
              b.div(m, b.add(v, u.get("epsilon"))), b.div(u.get("lr"), u.oneMinus("beta1_power")));
        });
  }

  @Lowers({
    "ApplyAdadelta",
    "ResourceApplyAdadelta",
    "SparseApplyAdadelta",
    "ResourceSparseApplyAdadelta"
  })
  static TfValue adadelta(TfNode node, Builder b) {
    return Update.apply(
        node,
        b,
        "var accum accum_update",
        "lr rho epsilon grad",
        u -> {
          Value squares = u.b.add(u.average("accum", u.squaredGradient(), "rho"), u.get("epsilon"));
          Value step =
              u.b.mul(
                  u.b.sqrt(u.b.div(u.b.add(u.get("accum_update"), u.get("epsilon")), squares)),
                  u.get("grad"));
          u.descend(step, u.get("lr"));
          u.average("accum_update", u.b.mul(step, step), "rho");
        });
  }

  @Lowers({
    "ApplyAdagrad",
    "ResourceApplyAdagrad",
    "SparseApplyAdagrad",
    "ResourceSparseApplyAdagrad"
  })
  static TfValue adagrad(TfNode node, Builder b) {
    return Update.apply(
        node,
        b,
        "var accum",
        "lr grad",
        u -> u.descend(u.b.div(u.get("grad"), accumulatedRoot(node, u)), u.get("lr")));
  }

  @Lowers({
    "ApplyAdagradV2",
    "ResourceApplyAdagradV2",
    "SparseApplyAdagradV2",
    "ResourceSparseApplyAdagradV2"
  })
  static TfValue adagradWithEpsilon(TfNode node, Builder b) {
    return Update.apply(
        node,
        b,
        "var accum",
        "lr epsilon grad",
        u ->
            u.descend(
                u.b.div(u.get("grad"), u.b.add(accumulatedRoot(node, u), u.get("epsilon"))),
                u.get("lr")));
  }

  private static Value accumulatedRoot(TfNode node, Update u) {
    if (node.flag("update_slots", true))
      u.set("accum", u.b.add(u.get("accum"), u.squaredGradient()));
    return u.b.sqrt(u.get("accum"));
  }

  @Lowers({
    "ApplyRMSProp",
    "ResourceApplyRMSProp",
    "SparseApplyRMSProp",
    "ResourceSparseApplyRMSProp"
  })
  static TfValue rmsProp(TfNode node, Builder b) {
    return Update.apply(
        node,
        b,
        "var ms mom",
        "lr rho momentum epsilon grad",
        u -> rmsStep(u, u.average("ms", u.squaredGradient(), "rho")));
  }

  @Lowers({
    "ApplyCenteredRMSProp",
    "ResourceApplyCenteredRMSProp",
    "SparseApplyCenteredRMSProp",
    "ResourceSparseApplyCenteredRMSProp"
  })
  static TfValue centeredRmsProp(TfNode node, Builder b) {
    return Update.apply(
        node,
        b,
        "var mg ms mom",
        "lr rho momentum epsilon grad",
        u -> {
          Value mean = u.average("mg", u.get("grad"), "rho");
          rmsStep(u, u.b.sub(u.average("ms", u.squaredGradient(), "rho"), u.b.mul(mean, mean)));
        });
  }

  private static void rmsStep(Update u, Value variance) {
    Builder b = u.b;
    Value step =
        b.div(b.mul(u.get("grad"), u.get("lr")), b.sqrt(b.add(variance, u.get("epsilon"))));
    u.set(
        "var",
        b.sub(u.get("var"), u.set("mom", b.add(b.mul(u.get("mom"), u.get("momentum")), step))));
  }

  @Lowers({"ApplyAddSign", "ResourceApplyAddSign", "ApplyPowerSign", "ResourceApplyPowerSign"})
  static TfValue sign(TfNode node, Builder b) {
    return Update.apply(
        node,
        b,
        "var m",
        "lr base sign_decay beta grad",
        u -> {
          Value m = u.average("m", u.get("grad"), "beta");
          Value agreement =
              b.mul(
                  u.get("sign_decay"),
                  b.mul(b.unary(Unary.Kind.SIGN, m), b.unary(Unary.Kind.SIGN, u.get("grad"))));
          Value gain =
              node.is("ApplyAddSign", "ResourceApplyAddSign")
                  ? b.add(u.get("base"), agreement)
                  : b.exp(b.mul(u.get("base"), agreement));
          u.descend(b.mul(gain, u.get("grad")), u.get("lr"));
        });
  }

  @Lowers({
    "ApplyProximalGradientDescent",
    "ResourceApplyProximalGradientDescent",
    "SparseApplyProximalGradientDescent",
    "ResourceSparseApplyProximalGradientDescent"
  })
  static TfValue proximalDescent(TfNode node, Builder b) {
    return Update.apply(node, b, "var", "lr l1 l2 grad", u -> proximalStep(u, u.get("lr")));
  }

  @Lowers({
    "ApplyProximalAdagrad",
    "ResourceApplyProximalAdagrad",
    "SparseApplyProximalAdagrad",
    "ResourceSparseApplyProximalAdagrad"
  })
  static TfValue proximalAdagrad(TfNode node, Builder b) {
    return Update.apply(
        node,
        b,
        "var accum",
        "lr l1 l2 grad",
        u -> proximalStep(u, u.b.div(u.get("lr"), accumulatedRoot(node, u))));
  }

  private static void proximalStep(Update u, Value rate) {
    Builder b = u.b;
    u.descend(u.get("grad"), rate);
    u.set(
        "var",
        b.div(
            shrunk(b, u.get("var"), b.mul(rate, u.get("l1"))), b.add(b.mul(rate, u.get("l2")), 1)));
  }

  /** Soft thresholding: x moved toward 0 by an amount, but not past it. */
  private static Value shrunk(Builder b, Value x, Value amount) {
    return b.sub(x, b.max(b.min(x, amount), b.neg(amount)));
  }

  @Lowers({
    "ApplyAdagradDA",
    "ResourceApplyAdagradDA",
    "SparseApplyAdagradDA",
    "ResourceSparseApplyAdagradDA"
  })
  static TfValue dualAveraging(TfNode node, Builder outer) {
    return Update.apply(
        node,
        outer,
        "var sum accum",
        "grad lr l1 l2 global_step",
        u -> {
          Builder b = u.b;
          Value steps = b.cast(u.get("global_step"), u.get("var").dtype());
          Value sum = u.set("sum", b.add(u.get("sum"), u.get("grad")));
          Value divisor =
              b.add(b.mul(b.mul(u.get("l2"), steps), u.get("lr")), accumulatedRoot(node, u));
          u.set(
              "var",
              b.div(b.mul(shrunk(b, sum, b.mul(u.get("l1"), steps)), b.neg(u.get("lr"))), divisor));
        });
  }

  @Lowers({"ApplyFtrl", "ResourceApplyFtrl", "SparseApplyFtrl", "ResourceSparseApplyFtrl"})
  static TfValue ftrl(TfNode node, Builder b) {
    return Update.apply(
        node,
        b,
        "var accum linear",
        "grad lr l1 l2 lr_power",
        u -> ftrlStep(node, u, u.get("grad")));
  }

  @Lowers({"ApplyFtrlV2", "ResourceApplyFtrlV2", "SparseApplyFtrlV2", "ResourceSparseApplyFtrlV2"})
  static TfValue ftrlWithShrinkage(TfNode node, Builder b) {
    return Update.apply(
        node,
        b,
        "var accum linear",
        "grad lr l1 l2 l2_shrinkage lr_power",
        u ->
            ftrlStep(
                node,
                u,
                u.b.add(u.get("grad"), u.b.mul(u.b.mul(u.get("l2_shrinkage"), 2), u.get("var")))));
  }

  private static void ftrlStep(TfNode node, Update u, Value gradient) {
    Builder b = u.b;
    UnaryOperator<Value> power = x -> b.binary(Binary.Kind.POW, x, b.neg(u.get("lr_power")));
    Value before = power.apply(u.get("accum"));
    Value after = power.apply(u.set("accum", b.add(u.get("accum"), u.squaredGradient())));
    // With this attribute, the stored linear term and all that meets it are multiplied by the rate.
    boolean scaled = node.flag("multiply_linear_by_lr", false);
    UnaryOperator<Value> times = x -> scaled ? b.mul(x, u.get("lr")) : x;
    UnaryOperator<Value> over = x -> scaled ? x : b.div(x, u.get("lr"));
    Value change =
        b.sub(times.apply(gradient), b.mul(over.apply(b.sub(after, before)), u.get("var")));
    Value linear = u.set("linear", b.add(u.get("linear"), change));
    Value quadratic = b.add(over.apply(after), times.apply(b.mul(u.get("l2"), 2)));
    Value excess = shrunk(b, linear, times.apply(u.get("l1")));
    u.set("var", b.select(b.equal(excess, 0), excess, b.div(b.neg(excess), quadratic)));
  }
}
