package dev.tenon.formats.tflite.schema;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.LongStream;

/**
 * Accounts for each field and each byte of a .tflite that {@link LiteParser} does not read. The
 * numbers are the schema's slots.
 */
final class AppendixParser {
  private static final int CUSTOM_QUANTIZATION = 1;

  /** A gap this small between two parts of the file is padding, whatever it holds. */
  private static final int MOST_PADDING = 64;

  private final MemorySegment file;
  private final FlatTable root;
  private final Map<Tensor, Bytecode> bytecode = new HashMap<>();
  private final Set<String> unwritable = new LinkedHashSet<>();

  /** The end of each part that is found by its offset in the file, by that offset. */
  private final TreeMap<Long, Long> placed = new TreeMap<>();

  private boolean hasOtherCustomOperators;

  AppendixParser(MemorySegment file, FlatTable root) {
    this.file = file;
    this.root = root;
  }

  /** Call this when all else has been read, since that shows where the FlatBuffer ends. */
  Appendix parse(List<Subgraph> subgraphs, List<Tensor> unnamedMetadata, Tensor archive) {
    checkFields(root, 10, "the model");
    if (!root.tables(8).isEmpty() || !root.tables(9).isEmpty())
      unwritable.add("buffers in other files");
    for (FlatTable code : root.tables(1)) {
      checkFields(code, 4, "an operator code");
      code.bytes(1);
    }
    for (FlatTable buffer : root.tables(4)) {
      checkFields(buffer, 3, "a buffer");
      buffer.bytes(0);
      place(buffer.longInteger(1), buffer.longInteger(2));
    }
    List<FlatTable> metadata = root.tables(6);
    metadata.forEach(entry -> checkFields(entry, 2, "a metadata entry"));
    for (FlatTable signature : root.tables(7)) {
      checkFields(signature, 5, "a signature");
      signature.bytes(3);
    }
    List<FlatTable> graphs = root.tables(2);
    for (int i = 0; i < graphs.size(); i++) subgraph(graphs.get(i), subgraphs.get(i));
    Tensor trailer = trailer(file.byteSize() - archive.count());
    return new Appendix(bytecode, unnamedMetadata, trailer, List.copyOf(unwritable));
  }

  void report(String part) {
    unwritable.add(part);
  }

  private void subgraph(FlatTable table, Subgraph graph) {
    checkFields(table, 6, "a subgraph");
    for (FlatTable tensor : table.tables(0)) {
      checkFields(tensor, 11, "a tensor");
      tensor.table(4).ifPresent(this::quantization);
    }
    List<FlatTable> operators = table.tables(3);
    for (int i = 0; i < operators.size(); i++) operator(operators.get(i), graph.operators().get(i));
  }

  private void quantization(FlatTable table) {
    checkFields(table, 7, "a tensor's quantization");
    if (table.smallInteger(4) == CUSTOM_QUANTIZATION) unwritable.add("custom quantization");
  }

  private void operator(FlatTable table, Operator operator) {
    checkFields(table, 14, operator.name());
    table.bytes(7);
    place(table.longInteger(9), table.longInteger(10));
    Builtin builtin = operator.builtin();
    table
        .table(builtin.optionsSlot() + 1)
        .filter(_ -> builtin.optionsTag() != 0)
        .filter(_ -> table.smallInteger(builtin.optionsSlot()) == builtin.optionsTag())
        .ifPresent(options -> checkFields(options, builtin.fields().size(), operator.name()));
    if (builtin != Builtin.CUSTOM) {
      if (operator.customOptions().count() > 0) unwritable.add("custom options on " + builtin);
      return;
    }
    if (!operator.intermediates().isEmpty())
      unwritable.add("the intermediate tensors of " + operator.name());
    if (!operator.name().equals(Bytecode.OPERATOR)) {
      hasOtherCustomOperators = true;
      return;
    }
    Bytecode.find(operator.customOptions(), file)
        .ifPresentOrElse(
            found -> {
              bytecode.put(operator.customOptions(), found);
              place(found.offset(), found.code().count());
            },
            () -> unwritable.add("a " + Bytecode.OPERATOR + " whose bytecode cannot be found"));
  }

  private void checkFields(FlatTable table, int known, String owner) {
    if (table.hasAnyFrom(known))
      unwritable.add("a field of " + owner + " that is newer than Tenon");
  }

  private void place(long offset, long size) {
    if (offset > 1 && size > 0 && offset <= file.byteSize() - size)
      placed.merge(offset, offset + size, Math::max);
  }

  /** The bytes between the last known part and the end, unless they are all zeros. */
  private Tensor trailer(long end) {
    long known = root.reach();
    for (Map.Entry<Long, Long> part : placed.entrySet()) {
      if (part.getKey() - known > MOST_PADDING && holdsData(known, part.getKey()))
        unwritable.add("data after the FlatBuffer that nothing known points to");
      known = Math.max(known, part.getValue());
    }
    if (!holdsData(known, end)) return Operator.NO_BYTES;
    if (hasOtherCustomOperators)
      unwritable.add("data after the FlatBuffer that a custom operator may point to");
    return LiteParser.bytes(file.asSlice(known, end - known));
  }

  private boolean holdsData(long from, long to) {
    return LongStream.range(from, to).anyMatch(at -> file.get(JAVA_BYTE, at) != 0);
  }
}
