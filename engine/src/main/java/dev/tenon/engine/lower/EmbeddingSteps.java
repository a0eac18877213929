package dev.tenon.engine.lower;

import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Integers.DequantizeRows;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.View;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.List;
import java.util.Objects;

/** The steps that pick rows of a quantized table, and widen only those. */
final class EmbeddingSteps {
  private EmbeddingSteps() {}

  /** Writes one row as floats. */
  private interface Rows {
    void unpack(long row, MemorySegment target, long offset);
  }

  @Plans(openSizes = true)
  static boolean dequantizeRows(DequantizeRows op, PlanSite site) {
    BlockWeights blocks = BlockWeights.of(op.table());
    if (blocks != null) return lookUp(blocks, op.ids(), site);
    Quantization q = Objects.requireNonNull(op.table().type().quantization());
    if (!op.table().isConstant() || q.axis() > 0 || q.blockSize() > 0) return false;
    if (!IndexSteps.isIndex(op.ids())) return false;
    Tensor table = op.table().tensor();
    // A table that is packed in its file is unpacked once for all plans.
    MemorySegment bytes =
        table.pendingDepth() == 0
            ? table.bytes()
            : site.builder.constant(table.as(table.type().with(table.dtype()))).buffer().memory();
    long width = table.shape().from(1).count();
    Rows rows =
        (row, target, offset) -> {
          double scale = q.scales().get(q.axis() < 0 ? 0 : (int) row);
          for (long i = 0; i < width; i++)
            target.set(
                ValueLayout.JAVA_FLOAT_UNALIGNED,
                offset + i * Float.BYTES,
                (float) (scale * bytes.get(ValueLayout.JAVA_BYTE, row * width + i)));
        };
    return add(table, rows, op.ids(), site);
  }

  /** Reads the panels, which a tied output layer shares. */
  static boolean lookUp(BlockWeights table, Value ids, PlanSite site) {
    return IndexSteps.isIndex(ids)
        && add(table.stored(), table.pack(site.builder)::unpack, ids, site);
  }

  private static boolean add(Tensor table, Rows rows, Value ids, PlanSite site) {
    View picks = site.storage.plain(ids);
    View result = View.allocate(Encoding.F32, site.extents());
    long extent = table.shape().size(0);
    long rowBytes = table.count() / extent * Float.BYTES;
    site.java(
        "embedding",
        List.of(picks.buffer(), result.buffer()),
        () -> {
          for (long i = 0, count = picks.count(); i < count; i++)
            rows.unpack(
                Check.index(IndexSteps.index(picks, i), extent),
                result.buffer().memory(),
                i * rowBytes);
        });
    return site.is(result);
  }
}
