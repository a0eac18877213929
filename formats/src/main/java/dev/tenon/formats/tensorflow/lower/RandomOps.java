package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Randoms.Multinomial;
import dev.tenon.core.nn.Randoms.RandomFill;
import dev.tenon.core.nn.Randoms.ScrambleSeed;
import dev.tenon.core.nn.Randoms.StatelessFill;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;
import java.util.Set;

/** Random numbers. */
final class RandomOps {
  /** TensorFlow's numbers for the Philox algorithm, and for leaving the choice to the device. */
  private static final Set<Long> PHILOX = Set.of(1L, 3L);

  private RandomOps() {}

  @Lowers({"RandomUniform", "RandomStandardNormal"})
  static Value random(TfNode node, Builder b) {
    return b.emit(
        new RandomFill(
            kind(node),
            node.input(0),
            node.dtype("dtype"),
            seed(node, "seed"),
            seed(node, "seed2")));
  }

  @Lowers("Multinomial")
  static Value multinomial(TfNode node, Builder b) {
    return b.emit(
        new Multinomial(
            node.input(0),
            node.input(1),
            node.dtype("output_dtype", DType.I64),
            seed(node, "seed"),
            seed(node, "seed2")));
  }

  @Lowers(
      value = "StatelessRandomGetKeyCounter",
      outputs = {"key", "counter"})
  static List<Value> keyAndCounter(TfNode node, Builder b) {
    return b.emitAll(new ScrambleSeed(node.input(0)));
  }

  @Lowers("StatelessRandomGetAlg")
  static Value algorithm(TfNode node, Builder b) {
    return b.index(1);
  }

  @Lowers(
      value = {
        "StatelessRandomUniform",
        "StatelessRandomNormal",
        "StatelessRandomUniformV2",
        "StatelessRandomNormalV2"
      },
      limits = "The Philox algorithm")
  static Value stateless(TfNode node, Builder b) {
    boolean keyed = node.is("StatelessRandomUniformV2", "StatelessRandomNormalV2");
    if (keyed && !PHILOX.contains(node.constant(3)))
      throw Code.UNSUPPORTED_OP.refuse("the only random algorithm is Philox");
    List<Value> state =
        keyed ? List.of(node.input(1), node.input(2)) : b.emitAll(new ScrambleSeed(node.input(1)));
    return b.emit(
        new StatelessFill(
            kind(node), node.input(0), state.get(0), state.get(1), node.dtype("dtype", DType.F32)));
  }

  private static RandomFill.Kind kind(TfNode node) {
    return node.is("RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2")
        ? RandomFill.Kind.UNIFORM
        : RandomFill.Kind.NORMAL;
  }

  private static long seed(TfNode node, String name) {
    return node.has(name) ? node.attribute(name).getI() : 0;
  }
}
