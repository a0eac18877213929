package dev.tenon.engine.lower;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.kernel.GemmKernel;
import dev.tenon.engine.kernel.GemmKernel.Right;
import dev.tenon.engine.kernel.GemmTypes;
import dev.tenon.engine.kernel.RegisterTile;
import dev.tenon.engine.lower.TaskSplit.Piece;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.KernelCall.Argument;
import dev.tenon.engine.plan.PlanBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/**
 * A general matrix multiplication (GEMM), cut into blocks whose part of the right matrix stays in
 * the cache. Each block is one call of a {@link GemmKernel}.
 */
final class Gemm {
  private final PlanBuilder builder;
  private final GemmInput rows;
  private final GemmKernel.Left left;
  private final RegisterTile tile;
  private final Right right;
  private final Argument rightStart;
  private final long columns;
  private final boolean packed;

  private Gemm(
      PlanBuilder builder,
      GemmInput rows,
      RegisterTile tile,
      Right right,
      Argument rightStart,
      long columns,
      boolean packed) {
    this.builder = builder;
    this.rows = rows;
    this.left = rows.left();
    this.tile = tile;
    this.right = right;
    this.rightStart = rightStart;
    this.columns = columns;
    this.packed = packed;
  }

  /** The name in profiles of a product on such an input. */
  static String kernel(Encoding input) {
    return input.equals(Encoding.F32) ? "product" : Peaks.INTEGER + " product";
  }

  static RegisterTile tile(PlanBuilder builder, GemmInput rows, long columns) {
    Optional<RegisterTile> onUnit =
        builder.machine().tiles() && rows.arithmetic() == GemmTypes.BYTES
            ? RegisterTile.forTileUnit(rows.left(), rows.line().count())
            : Optional.empty();
    return onUnit.orElseGet(
        () -> RegisterTile.choose(builder.machine(), rows.arithmetic(), rows.count(), columns));
  }

  /** With some output channels of a constant filter. */
  static Gemm of(
      PlanBuilder builder, GemmInput rows, Weights filter, long firstChannel, long channels) {
    RegisterTile tile = tile(builder, rows, channels);
    PackedWeights packing =
        new PackedWeights(
            filter,
            firstChannel,
            channels,
            (int) rows.run().count(),
            tile.vectors() * builder.machine().lanes(),
            rows.arithmetic());
    return packed(
        builder, rows, tile, packing.element(), new Argument(packing.pack(builder), 0), channels);
  }

  /** With panels as wide as the tile, one after the other. */
  static Gemm packed(
      PlanBuilder builder,
      GemmInput rows,
      RegisterTile tile,
      Element element,
      Argument panels,
      long columns) {
    long step = (long) tile.vectors() * builder.machine().lanes() * element.bytes();
    return new Gemm(
        builder,
        rows,
        tile,
        new Right(element, step, step * rows.left().steps()),
        panels,
        columns,
        true);
  }

  /** With a matrix of floats as it lies, whose lanes are adjacent. */
  static Gemm of(PlanBuilder builder, GemmInput rows, View matrix) {
    RegisterTile tile = tile(builder, rows, matrix.size(1));
    Right right =
        new Right(
            Element.F32, matrix.stride(0), (long) tile.vectors() * builder.machine().vectorBytes());
    return new Gemm(builder, rows, tile, right, Argument.of(matrix), matrix.size(1), false);
  }

  /** The same product on other matrices of the same layout. */
  Gemm at(View otherLeft, Argument otherRight) {
    return new Gemm(builder, rows.at(otherLeft), tile, right, otherRight, columns, packed);
  }

  Gemm at(View otherLeft) {
    return at(otherLeft, rightStart);
  }

  /** For a product with a constant filter, whether no weight is NaN or infinite. */
  boolean hasFiniteFilter() {
    return PackedWeights.isFinite(Objects.requireNonNull(rightStart.buffer()));
  }

  /** A block starts at a multiple of this. */
  long panelWidth() {
    return (long) tile.vectors() * builder.machine().lanes();
  }

  long cycles() {
    return cycles(builder, tile, rows.count(), left.steps(), columns);
  }

  static long cycles(PlanBuilder builder, RegisterTile tile, long rows, long steps, long columns) {
    return rows
        * Math.ceilDiv(columns, builder.machine().lanes())
        * (steps / (tile.steps() > 1 ? 4 : 1) + 8)
        / (rows < 4 ? 1 : 2);
  }

  List<List<KernelCall>> tasks(BoundEpilogue whole) {
    return tasks(whole, TaskSplit.count(builder, cycles()));
  }

  /** At least so many tasks, if the product is large enough. */
  List<List<KernelCall>> tasks(BoundEpilogue whole, long count) {
    long rightBytes = left.steps() * columns * right.element().bytes();
    // Two blocks are in the cache at a time, the second being prefetched, with the left's rows.
    long blocks =
        rows.count() <= tile.rows()
            ? 1
            : Math.ceilDiv(rightBytes, builder.machine().cacheBytes() / 4);
    // Threads share the smaller matrix.
    if (rightBytes > 4 * left.steps() * rows.count()) blocks = Math.max(blocks, count);
    List<Piece> across = TaskSplit.cut(columns, blocks, panelWidth());
    List<List<KernelCall>> tasks = new ArrayList<>();
    for (Piece block : across) {
      for (Piece band :
          TaskSplit.cut(rows.count(), Math.ceilDiv(count, across.size()), tile.rows())) {
        tasks.add(
            List.of(
                call(
                    band.first(),
                    block.first(),
                    whole
                        .slice(0, band.first(), band.length())
                        .slice(1, block.first(), block.length()))));
      }
    }
    return tasks;
  }

  /** Computes one block. Each band of rows prefetches its share of the weights that come next. */
  KernelCall call(long row, long column, BoundEpilogue block) {
    Argument panels = rightStart.plus(column / panelWidth() * right.panelStride());
    long next =
        packed && rows.count() > tile.rows()
            ? Math.ceilDiv(block.size(1), panelWidth()) * right.panelStride()
            : 0;
    long share = next * block.size(0) / rows.count();
    return block.call(
        epilogue ->
            new GemmKernel(
                rows.arithmetic(),
                tile,
                block.size(0),
                block.size(1),
                left,
                right,
                share,
                false,
                epilogue),
        Argument.of(rows.start()).plus(rows.table() == null ? row * rows.line().stride() : 0),
        new Argument(rows.table(), 4 * row),
        panels,
        panels.plus(next + next * row / rows.count()));
  }
}
