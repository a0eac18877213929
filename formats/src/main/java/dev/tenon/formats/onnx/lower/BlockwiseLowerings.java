package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.Integers.DequantizeRows;
import dev.tenon.core.nn.Integers.RoundBlocks;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import dev.tenon.formats.onnx.quantized.PackedBits;
import dev.tenon.formats.onnx.quantized.QdqParameters;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** ONNX Runtime's ops on weights that have a scale for each block of neighbours. */
final class BlockwiseLowerings {
  /** The accuracy level that stands for 8-bit inputs. */
  private static final int BYTE_INPUTS = 4;

  private BlockwiseLowerings() {}

  /**
   * The highest accuracy level permits 8-bit inputs, which are rounded as ONNX Runtime rounds them.
   * The other levels keep f32.
   */
  @LowersOnnx("com.microsoft.MatMulNBits")
  static Value matMulNBits(OnnxNode node, Builder b) {
    node.understands(6, "K", "N", "bits", "block_size", "accuracy_level");
    int depth = node.integer("K");
    int channels = node.integer("N");
    int bits = node.integer("bits", 4);
    int blockSize = node.integer("block_size");
    Check.that(
        depth > 0
            && channels > 0
            && bits >= 2
            && bits <= Byte.SIZE
            && blockSize > 0
            && blockSize % Byte.SIZE == 0,
        "K, N, bits or block_size is out of range");
    Value x = b.cast(node.input(0), DType.F32);
    Check.same(Check.leastRank(x, 1).dim(-1), Dim.of(depth), "the input's depth and K");
    long blocks = Math.ceilDiv(depth, blockSize);
    long padded = blocks * blockSize;
    Value packed = b.reshape(node.input(1), channels, padded * bits / Byte.SIZE);
    Value stored = PackedBits.unpack(packed, bits, padded, b);
    Value scales = b.reshape(node.input(2), channels, blocks);
    Value zeros = zeroPoints(node, bits, stored.dtype(), channels, blocks, b);
    // ONNX Runtime's result for this pair is not the one that it documents.
    if (node.has(4) && node.has(3) && !zeros.dtype().isFloat())
      throw node.unsupported("g_idx together with packed zero points");
    Value filter;
    if (node.has(4) || zeros.dtype() != stored.dtype()) {
      Value groups =
          node.has(4)
              ? b.checked(b.slice(node.sizes(4), 0, 0, depth), b.index(blocks))
              : b.div(b.iota(b.index(depth)), b.index(blockSize));
      UnaryOperator<Value> spread =
          each ->
              each.rank() == 0
                  ? b.cast(each, DType.F32)
                  : b.gather(b.cast(each, DType.F32), groups, 1);
      Value steps = QdqParameters.unit(b.scalar(stored.dtype(), 0)).dequantize(stored, b);
      filter = b.mul(b.sub(b.slice(steps, 1, 0, depth), spread.apply(zeros)), spread.apply(scales));
    } else {
      filter = new QdqParameters(scales, zeros, 1, blockSize).dequantize(stored, b);
      // The last block is padded in the file. Padding the input to match leaves the weights packed.
      x = b.pad(x, x.rank() - 1, b.index(0), b.index(padded - depth), 0);
      if (node.integer("accuracy_level", 0) == BYTE_INPUTS && (bits == 4 || bits == Byte.SIZE))
        x = b.emit(new RoundBlocks(x, blockSize));
    }
    Value bias =
        node.has(5) ? b.cast(node.input(5), DType.F32) : b.zeros(DType.F32, Shape.of(channels));
    return b.cast(b.emit(new FullyConnected(x, filter, bias)), node.input(0).dtype());
  }

  /** They are packed as the weights are, or are floats, or else lie in the middle of the range. */
  private static Value zeroPoints(
      OnnxNode node, int bits, DType storage, long channels, long blocks, Builder b) {
    if (!node.has(3)) return b.scalar(storage, 1 << (bits - 1));
    Value given = node.input(3);
    if (given.dtype().isFloat()) return b.reshape(given, channels, blocks);
    Value rows = b.reshape(given, channels, Math.ceilDiv(blocks * bits, Byte.SIZE));
    return PackedBits.unpack(rows, bits, blocks, b);
  }

  /** Only the rows that are picked are unpacked, since the table may be half of the model. */
  @LowersOnnx("com.microsoft.GatherBlockQuantized")
  static Value gatherBlockQuantized(OnnxNode node, Builder b) {
    node.understands(4, "bits", "block_size", "gather_axis", "quantize_axis");
    Value data = node.input(0);
    Value scales = node.input(2);
    int rank = Check.leastRank(data, 1).rank();
    int axis = Check.axis(node.integer("gather_axis", 0), rank);
    int blocked = Check.axis(node.integer("quantize_axis", 1), rank);
    int blockSize = node.integer("block_size", 128);
    boolean inBytes = data.dtype() == DType.U8;
    int bits = inBytes ? node.integer("bits", 4) : data.dtype().bits();
    Check.that(
        blockSize > 0 && (inBytes ? bits >= 2 && bits <= Byte.SIZE : bits == 4),
        "%s cannot hold blocks of %d numbers of %d bits",
        data,
        blockSize,
        bits);
    Shape shape = data.shape();
    if (inBytes) shape = shape.with(rank - 1, Dim.of(shape.size(-1) * Byte.SIZE / bits));
    Check.shape(scales, shape.with(blocked, Dim.of(Math.ceilDiv(shape.size(blocked), blockSize))));

    Value extent = b.index(shape.size(axis));
    Value given = node.sizes(1);
    Value ids = b.checked(b.select(b.less(given, 0), b.add(given, extent), given), extent);
    Value table =
        inBytes && !node.has(3) && axis == 0 && blocked == 1
            ? symmetric(data, bits, scales, blockSize, b)
            : null;
    if (table != null) {
      Value rows = b.emit(new DequantizeRows(table, b.flatten(ids)));
      return b.cast(b.reshapeTo(rows, b.shapeOf(ids), b.extent(table, 1)), scales.dtype());
    }
    Value blockIds = axis == blocked ? b.div(ids, b.index(blockSize)) : ids;
    Value positions = b.div(b.iota(b.index(shape.size(blocked))), b.index(blockSize));
    int moved = blocked < axis ? blocked : blocked + ids.rank() - 1;
    UnaryOperator<Value> spread = each -> axis == blocked ? each : b.gather(each, positions, moved);

    Value steps = picked(data, bits, shape, ids, axis, b);
    if (node.has(3)) {
      Check.alike(data, node.input(3));
      steps =
          b.sub(
              steps, spread.apply(picked(node.input(3), bits, scales.shape(), blockIds, axis, b)));
    } else if (inBytes) {
      steps = b.add(steps, -(1 << (bits - 1)));
    }
    Value factors = spread.apply(b.cast(b.gather(scales, blockIds, axis), DType.F32));
    return b.cast(b.mul(steps, factors), scales.dtype());
  }

  /**
   * A matrix of whole blocks as the same constant that {@code MatMulNBits} makes of it, so that a
   * tied output layer shares it. Null for any other table.
   */
  private static @Nullable Value symmetric(
      Value packed, int bits, Value scales, int blockSize, Builder b) {
    if (!packed.isConstant()
        || !scales.isConstant()
        || packed.rank() != 2
        || (bits != 4 && bits != Byte.SIZE)) return null;
    long depth = packed.shape().size(1) * Byte.SIZE / bits;
    if (depth % blockSize != 0 || scales.shape().count() < 2 || blockSize % Byte.SIZE != 0)
      return null;
    Value stored = PackedBits.unpack(packed, bits, depth, b);
    Value real =
        new QdqParameters(scales, b.scalar(stored.dtype(), 1 << (bits - 1)), 1, blockSize)
            .dequantize(stored, b);
    return real.producer() instanceof Dequantize(Value table) ? table : null;
  }

  /** Some slices of a table as f32. The shape is that of its numbers, however they are packed. */
  private static Value picked(Value table, int bits, Shape shape, Value ids, int axis, Builder b) {
    int last = shape.rank() - 1;
    long length = shape.size(last);
    Check.shape(
        table,
        table.dtype() == DType.U8
            ? shape.with(last, Dim.of(Math.ceilDiv(length * bits, Byte.SIZE)))
            : shape);
    Value bytes = table.dtype() == DType.U8 ? table : Value.of(PackedBits.pack(table.tensor()));
    Value numbers =
        axis == last
            ? b.gather(PackedBits.floats(bytes, bits, length, b), ids, axis)
            : PackedBits.floats(b.gather(bytes, ids, axis), bits, length, b);
    return table.dtype().isSigned() ? b.add(numbers, (double) table.dtype().min()) : numbers;
  }
}
