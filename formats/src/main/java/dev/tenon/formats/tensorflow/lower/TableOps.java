package dev.tenon.formats.tensorflow.lower;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Searches.NonZero;
import dev.tenon.core.nn.Shapes.Range;
import dev.tenon.core.nn.Tables.Lookup;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.tensorflow.data.Protos;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import dev.tenon.formats.tensorflow.graph.TfValue;
import dev.tenon.formats.tensorflow.graph.VariableStore;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;

/** Hash tables. Each is a variable of keys and one of values, frozen like any that is only read. */
final class TableOps {
  /** What a text file's key_index or value_index may be, besides a column. */
  private static final int WHOLE_LINE = -2;

  private static final int LINE_NUMBER = -1;

  private TableOps() {}

  @Lowers({"HashTable", "HashTableV2"})
  static TfValue.Table table(TfNode node, Builder b) {
    return new TfValue.Table(
        node.resourceName(), node.dtype("key_dtype"), node.dtype("value_dtype"));
  }

  @Lowers({
    "MutableHashTable",
    "MutableHashTableV2",
    "MutableHashTableOfTensors",
    "MutableHashTableOfTensorsV2"
  })
  static TfValue mutableTable(TfNode node, Builder b) {
    TfValue.Table table = table(node, b);
    Shape value =
        node.has("value_shape") ? Protos.shape(node.attribute("value_shape").getShape()) : null;
    Shape values = value == null ? Shape.of(0) : Shape.of(0).concat(value);
    node.importer()
        .variables()
        .offer(table.keys(), Tensor.zeros(TensorType.of(table.keyType(), 0)));
    node.importer()
        .variables()
        .offer(table.values(), Tensor.zeros(new TensorType(table.valueType(), values)));
    return table;
  }

  @Lowers({"LookupTableImport", "LookupTableImportV2", "InitializeTable", "InitializeTableV2"})
  static void replace(TfNode node, Builder b) {
    storeDistinct(node, node.input(1), node.input(2), b);
  }

  @Lowers(
      value = {"LookupTableInsert", "LookupTableInsertV2"},
      limits = "converts unless the table has strings")
  static void insert(TfNode node, Builder b) {
    List<Value> old = contents(node, b);
    Value keys = b.reshape(node.input(1), -1);
    Value rows =
        b.vector(b.shapeOf(keys), b.extents(old.getLast(), Axes.range(1, old.getLast().rank())));
    storeDistinct(
        node,
        b.concat(List.of(old.getFirst(), keys), 0),
        b.concat(List.of(old.getLast(), b.reshape(node.input(2), rows)), 0),
        b);
  }

  @Lowers(value = "LookupTableRemoveV2", limits = "converts unless the table has strings")
  static void remove(TfNode node, Builder b) {
    List<Value> old = contents(node, b);
    Value found = positions(b.reshape(node.input(1), -1), old.getFirst(), b);
    store(node, old, b.less(found, b.index(0)), b);
  }

  @Lowers({"LookupTableFind", "LookupTableFindV2"})
  static Value find(TfNode node, Builder b) {
    List<Value> table = contents(node, b);
    Value values = table.getLast();
    Value otherwise = node.input(2);
    if (values.rank() == 1 && otherwise.rank() == 0)
      return b.emit(new Lookup(table.getFirst(), values, node.input(1), otherwise));
    // A value or the default is a tensor. The row in front stands for a key that is missing.
    Value row = b.add(positions(table.getFirst(), node.input(1), b), 1);
    Value blank =
        b.broadcastTo(
            b.zeros(values.dtype(), Shape.SCALAR),
            b.vector(b.index(1), b.extents(values, Axes.range(1, values.rank()))));
    Value found = b.emit(new Gather(b.concat(List.of(blank, values), 0), row, 0, 0));
    Value missing = b.equal(row, b.index(0));
    while (missing.rank() < found.rank()) missing = b.expandDims(missing, missing.rank());
    return b.select(missing, otherwise, found);
  }

  @Lowers({"LookupTableSize", "LookupTableSizeV2"})
  static Value size(TfNode node, Builder b) {
    return b.cast(b.extent(contents(node, b).getFirst(), List.of(0)), DType.I64);
  }

  @Lowers(
      value = {"LookupTableExport", "LookupTableExportV2"},
      outputs = {"keys", "values"})
  static List<Value> contents(TfNode node, Builder b) {
    VariableStore variables = node.importer().variables();
    return List.of(
        variables.read(handle(node).keys(), b), variables.read(handle(node).values(), b));
  }

  @Lowers({"InitializeTableFromTextFile", "InitializeTableFromTextFileV2"})
  static void readVocabulary(TfNode node, Builder b) {
    String name = new String(String.join("", node.strings(1)).getBytes(ISO_8859_1), UTF_8);
    Path file = node.importer().variables().assets().find(name);
    List<String> lines =
        List.of(
            new String(Disk.map(file).toArray(JAVA_BYTE), ISO_8859_1)
                .replace("\r", "")
                .split("\n"));
    if (lines.equals(List.of(""))) lines = List.of();
    int wanted = node.integer("vocab_size", -1);
    if (wanted > lines.size())
      throw Code.DAMAGED_FILE.refuse("%s has %d lines, not %d", file, lines.size(), wanted);
    if (wanted >= 0) lines = lines.subList(0, wanted);
    try {
      storeDistinct(
          node,
          column(node, lines, "key_index", handle(node).keyType()),
          column(node, lines, "value_index", handle(node).valueType()),
          b);
    } catch (NumberFormatException | IndexOutOfBoundsException e) {
      throw Code.DAMAGED_FILE.refuse(
          "%s has a line with a column missing, or with text for a number", file);
    }
  }

  private static Value column(TfNode node, List<String> lines, String attribute, DType type) {
    int index = node.integer(attribute);
    String delimiter = Pattern.quote(node.string("delimiter", "\t"));
    long offset = node.definition().attribute("offset").getI();
    TensorBuffer out = new TensorBuffer(TensorType.of(type, lines.size()));
    for (int i = 0; i < lines.size(); i++) {
      String cell =
          switch (index) {
            case WHOLE_LINE -> lines.get(i);
            case LINE_NUMBER -> Long.toString(i + offset);
            default -> lines.get(i).split(delimiter, -1)[index];
          };
      if (type == DType.STRING) out.setString(i, cell);
      else if (type == DType.F32) out.setDouble(i, Float.parseFloat(cell));
      // TensorFlow adds the offset to line numbers and to int32 cells, but not to int64 cells.
      else if (type == DType.I32 && index != LINE_NUMBER)
        out.setLong(i, Integer.parseInt(cell.strip()) + offset);
      else if (type.isFloat()) out.setDouble(i, Double.parseDouble(cell));
      else out.setLong(i, Long.parseLong(cell.strip()));
    }
    return Value.of(out.freeze());
  }

  /** Keeps the last entry for each key. */
  private static void storeDistinct(TfNode node, Value keys, Value values, Builder b) {
    store(node, List.of(keys, values), b.equal(positions(keys, keys, b), numbered(keys, b)), b);
  }

  private static void store(TfNode node, List<Value> contents, Value kept, Builder b) {
    Value rows = b.reshape(b.emit(new NonZero(kept)), -1);
    VariableStore variables = node.importer().variables();
    variables.write(handle(node).keys(), b.emit(new Gather(contents.getFirst(), rows, 0, 0)), b);
    variables.write(handle(node).values(), b.emit(new Gather(contents.getLast(), rows, 0, 0)), b);
  }

  /** Where each query is among the keys, or -1. */
  private static Value positions(Value keys, Value queries, Builder b) {
    return b.emit(new Lookup(keys, numbered(keys, b), queries, b.index(-1)));
  }

  private static Value numbered(Value keys, Builder b) {
    return keys.shape().isStatic()
        ? Value.of(Tensor.ofLongs(keys.type().with(DType.I32), i -> i))
        : b.emit(new Range(b.index(0), b.extent(keys, List.of(0)), b.index(1)));
  }

  private static TfValue.Table handle(TfNode node) {
    if (node.value(0) instanceof TfValue.Table table) return table;
    throw Code.UNSUPPORTED_OP.refuse(
        "%s is given a table that is only chosen at run time", node.op());
  }
}
