package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Activations;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.OneHot;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Layout.Split;
import dev.tenon.core.nn.Layout.Unpack;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Decompositions of ops that the stock LiteRT runs well. Only a target that lacks such an op takes
 * its rule, by {@link Decompositions#named}.
 */
final class CommonDecompositions {
  static final List<Rule> RULES =
      List.of(
          Rule.of("negation", Unary.class, CommonDecompositions::negation),
          Rule.of("gelu", Unary.class, CommonDecompositions::gelu),
          Rule.of("hardSwish", Unary.class, CommonDecompositions::hardSwish),
          Rule.of("preluByRelu", Binary.class, CommonDecompositions::preluByRelu),
          Rule.of("softmax", Softmax.class, CommonDecompositions::softmax),
          Rule.of("oneHot", OneHot.class, CommonDecompositions::oneHot),
          Rule.of("pack", Pack.class, CommonDecompositions::pack).alsoQuantized(),
          Rule.of("unpack", Unpack.class, CommonDecompositions::unpack).alsoQuantized(),
          Rule.of("split", Split.class, CommonDecompositions::split).alsoQuantized(),
          Rule.of("denseOnMatrix", Op.Single.class, CommonDecompositions::denseOnMatrix)
              .alsoQuantized());

  private CommonDecompositions() {}

  private static @Nullable Value negation(Unary op, RewriteSite site) {
    Value x = op.input();
    return op.kind() == Unary.Kind.NEG && (x.dtype().isFloat() || x.dtype().isSigned())
        ? site.builder().mul(x, -1)
        : null;
  }

  private static @Nullable Value gelu(Unary op, RewriteSite site) {
    return switch (op.kind()) {
      case GELU -> Activations.gelu(site.builder(), op.input());
      case GELU_TANH -> Activations.geluTanh(site.builder(), op.input());
      default -> null;
    };
  }

  private static @Nullable Value hardSwish(Unary op, RewriteSite site) {
    return op.kind() == Unary.Kind.HARD_SWISH
        ? Activations.hardSwish(site.builder(), op.input())
        : null;
  }

  /** This form suits a target that has no selection. */
  private static @Nullable Value preluByRelu(Binary op, RewriteSite site) {
    if (op.kind() != Binary.Kind.PRELU) return null;
    Builder b = site.builder();
    Value x = op.lhs();
    return b.add(b.relu(x), b.mul(b.min(x, b.like(x, 0)), op.rhs()));
  }

  /** Half floats are summed in f32, since every partial sum would be rounded to 16 bits. */
  private static Value softmax(Softmax op, RewriteSite site) {
    Builder b = site.builder();
    DType type = op.input().dtype();
    Value x = b.cast(op.input(), type.bits() < Float.SIZE ? DType.F32 : type);
    List<Integer> last = List.of(x.rank() - 1);
    Value shifted = b.sub(x, b.reduce(Reduce.Kind.MAX, x, last, true));
    Value sum = b.reduce(Reduce.Kind.SUM, b.exp(shifted), last, true);
    return b.cast(
        op.kind() == Softmax.Kind.SOFTMAX ? b.div(b.exp(shifted), sum) : b.sub(shifted, b.log(sum)),
        type);
  }

  /** Narrow indices are widened, because the depth need not fit their type. */
  private static Value oneHot(OneHot op, RewriteSite site) {
    Builder b = site.builder();
    DType wide = op.indices().dtype().bits() < Integer.SIZE ? DType.I32 : op.indices().dtype();
    Value positions =
        b.along(
            op.axis(), site.shape().rank(), b.cast(b.iota(b.cast(op.depth(), DType.I32)), wide));
    return b.select(
        b.equal(b.expandDims(b.cast(op.indices(), wide), op.axis()), positions), op.on(), op.off());
  }

  private static Value pack(Pack op, RewriteSite site) {
    Builder b = site.builder();
    return b.concat(op.data().stream().map(x -> b.expandDims(x, op.axis())).toList(), op.axis());
  }

  private static List<Value> unpack(Unpack op, RewriteSite site) {
    Builder b = site.builder();
    return IntStream.range(0, op.count())
        .mapToObj(i -> b.squeeze(b.slice(op.input(), op.axis(), i, 1), op.axis()))
        .toList();
  }

  private static List<Value> split(Split op, RewriteSite site) {
    Builder b = site.builder();
    List<TensorType> types = op.inferAll();
    List<Value> sizes =
        IntStream.range(0, types.size())
            .mapToObj(i -> b.cast(b.gather(op.sizes(), b.index(i), 0), DType.I32))
            .toList();
    // One size may be -1, which stands for what the others leave.
    Value rest = sizes.stream().reduce(b.add(b.extent(op.input(), op.axis()), -1), b::sub);
    List<Value> pieces = new ArrayList<>();
    Value first = b.index(0);
    for (int i = 0; i < types.size(); i++) {
      Dim length = types.get(i).shape().dim(op.axis());
      Value size = length.isStatic() ? b.index(length.size()) : sizes.get(i);
      if (size.isAll(-1)) size = rest;
      else if (!size.isConstant()) size = b.select(b.less(size, 0), rest, size);
      pieces.add(b.slice(op.input(), op.axis(), first, size));
      first = b.add(first, size);
    }
    return pieces;
  }

  /** Some fully connected operators take only a matrix. */
  private static @Nullable Value denseOnMatrix(Op.Single op, RewriteSite site) {
    if (!(op.unwrapped() instanceof FullyConnected layer) || layer.input().rank() == 2) return null;
    Builder b = site.builder();
    Value x = layer.input();
    Value product =
        b.emitAll(OpSchema.map(op, each -> each == x ? b.flatten(x, x.rank() - 1) : each, r -> r))
            .getFirst();
    return b.reshapeTo(product, b.extents(x, 0, x.rank() - 1), b.extent(product, 1));
  }
}
