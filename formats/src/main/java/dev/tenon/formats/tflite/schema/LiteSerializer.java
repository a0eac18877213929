package dev.tenon.formats.tflite.schema;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.tensor.PackedBytes;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.tflite.schema.LiteModel.Entry;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Ranges;
import dev.tenon.formats.tflite.schema.LiteModel.Role;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.Set;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Writes a .tflite file. Only the graph is built in memory. Its buffers point past its end, where
 * the constants are then streamed one at a time. The numbers are the schema's slots.
 */
public final class LiteSerializer {
  static final int SCHEMA_VERSION = 3;
  private static final int ALIGNMENT = 16;
  private static final int LARGEST_BYTE_CODE = 127;

  private record OperatorCode(Builtin builtin, String customName, int version) {}

  /** Tensors share these vectors, which for weights are all zeros and 8 bytes a channel. */
  private final Map<List<Long>, Integer> zeroPoints = new HashMap<>();

  private final FlatBuilder out = new FlatBuilder();
  private final Map<OperatorCode, Integer> codes = new LinkedHashMap<>();

  /** Equal constants share a buffer. Numbers start at 1, since buffer 0 is the empty one. */
  private final Map<Tensor, Integer> buffers = new LinkedHashMap<>();

  /** Where each bytecode goes, by its offset and size in the source. Operators may share one. */
  private final Map<List<Long>, Placed> bytecode = new LinkedHashMap<>();

  /** The matrices that operators pick rows from. */
  private final List<Tensor> tables;

  private final Map<Tensor, Tensor> tied = new HashMap<>();

  private record Placed(long offset, Tensor code) {}

  private final LiteModel model;

  /** Whether buffers give offsets in the file instead of holding vectors. */
  private final boolean external;

  /** Where the constants start. */
  private final long base;

  private final byte[] header;
  private long dataBytes;

  /** The end of the constants, and then of the last bytecode. */
  private long end;

  /** How many of the first buffers hold metadata, which the runtime reads only from vectors. */
  private int metadataBuffers;

  /**
   * Offsets in the file are right only if {@code draft} is the same model, with the same layout.
   */
  private LiteSerializer(LiteModel model, boolean external, @Nullable LiteSerializer draft) {
    this.model = model;
    this.external = external;
    base = draft == null ? 0 : draft.header.length;
    end = draft == null ? 0 : base + draft.dataBytes + ALIGNMENT;
    tables = tables(model);
    header = header();
  }

  public static void write(LiteModel model, OutputStream stream) throws IOException {
    write(model, stream, Integer.MAX_VALUE - ALIGNMENT);
  }

  /**
   * A file larger than a FlatBuffer can be gives offsets instead, which runtimes read since 2.14.
   */
  static void write(LiteModel model, OutputStream stream, long largestFlatBuffer)
      throws IOException {
    LiteSerializer draft = new LiteSerializer(model, false, null);
    if (draft.header.length + draft.dataBytes + draft.end > largestFlatBuffer)
      draft = new LiteSerializer(model, true, null);
    boolean hasOffsets = draft.external || !draft.bytecode.isEmpty();
    (hasOffsets ? new LiteSerializer(model, draft.external, draft) : draft).stream(stream);
  }

  private void stream(OutputStream stream) throws IOException {
    stream.write(header);
    long position = 0;
    for (Tensor constant : buffers.keySet()) {
      MemorySegment data = PackedBytes.pack(constant);
      int lead = (int) (dataStart(position) - position);
      stream.write(
          ByteBuffer.allocate(lead)
              .order(LITTLE_ENDIAN)
              .putInt(lead - Integer.BYTES, (int) data.byteSize())
              .array());
      Disk.copy(data, stream);
      position += lead + data.byteSize();
    }
    stream.write(new byte[ALIGNMENT]); // XNNPACK may read this far past a constant.
    position += header.length + ALIGNMENT;
    for (Placed each : bytecode.values()) {
      stream.write(new byte[(int) (each.offset - position)]);
      Disk.copy(each.code.bytes(), stream);
      position = each.offset + each.code.count();
    }
    Tensor trailer = model.appendix().trailer();
    Disk.copy(trailer.bytes(), stream);
    Disk.copy(Archive.moved(model.archive(), position + trailer.count()).bytes(), stream);
  }

  /** The first aligned position that leaves room for a vector's length. */
  private static long dataStart(long position) {
    return Math.ceilDiv(position + Integer.BYTES, ALIGNMENT) * ALIGNMENT;
  }

  private SequencedMap<String, Tensor> metadata() {
    SequencedMap<String, Tensor> metadata = new LinkedHashMap<>(model.metadata());
    metadata.remove(LiteModel.BUFFER_LOCATION);
    if (external) {
      metadata.put(LiteModel.BUFFER_LOCATION, bytes("outside flatbuffers"));
    }
    return metadata;
  }

  private static Tensor bytes(String text) {
    return LiteParser.bytes(MemorySegment.ofArray(text.getBytes(UTF_8)));
  }

  private byte[] header() {
    out.prep(ALIGNMENT, 0); // Makes the header's length a multiple of the alignment.
    // Metadata goes first, where a vector's offset reaches it however large the file is.
    SequencedMap<String, Tensor> metadata = metadata();
    metadata.values().forEach(this::bufferOf);
    List<Integer> unnamed =
        model.appendix().unnamedMetadata().stream().map(this::bufferOf).toList();
    metadataBuffers = buffers.size();
    FlatBuilder.TableBuilder root =
        out.table()
            .integer(0, SCHEMA_VERSION, 0)
            .offset(2, out.tables(model.subgraphs(), this::subgraph))
            .offset(3, out.createString(model.description()))
            .offset(
                6,
                out.tables(
                    List.copyOf(metadata.entrySet()),
                    entry ->
                        out.table()
                            .offset(0, out.createString(entry.getKey()))
                            .integer(1, bufferOf(entry.getValue()), 0)
                            .end()))
            .offset(7, out.tables(model.signatures(), this::signature));
    if (!unnamed.isEmpty()) root.offset(5, out.integers(unnamed));
    root.offset(1, out.tables(List.copyOf(codes.keySet()), this::code));
    IntStream data =
        buffers.entrySet().stream().mapToInt(each -> buffer(each.getKey(), each.getValue()));
    root.offset(
        4,
        out.createVectorOfTables(
            IntStream.concat(IntStream.of(out.table().end()), data).toArray()));
    out.finish(root.end(), LiteParser.MAGIC);

    return out.sizedByteArray();
  }

  /** The builder counts offsets back from its end, so a negative one lies after it. */
  private int buffer(Tensor constant, int number) {
    long start = dataStart(dataBytes);
    dataBytes = start + Buffers.byteSize(constant);
    if (external && number > metadataBuffers)
      return out.table().longInteger(1, base + start).longInteger(2, dataBytes - start).end();
    return out.table().offset(0, (int) -Math.min(start - Integer.BYTES, Integer.MAX_VALUE)).end();
  }

  private int bufferOf(@Nullable Tensor data) {
    if (data == null || data.count() == 0) return 0;
    return buffers.computeIfAbsent(
        tied.computeIfAbsent(flat(data), this::asTable), _ -> buffers.size() + 1);
  }

  private static Tensor flat(Tensor data) {
    return data.as(TensorType.of(data.dtype(), data.count()));
  }

  /**
   * The embedding with the same elements, or else the constant itself. A source may store a tied
   * output layer's weights transposed, and only their bytes then show that they are the same.
   */
  private Tensor asTable(Tensor constant) {
    for (Tensor table : tables) {
      if (table.type().equals(constant.type())
          && (table.equals(constant) || table.bytes().mismatch(constant.bytes()) < 0)) return table;
    }
    return constant;
  }

  private static List<Tensor> tables(LiteModel model) {
    Set<Tensor> tables = new LinkedHashSet<>();
    for (Subgraph graph : model.subgraphs()) {
      for (Operator operator : graph.operators()) {
        int position =
            List.of(Builtin.GATHER, Builtin.EMBEDDING_LOOKUP).indexOf(operator.builtin());
        if (position < 0
            || position >= operator.inputs().size()
            || operator.inputs().get(position) < 0) continue;
        Tensor table = graph.tensors().get(operator.inputs().get(position)).data();
        if (table != null && table.shape().rank() > 1 && table.dtype().isReal())
          tables.add(flat(table));
      }
    }
    return List.copyOf(tables);
  }

  private int subgraph(Subgraph graph) {
    // The scales of blocks are tensors of their own, which follow the others.
    List<Slot> slots = new ArrayList<>(graph.tensors());
    ToIntFunction<Slot> append =
        slot -> {
          slots.add(slot);
          return slots.size() - 1;
        };
    List<Integer> tensors = new ArrayList<>();
    while (tensors.size() < slots.size()) tensors.add(tensor(slots.get(tensors.size()), append));
    return out.table()
        .offset(0, out.tables(tensors, Integer::intValue))
        .offset(1, out.integers(graph.inputs()))
        .offset(2, out.integers(graph.outputs()))
        .offset(3, out.tables(graph.operators(), this::operator))
        .offset(4, out.createString(graph.name()))
        .end();
  }

  private int tensor(Slot slot, ToIntFunction<Slot> append) {
    List<Long> sizes = Arrays.stream(slot.type().shape().partialSizes()).boxed().toList();
    if (sizes.stream().anyMatch(size -> size > Integer.MAX_VALUE))
      throw Code.LIMIT.refuse(".tflite cannot hold a tensor of %s", slot.type());
    FlatBuilder.TableBuilder table =
        out.table()
            .offset(
                0,
                out.integers(
                    slot.initial() == null
                        ? List.of()
                        : LongStream.of(slot.initial().sizes()).boxed().toList()))
            .smallInteger(
                1,
                switch (slot.role()) {
                  case RESOURCE -> Buffers.RESOURCE_CODE;
                  case VARIANT -> Buffers.VARIANT_CODE;
                  case PLAIN, VARIABLE -> Buffers.code(slot.type().dtype());
                },
                0)
            .integer(2, bufferOf(slot.data()), 0)
            .offset(3, out.createString(slot.name()))
            .smallInteger(5, slot.role() == Role.VARIABLE ? 1 : 0, 0)
            .smallInteger(8, slot.initial() == null ? 0 : 1, 0);
    if (sizes.contains(-1L)) table.offset(7, out.integers(sizes));
    if (slot.type().isQuantized() || !slot.ranges().equals(Ranges.NONE))
      table.offset(4, quantization(slot, append));
    return table.end();
  }

  private int quantization(Slot slot, ToIntFunction<Slot> append) {
    FlatBuilder.TableBuilder table = out.table();
    Ranges ranges = slot.ranges();
    if (!ranges.min().isEmpty()) table.offset(0, out.floats(ranges.min()));
    if (!ranges.max().isEmpty()) table.offset(1, out.floats(ranges.max()));
    Quantization q = slot.type().quantization();
    if (q == null) {
      if (!ranges.scales().isEmpty()) table.offset(2, out.floats(ranges.scales()));
      if (!ranges.zeroPoints().isEmpty()) table.offset(3, out.longs(ranges.zeroPoints()));
    } else if (q.blockSize() > 0) {
      Tensor scales = Buffers.blockScales(slot.type());
      int index =
          append.applyAsInt(new Slot(slot.name() + "#scales", scales.type(), Role.PLAIN, scales));
      table
          .smallInteger(4, TensorParser.BLOCKWISE, 0)
          .offset(
              5,
              out.table()
                  .integer(0, index, 0)
                  .integer(1, LiteModel.ABSENT, 0)
                  .integer(2, q.blockSize(), 0)
                  .end());
    } else {
      table
          .offset(2, out.floats(q.scales()))
          .offset(3, zeroPoints.computeIfAbsent(q.zeroPoints(), out::longs))
          .integer(6, Math.max(0, q.axis()), 0);
    }
    return table.end();
  }

  private int operator(Operator operator) {
    OperatorCode code =
        new OperatorCode(operator.builtin(), operator.customName(), operator.version());
    FlatBuilder.TableBuilder table =
        out.table()
            .integer(0, codes.computeIfAbsent(code, _ -> codes.size()), 0)
            .offset(1, out.integers(operator.inputs()))
            .offset(2, out.integers(operator.outputs()));
    if (operator.builtin().optionsTag() != 0) {
      table
          .smallInteger(operator.builtin().optionsSlot(), operator.builtin().optionsTag(), 0)
          .offset(operator.builtin().optionsSlot() + 1, operator.options().write(out));
    }
    if (!operator.intermediates().isEmpty())
      table.offset(8, out.integers(operator.intermediates()));
    byte[] options = customOptions(operator);
    if (options.length > 0) table.offset(5, out.createByteVector(options));
    return table.end();
  }

  private byte[] customOptions(Operator operator) {
    Tensor options = operator.customOptions();
    if (!operator.customName().equals(Bytecode.OPERATOR)) return options.bytes().toArray(JAVA_BYTE);
    Bytecode source = model.appendix().bytecode().get(options);
    if (source == null)
      throw Code.NOT_CONVERTIBLE
          .refuse("the bytecode of a %s is not in the source", Bytecode.OPERATOR)
          .hint("convert the compiled .tflite itself");
    Placed placed =
        bytecode.computeIfAbsent(
            List.of(source.offset(), source.code().count()),
            _ -> {
              long alignment = Math.max(ALIGNMENT, source.alignment());
              long offset = Math.ceilDiv(end, alignment) * alignment;
              end = offset + source.code().count();
              return new Placed(offset, source.code());
            });
    return source.pointedAt(placed.offset, options);
  }

  private int code(OperatorCode code) {
    boolean newer = code.customName.matches(Operator.NEWER + "\\d{3,9}");
    int number =
        newer
            ? Integer.parseInt(code.customName.substring(Operator.NEWER.length()))
            : code.builtin.ordinal();
    return out.table()
        .smallInteger(0, Math.min(number, LARGEST_BYTE_CODE), 0)
        .offset(1, newer || code.customName.isEmpty() ? 0 : out.createString(code.customName))
        .integer(2, code.version, 1)
        .integer(3, number, 0)
        .end();
  }

  private int signature(Entry entry) {
    return out.table()
        .offset(0, names(entry.inputs()))
        .offset(1, names(entry.outputs()))
        .offset(2, out.createString(entry.name()))
        .integer(4, entry.subgraph(), 0)
        .end();
  }

  private int names(SequencedMap<String, Integer> names) {
    return out.tables(
        List.copyOf(names.entrySet()),
        entry ->
            out.table()
                .offset(0, out.createString(entry.getKey()))
                .integer(1, entry.getValue(), 0)
                .end());
  }
}
