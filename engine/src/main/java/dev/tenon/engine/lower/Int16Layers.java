package dev.tenon.engine.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.fixed.Multiplier;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.View;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * Layers on 16-bit integers, with the reference's exact results. Their sums are too long for a
 * float or an i32, so each input is split into two bytes, whose sums a float holds exactly.
 */
final class Int16Layers {
  private static final long EXACT = 1 << 24;

  private Int16Layers() {}

  static boolean add(PlanSite site) {
    if (!(site.operation().op() instanceof Quantized q
        && q.op() instanceof Weighted layer
        && isWide(layer.input())
        && isWide(site.result())
        && layer.bias().isConstant()
        && layer.filter().isConstant()
        && ValueStorage.fit(site.operation()))) return false;
    Weights filter = Weights.of(layer);
    if (filter == null
        || !filter.stored().dtype().isSigned()
        || Objects.requireNonNull(filter.grid()).zeroPoints().stream().anyMatch(zero -> zero != 0)
        || 128 * greatestGain(layer) > EXACT) return false;

    Block sums = sums(layer, site.operation().location());
    View result = View.allocate(Encoding.of(site.result().type()), site.sizes());
    List<View> parts = new ArrayList<>();
    site.storage.inRegion(
        () -> {
          site.storage.bind(sums.parameters().getFirst(), site.view(layer.input()));
          site.planner.addExactly(sums);
          sums.results().forEach(part -> parts.add(site.storage.plain(part)));
        });
    View high = parts.get(0);
    View low = parts.get(1);
    Rescaling rescaling =
        new Rescaling(
            q.multipliers().toArray(Multiplier[]::new),
            layer.bias().tensor().toLongs(),
            layer.bias().dtype() == DType.I64,
            q.min(),
            q.max());
    site.java(
        "rescale",
        List.of(high.buffer(), low.buffer(), result.buffer()),
        () -> rescaling.run(high, low, result));
    return site.is(result);
  }

  private static boolean isWide(Value value) {
    return value.dtype() == DType.I16 && Affine.of(value.type()).zero() == 0;
  }

  /** The largest sum of the magnitudes of an output channel's weights. */
  private static long greatestGain(Weighted layer) {
    Tensor weights = layer.filter().tensor().resolved();
    long[] gains = new long[(int) weights.shape().size(layer.filterOutputAxis())];
    long inner = weights.shape().from(layer.filterOutputAxis() + 1).count();
    for (long i = 0; i < weights.count(); i++)
      gains[(int) (i / inner % gains.length)] += Math.abs(weights.getLong(i));
    return LongStream.of(gains).max().orElse(0);
  }

  /** The layer's sums over the high and the low bytes of its input, both between -128 and 128. */
  private static Block sums(Weighted layer, Location location) {
    Builder b = new Builder();
    b.at(location);
    Value x = b.cast(b.parameter(new TensorType(DType.I16, layer.input().shape())), DType.F32);
    Value high = b.unary(Unary.Kind.ROUND, b.mul(x, 1 / 256.0));
    Value low = b.sub(x, b.mul(high, 256));
    Value filter = layer.filter();
    Value weights =
        b.emit(
            new Dequantize(
                Value.of(
                    filter
                        .tensor()
                        .as(
                            new TensorType(
                                filter.dtype(), filter.shape(), Quantization.perTensor(1, 0))))));
    Value zeros = Value.of(Tensor.zeros(new TensorType(DType.F32, layer.bias().shape())));
    return b.finish(
        Stream.of(high, low)
            .map(
                part ->
                    b.emitAll(
                            OpSchema.map(
                                layer,
                                each ->
                                    each == layer.input()
                                        ? part
                                        : each == filter
                                            ? weights
                                            : each == layer.bias() ? zeros : each,
                                region -> region))
                        .getFirst())
            .toList());
  }

  @SuppressWarnings("ArrayRecordComponent") // It is never compared.
  private record Rescaling(Multiplier[] factors, long[] bias, boolean wide, int min, int max) {
    void run(View high, View low, View result) {
      MemorySegment highs = high.buffer().memory();
      MemorySegment lows = low.buffer().memory();
      MemorySegment out = result.buffer().memory();
      int channel = 0;
      for (int i = 0, count = (int) result.count(); i < count; i++) {
        long sum =
            256 * (long) highs.get(ValueLayout.JAVA_FLOAT_UNALIGNED, high.offset() + 4L * i)
                + (long) lows.get(ValueLayout.JAVA_FLOAT_UNALIGNED, low.offset() + 4L * i)
                + bias[channel];
        int scaled = wide ? factors[channel].applyWide(sum) : factors[channel].apply((int) sum);
        out.set(
            ValueLayout.JAVA_SHORT_UNALIGNED, 2L * i, (short) Math.max(min, Math.min(max, scaled)));
        if (++channel == bias.length) channel = 0;
      }
    }
  }
}
