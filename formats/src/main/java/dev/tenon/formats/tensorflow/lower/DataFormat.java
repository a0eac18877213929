package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.Axes;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/** Where an op has its channels. The IR always has them last. */
record DataFormat(int rank, boolean channelsFirst) {
  static DataFormat of(TfNode node, int rank) {
    String format = node.string("data_format", "NHWC");
    if (!format.matches("ND?HWC|NCD?HW"))
      throw Code.UNSUPPORTED_OP.refuse("the data format %s is not supported", format);
    return new DataFormat(rank, format.startsWith("NC"));
  }

  int channelAxis() {
    return channelsFirst ? 1 : rank - 1;
  }

  /** Applies an op that wants its channels last. */
  Value around(Builder b, Value x, UnaryOperator<Value> op) {
    return b.moveAxis(op.apply(channelsLast(b, x)), rank - 1, channelAxis());
  }

  Value channelsLast(Builder b, Value x) {
    Check.rank(x, rank);
    return b.moveAxis(x, channelAxis(), rank - 1);
  }

  /** The spatial entries of an attribute that has one per axis, or is absent. */
  List<Integer> spatial(long[] perAxis, int neutral) {
    if (perAxis.length == 0) return Collections.nCopies(rank - 2, neutral);
    Check.that(
        perAxis.length == rank, "%s does not have %d entries", Arrays.toString(perAxis), rank);
    if (perAxis[0] != neutral || perAxis[channelAxis()] != neutral) {
      throw Code.UNSUPPORTED_OP.refuse("a window over the batch or the channels is not supported");
    }
    int first = channelsFirst ? 2 : 1;
    return Axes.of(perAxis).subList(first, first + rank - 2);
  }

  Window window(TfNode node, long[] strides) {
    String padding = node.string("padding");
    Window window =
        Window.of(
            spatial(strides, 1), spatial(node.integers("dilations"), 1), padding.equals("SAME"));
    if (!padding.equals("EXPLICIT")) return window;
    long[] pairs = node.integers("explicit_paddings");
    IntFunction<List<Integer>> side =
        offset ->
            spatial(
                IntStream.range(0, pairs.length / 2)
                    .mapToLong(i -> pairs[2 * i + offset])
                    .toArray(),
                0);
    return window.padded(side.apply(0), side.apply(1));
  }
}
