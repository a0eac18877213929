package dev.tenon.formats.tensorflow.lower;

import static dev.tenon.formats.tensorflow.graph.Lowers.Support.RUNS;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Strings.FeatureCross;
import dev.tenon.core.nn.Strings.HashBytes;
import dev.tenon.core.nn.Strings.Print;
import dev.tenon.core.nn.Strings.RowCoordinates;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;

/** Hashes of strings, and crosses of features. */
final class HashOps {
  private static final String SEPARATOR = "_X_";

  /** A feature as a vector of values, the row of each, and the number of rows. */
  private record Column(Value values, Value rows, Value count, boolean isDense) {
    static Column dense(Value matrix, Builder b) {
      Check.rank(matrix, 2);
      Value rows = b.broadcastTo(b.expandDims(b.iota(b.extent(matrix, 0)), 1), b.shapeOf(matrix));
      return new Column(b.flatten(matrix), b.flatten(rows), b.extent(matrix, 0), true);
    }

    static Column sparse(Value indices, Value values, Value shape, Builder b) {
      return new Column(
          values,
          b.gather(indices, b.index(0), 1),
          b.cast(b.gather(shape, b.index(0), 0), DType.I32),
          false);
    }

    static Column ragged(Value values, Value splits, Builder b) {
      List<Value> coordinates = b.emitAll(new RowCoordinates(splits));
      return sparse(coordinates.getFirst(), values, coordinates.getLast(), b);
    }

    Column with(Value others) {
      return new Column(others, rows, count, isDense);
    }
  }

  private HashOps() {}

  @Lowers(
      value = {"StringToHashBucket", "StringToHashBucketFast", "StringToHashBucketStrong"},
      support = RUNS)
  static Value bucket(TfNode node, Builder b) {
    HashBytes.Kind kind =
        node.is("StringToHashBucket")
            ? HashBytes.Kind.MURMUR
            : node.is("StringToHashBucketFast") ? HashBytes.Kind.FARM : HashBytes.Kind.SIP;
    long buckets = node.attribute("num_buckets").getI();
    Check.that(buckets > 0, "there are %d buckets", buckets);
    Check.type(DType.STRING::equals, node.input(0));
    return b.emit(
        new HashBytes(
            kind, node.input(0), LongStream.of(node.integers("key")).boxed().toList(), buckets));
  }

  /** A row of several strings is hashed by way of their hashes. */
  @Lowers(value = "Fingerprint", support = RUNS)
  static Value fingerprint(TfNode node, Builder b) {
    Check.that(
        node.input(1).isConstant() && node.strings(1).equals(List.of("farmhash64")),
        "the method must be farmhash64");
    Check.leastRank(node.input(0), 1);
    Value rows = b.flatten(node.input(0), 1);
    Value hashes = farmHash(rows, b);
    if (rows.dtype() == DType.STRING)
      hashes =
          b.select(
              b.equal(b.extent(rows, 1), 1),
              b.reduce(Reduce.Kind.SUM, hashes, List.of(1), false),
              farmHash(hashes, b));
    return b.emit(new Bitcast(hashes, DType.U8));
  }

  private static Value farmHash(Value x, Builder b) {
    return b.emit(new HashBytes(HashBytes.Kind.FARM, x, List.of(), 0));
  }

  @Lowers(
      value = {"SparseCross", "SparseCrossV2", "SparseCrossHashed"},
      outputs = {"output_indices", "output_values", "output_shape"},
      support = RUNS,
      limits = "no strong hash of dense integers")
  static List<Value> sparseCross(TfNode node, Builder b) {
    int sparse = node.integer("N");
    int end = 3 * sparse + node.attribute("dense_types").getList().getTypeCount();
    List<Column> columns = new ArrayList<>();
    for (int i = 0; i < sparse; i++)
      columns.add(
          Column.sparse(node.input(i), node.input(sparse + i), node.input(2 * sparse + i), b));
    for (int i = 3 * sparse; i < end; i++) columns.add(Column.dense(node.input(i), b));
    return StringOps.sparse(
        switch (node.op()) {
          case "SparseCrossV2" -> joined(columns, node.input(end), b);
          case "SparseCrossHashed" ->
              cross(
                  columns.stream().map(each -> salted(each, node, end + 1, b)).toList(),
                  StringOps.scalar(""),
                  b.reshape(node.input(end)),
                  b);
          default -> crossByAttributes(node, columns, b);
        },
        b);
  }

  /** Of a sparse integer, TensorFlow hashes only the low four bytes. */
  private static Column salted(Column column, TfNode node, int input, Builder b) {
    boolean strong = node.constant(input) != 0;
    Value x = column.values;
    if (x.dtype() != DType.STRING && column.isDense) {
      if (strong)
        throw Code.UNSUPPORTED_OP
            .refuse("a strong hash of dense integers is not supported")
            .hint("cross them as strings");
      return column;
    }
    if (x.dtype() != DType.STRING) x = b.slice(b.emit(new Bitcast(x, DType.I32)), 1, 0, 1);
    return column.with(
        strong
            ? b.emit(
                new HashBytes(
                    HashBytes.Kind.SIP,
                    x,
                    LongStream.of(node.constants(input + 1)).boxed().toList(),
                    0))
            : farmHash(x, b));
  }

  @Lowers(
      value = "RaggedCross",
      outputs = {"output_values", "output_row_splits"},
      support = RUNS)
  static List<Value> raggedCross(TfNode node, Builder b) {
    int ragged = node.attribute("ragged_values_types").getList().getTypeCount();
    int sparse = node.integer("Nsparse");
    int nextRagged = 0;
    int nextSparse = 2 * ragged;
    int nextDense = nextSparse + 3 * sparse;
    List<Column> columns = new ArrayList<>();
    String order = node.string("input_order");
    for (int i = 0; i < order.length(); i++) {
      columns.add(
          switch (order.charAt(i)) {
            case 'R' -> Column.ragged(node.input(nextRagged), node.input(ragged + nextRagged++), b);
            case 'S' ->
                Column.sparse(
                    node.input(nextSparse),
                    node.input(nextSparse + sparse),
                    node.input(2 * sparse + nextSparse++),
                    b);
            default -> Column.dense(node.input(nextDense++), b);
          });
    }
    List<Value> rows = crossByAttributes(node, columns, b);
    return List.of(rows.getFirst(), b.cast(rows.getLast(), node.dtype("out_row_splits_type")));
  }

  /** The key starts each chain of hashes, so it is a feature that every row has once. */
  private static List<Value> crossByAttributes(TfNode node, List<Column> columns, Builder b) {
    if (!node.flag("hashed_output", false)) return joined(columns, StringOps.scalar(SEPARATOR), b);
    Check.that(!columns.isEmpty(), "there is nothing to cross");
    Value keys =
        b.broadcastTo(integer(node, "hash_key"), b.vector(columns.getFirst().count, b.index(1)));
    List<Column> hashes = new ArrayList<>(List.of(Column.dense(keys, b)));
    for (Column each : columns)
      hashes.add(each.values.dtype() == DType.STRING ? each.with(farmHash(each.values, b)) : each);
    return cross(hashes, StringOps.scalar(""), integer(node, "num_buckets"), b);
  }

  private static Value integer(TfNode node, String name) {
    return Value.of(Tensor.vector(DType.I64, node.attribute(name).getI()).reshape(Shape.SCALAR));
  }

  private static List<Value> joined(List<Column> columns, Value separator, Builder b) {
    return cross(
        columns.stream()
            .map(
                each -> each.with(b.emit(new Print(each.values, Print.Notation.FIXED, "", -1, -1))))
            .toList(),
        separator,
        b.index(0),
        b);
  }

  private static List<Value> cross(
      List<Column> columns, Value separator, Value buckets, Builder b) {
    Check.that(!columns.isEmpty(), "there is nothing to cross");
    Value count = columns.getFirst().count;
    for (Column each : columns.subList(1, columns.size()))
      b.require(b.equal(each.count, count), "the features must have the same number of rows");
    return b.emitAll(
        new FeatureCross(
            columns.stream().map(Column::values).toList(),
            columns.stream().map(Column::rows).toList(),
            count,
            separator,
            buckets));
  }
}
