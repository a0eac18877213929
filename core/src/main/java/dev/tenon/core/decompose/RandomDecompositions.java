package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Complexes;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Layout.Unpack;
import dev.tenon.core.nn.Randoms;
import dev.tenon.core.nn.Randoms.RandomFill;
import dev.tenon.core.nn.Randoms.ScrambleSeed;
import dev.tenon.core.nn.Randoms.StatelessFill;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The stateless Philox generator in integer arithmetic. A block is a row of four i32. */
final class RandomDecompositions {
  static final List<Rule> RULES =
      List.of(
          Rule.of("scrambleSeed", ScrambleSeed.class, RandomDecompositions::scrambleSeed),
          Rule.of("stateless", StatelessFill.class, RandomDecompositions::stateless));

  private RandomDecompositions() {}

  private static List<Value> scrambleSeed(ScrambleSeed op, RewriteSite site) {
    Builder b = site.builder();
    Value block =
        blocks(
            b,
            Value.of(Tensor.vector(DType.I64, ScrambleSeed.KEY)),
            b.reshape(b.cast(op.seed(), DType.I64), 1, 2));
    List<Value> halves = b.split(b.emit(new Bitcast(b.reshape(block, 2, 2), DType.I64)), 0, 2);
    return Stream.of(halves.get(0), b.pad(halves.get(1), new long[] {1, 0}, 0))
        .map(x -> b.emit(new Bitcast(x, DType.U64)))
        .toList();
  }

  private static @Nullable Value stateless(StatelessFill op, RewriteSite site) {
    if (op.dtype() == DType.F64) return null;
    Builder b = site.builder();
    Value shape = b.cast(op.shape(), DType.I32);
    Value count = b.reduce(Reduce.Kind.PROD, shape, List.of(0), false);
    List<Value> start = b.split(b.emit(new Bitcast(op.counter(), DType.I64)), 0, 2);
    Value low = b.add(start.get(0), b.cast(b.iota(b.div(b.add(count, 3), b.index(4))), DType.I64));
    Value carry = b.and(b.less(start.get(0), 0), b.less(b.like(low, -1), low));
    Value counters =
        b.emit(new Pack(List.of(low, b.add(start.get(1), b.cast(carry, DType.I64))), 1));
    Value bits = blocks(b, b.emit(new Bitcast(op.key(), DType.I64)), counters);
    boolean normal = op.kind() == RandomFill.Kind.NORMAL;
    int levels = 1 << (normal ? DType.F32 : op.dtype()).fractionBits();
    Value numbers = b.mul(b.cast(b.floorMod(bits, b.index(levels)), DType.F32), 1.0 / levels);
    if (normal) {
      List<Value> pairs = b.split(b.reshape(numbers, -1, 2), 1, 2);
      Value radius =
          b.sqrt(b.mul(b.log(b.max(pairs.get(0), b.like(numbers, Randoms.LEAST_UNIFORM))), -2));
      Complexes point = Complexes.polar(b, radius, b.mul(pairs.get(1), 2 * Math.PI));
      numbers = b.concat(List.of(point.im(), point.re()), 1);
    }
    return b.cast(b.reshape(b.slice(b.flatten(numbers), 0, b.index(0), count), shape), op.dtype());
  }

  /** The key is i64[1] and the counters are i64[n, 2]. */
  private static Value blocks(Builder b, Value key, Value counters) {
    Value multipliers =
        Value.of(Tensor.vector(DType.I64, Randoms.MULTIPLIERS.get(1), Randoms.MULTIPLIERS.get(0)));
    Value keys = b.emit(new Bitcast(key, DType.I32));
    List<Value> words = b.emitAll(new Unpack(b.emit(new Bitcast(counters, DType.I32)), 2, 2));
    for (int round = 0; round < Randoms.ROUNDS; round++) {
      // The even words are multiplied crosswise, as unsigned numbers.
      Value even =
          b.floorMod(
              b.cast(b.emit(new Reverse(words.get(0), List.of(1))), DType.I64),
              b.scalar(DType.I64, 0x1p32));
      List<Value> product =
          b.emitAll(new Unpack(b.emit(new Bitcast(b.mul(even, multipliers), DType.I32)), 2, 2));
      words =
          List.of(
              b.binary(
                  Binary.Kind.XOR, b.binary(Binary.Kind.XOR, product.get(1), words.get(1)), keys),
              product.get(0));
      keys = b.add(keys, b.indices(Randoms.KEY_STEPS));
    }
    return b.reshape(b.emit(new Pack(words, 2)), -1, 4);
  }
}
