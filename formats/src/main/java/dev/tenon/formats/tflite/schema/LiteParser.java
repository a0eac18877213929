package dev.tenon.formats.tflite.schema;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.LiteModel.Entry;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedMap;
import java.util.function.Supplier;

/** Parses a .tflite file, and checks every position in it. The numbers are the schema's slots. */
public final class LiteParser {
  /** The four bytes at offset 4 of every file. */
  public static final String MAGIC = "TFL3";

  private final MemorySegment file;
  private final FlatTable root;
  private final List<FlatTable> codes;
  private final List<FlatTable> buffers;
  private final TensorParser tensors = new TensorParser(this::buffer);

  private LiteParser(MemorySegment file) {
    this.file = file;
    root =
        FlatTable.root(
            file.asSlice(0, Math.min(file.byteSize(), Integer.MAX_VALUE - 8)).asByteBuffer());
    codes = root.tables(1);
    buffers = root.tables(4);
  }

  /** Constants stay in the file's memory, and are not read. */
  public static LiteModel parse(MemorySegment file) {
    return within(() -> "the .tflite", () -> new LiteParser(file).model());
  }

  /** Reads one part of the file, and names it if an offset in it leads nowhere. */
  static <T> T within(Supplier<String> part, Supplier<T> step) {
    try {
      return step.get();
    } catch (IndexOutOfBoundsException e) {
      throw damaged("%s is cut short or damaged", part.get());
    }
  }

  static Refusal damaged(String format, Object... arguments) {
    return Code.DAMAGED_FILE.refuse(format, arguments).hint("copy or convert the model again");
  }

  private LiteModel model() {
    if (root.integer(0, 0) != LiteSerializer.SCHEMA_VERSION) {
      throw Code.WRONG_FORMAT.refuse(
          "version %d of the .tflite schema is not known", root.integer(0, 0));
    }
    List<Subgraph> subgraphs = root.tables(2).stream().map(this::subgraph).toList();
    if (subgraphs.isEmpty()) throw damaged("the .tflite has no subgraph");
    List<Entry> signatures =
        root.tables(7).stream().map(each -> signature(each, subgraphs)).toList();
    AppendixParser rest = new AppendixParser(file, root);
    SequencedMap<String, Tensor> metadata = new LinkedHashMap<>();
    for (FlatTable entry : root.tables(6)) {
      String name = entry.string(0);
      Tensor value =
          within(() -> "the metadata '" + name + "'", () -> bytes(buffer(entry.integer(1, 0))));
      Tensor first = metadata.putIfAbsent(name, value);
      // The version is computed anew, and some tools append theirs to the converter's.
      if (first != null && !name.equals(LiteModel.MIN_RUNTIME) && !first.equals(value))
        rest.report("the second metadata named '" + name + "'");
    }
    List<Tensor> unnamed = root.integers(5).stream().map(index -> bytes(buffer(index))).toList();
    String description = root.string(3);
    Tensor archive = Archive.find(file);
    return new LiteModel(
        subgraphs,
        signatures,
        metadata,
        description,
        archive,
        rest.parse(subgraphs, unnamed, archive));
  }

  private static Entry signature(FlatTable signature, List<Subgraph> subgraphs) {
    String name = signature.string(2);
    return within(
        () -> "the signature '" + name + "'",
        () -> {
          int index = signature.integer(4, 0);
          Subgraph graph = subgraphs.get(index);
          signature.copies((long) graph.inputs().size() + graph.outputs().size());
          return new Entry(
              name,
              index,
              names(signature.tables(0), graph, graph.inputs()),
              names(signature.tables(1), graph, graph.outputs()));
        });
  }

  /** In the subgraph's order, which is what callers that ignore signatures go by. */
  private static SequencedMap<String, Integer> names(
      List<FlatTable> entries, Subgraph graph, List<Integer> order) {
    SequencedMap<String, Integer> names = new LinkedHashMap<>();
    // A tensor that is given under several names stands in the order once for each.
    Map<Integer, Deque<Integer>> places = new HashMap<>();
    for (int i = 0; i < order.size(); i++)
      places.computeIfAbsent(order.get(i), _ -> new ArrayDeque<>()).add(i);
    Map<Integer, Integer> first = new HashMap<>();
    places.forEach((tensor, all) -> first.put(tensor, all.getFirst()));
    IdentityHashMap<FlatTable, Integer> positions = new IdentityHashMap<>();
    for (FlatTable entry : entries) {
      int tensor = entry.integer(1, 0);
      Deque<Integer> free = places.get(tensor);
      positions.put(
          entry,
          free == null || free.isEmpty() ? first.getOrDefault(tensor, -1) : free.removeFirst());
    }
    entries.stream()
        .sorted(Comparator.comparing(positions::get))
        .forEach(
            entry ->
                names.put(
                    entry.string(0),
                    Objects.checkIndex(entry.integer(1, 0), graph.tensors().size())));
    return names;
  }

  private Subgraph subgraph(FlatTable graph) {
    List<Slot> slots = tensors.parse(graph.tables(0));
    List<FlatTable> tables = graph.tables(3);
    List<Operator> operators = new ArrayList<>();
    for (FlatTable table : tables) {
      Operator operator = within(() -> "operator " + operators.size(), () -> operator(table));
      Supplier<String> user = () -> "operator %d (%s)".formatted(operators.size(), operator.name());
      checkPositions(operator.inputs(), LiteModel.ABSENT, slots, user);
      checkPositions(operator.outputs(), 0, slots, user);
      checkPositions(operator.intermediates(), 0, slots, user);
      operators.add(operator);
    }
    checkPositions(graph.integers(1), 0, slots, () -> "an input");
    checkPositions(graph.integers(2), 0, slots, () -> "an output");
    return new Subgraph(graph.string(4), slots, graph.integers(1), graph.integers(2), operators);
  }

  private static void checkPositions(
      List<Integer> positions, int least, List<Slot> slots, Supplier<String> user) {
    for (int position : positions) {
      if (position < least || position >= slots.size()) {
        throw damaged(
            "%s refers to tensor %d, but there are %d", user.get(), position, slots.size());
      }
    }
  }

  private Operator operator(FlatTable operator) {
    FlatTable code = codes.get(operator.integer(0, 0));
    // The code outgrew its byte, and old files have only that.
    int number = Math.max(code.smallInteger(0), code.integer(3, 0));
    Builtin builtin = Builtin.of(number);
    String name = builtin == Builtin.CUSTOM ? code.string(1) : "";
    if (builtin.ordinal() != number) {
      // Options cannot be copied without knowing their fields.
      name = Operator.NEWER + number;
      if (!operator.has(4) && !operator.has(12)) builtin = Builtin.CUSTOM;
    }
    return new Operator(
        Options.read(builtin, operator),
        code.integer(2, 1),
        operator.integers(1),
        operator.integers(2),
        name,
        bytes(inlineOrAfter(operator, 5, 9)),
        operator.integers(8));
  }

  private MemorySegment buffer(int index) {
    return inlineOrAfter(buffers.get(index), 0, 1);
  }

  /** Bytes are in the FlatBuffer, or, in a file of more than 2 GB, at an offset after it. */
  private MemorySegment inlineOrAfter(FlatTable table, int vector, int offset) {
    return table.longInteger(offset) > 1
        ? file.asSlice(table.longInteger(offset), table.longInteger(offset + 1))
        : table.bytes(vector);
  }

  static Tensor bytes(MemorySegment data) {
    return Tensor.wrap(TensorType.of(DType.U8, data.byteSize()), data);
  }
}
