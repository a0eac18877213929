package dev.tenon.formats.tflite.schema;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.formats.tflite.schema.LiteModel.Entry;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Role;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedMap;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

final class FlatBufferTest {
  private static final Tensor WEIGHTS = Tensor.floats(Shape.of(3), 1, 2, 3);

  private static Slot constant(String name, Tensor data) {
    return new Slot(name, data.type(), Role.PLAIN, data);
  }

  private static LiteModel model(List<Slot> tensors, Operator... operators) {
    SequencedMap<String, Integer> ends = new TreeMap<>(Map.of("x", 0));
    return new LiteModel(
        List.of(new Subgraph("main", tensors, List.of(0), List.of(0), List.of(operators))),
        List.of(new Entry("first", 0, ends, ends), new Entry("second", 0, ends, ends)),
        new TreeMap<>(Map.of("note", Tensor.vector(DType.U8, 1, 2, 3))));
  }

  private static byte[] bytes(LiteModel model, long largestFlatBuffer) throws IOException {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    LiteSerializer.write(model, out, largestFlatBuffer);
    return out.toByteArray();
  }

  private static LiteModel roundTrip(LiteModel model) throws IOException {
    return LiteParser.parse(MemorySegment.ofArray(bytes(model, Integer.MAX_VALUE)));
  }

  private static Tensor data(LiteModel model, int index) {
    return Objects.requireNonNull(model.subgraphs().getFirst().tensors().get(index).data());
  }

  @Test
  void signaturesVersionsAndTensorsComeBackAsTheyWere() throws IOException {
    Quantization perAxis = new Quantization(List.of(0.5, 0.25), List.of(0L, 1L), 1, 0);
    LiteModel model =
        model(
            List.of(
                new Slot(
                    "open",
                    new TensorType(DType.F32, Shape.partial(-1, 3)),
                    Role.PLAIN,
                    null,
                    Shape.of(8, 3)),
                new Slot("unranked", TensorType.of(DType.F32), Role.PLAIN, null, null),
                new Slot(
                    "state",
                    new TensorType(DType.I8, Shape.of(1, 2), perAxis),
                    Role.VARIABLE,
                    null),
                constant("weights", WEIGHTS)),
            new Operator(
                Options.of(Builtin.ADD).with("activation", 1),
                2,
                List.of(0, LiteModel.ABSENT),
                List.of(1),
                "",
                Operator.NO_BYTES,
                List.of(2)),
            new Operator(Options.of(Builtin.ADD), 4, List.of(0), List.of(1), "", Operator.NO_BYTES),
            new Operator(
                Options.of(Builtin.CUSTOM),
                3,
                List.of(3),
                List.of(1),
                "Mine",
                Tensor.vector(DType.U8, 9)));
    assertThat(roundTrip(model)).isEqualTo(model);
  }

  @ParameterizedTest
  @EnumSource(Builtin.class)
  void everyOptionComesBack(Builtin builtin) throws IOException {
    Options options = Options.of(builtin);
    for (Options.Field field : builtin.fields()) {
      options =
          options.with(
              field.name(),
              switch (field.kind()) {
                case INT, BYTE -> 7;
                case BOOL -> 1 - field.otherwise();
                case LONG -> 1L << 40;
                case FLOAT -> 0.5f;
                case STRING -> "text";
                case INTS -> List.of(1, -2);
                case LONGS, BYTES -> List.of(1L, 200L);
                case FLOATS -> List.of(1.5f);
              });
    }
    LiteModel model =
        model(
            List.of(constant("x", WEIGHTS)),
            new Operator(options, 1, List.of(), List.of(), "", Operator.NO_BYTES));
    assertThat(roundTrip(model).subgraphs().getFirst().operators().getFirst().options())
        .isEqualTo(options);
  }

  @ParameterizedTest
  @EnumSource(DType.class)
  void constantsOfEveryTypeComeBack(DType type) throws IOException {
    Tensor data =
        type.isSigned()
            ? Tensor.vector(type, -8, 7, -1)
            : new Samples(0, 1).next(TensorType.of(type, 3));
    assertThat(
            Tolerance.EXACT.mismatch(data(roundTrip(model(List.of(constant("x", data)))), 0), data))
        .isEmpty();
  }

  /** The smaller limit makes the file give offsets, as one of more than 2 GB does. */
  @ParameterizedTest
  @ValueSource(longs = {Integer.MAX_VALUE, 100})
  void buffersAreAlignedAndEqualOnesShared(long limit) throws IOException {
    List<Slot> tensors =
        List.of(
            constant("odd", Tensor.vector(DType.U8, 5)),
            constant("a", WEIGHTS),
            constant("b", Tensor.floats(Shape.of(3, 1), 1, 2, 3)));
    byte[] bytes = bytes(model(tensors), limit);
    MemorySegment file =
        Arena.ofAuto().allocate(bytes.length, 64).copyFrom(MemorySegment.ofArray(bytes));
    LiteModel parsed = LiteParser.parse(file);
    assertThat(parsed.subgraphs()).isEqualTo(model(tensors).subgraphs());
    assertThat(parsed.appendix()).isEqualTo(Appendix.NONE);
    assertThat(Stream.of(0, 1, 2).map(i -> data(parsed, i).bytes().address() % 16))
        .containsOnly(0L);
    assertThat(data(parsed, 1).bytes().address()).isEqualTo(data(parsed, 2).bytes().address());
    assertThat(bytes(model(tensors), limit)).isEqualTo(bytes);
  }

  /** LiteRT reads metadata only from a vector, and skips its verifier if it finds the key. */
  @Test
  void aLargeFileKeepsItsMetadataInVectorsAndSaysWhereItsBuffersAre() throws IOException {
    byte[] bytes = bytes(model(List.of(constant("x", WEIGHTS))), 100);
    FlatTable root = FlatTable.root(ByteBuffer.wrap(bytes));
    assertThat(root.tables(6))
        .extracting(
            entry -> entry.string(0) + "=" + root.tables(4).get(entry.integer(1, 0)).string(0))
        .containsExactly("note=\1\2\3", "buffer_location=outside flatbuffers");
    assertThat(root.tables(4).getLast().longInteger(2)).isEqualTo(WEIGHTS.type().byteSize());
    LiteModel small = roundTrip(LiteParser.parse(MemorySegment.ofArray(bytes)));
    assertThat(small.metadata()).containsOnlyKeys("note");
  }

  @Test
  void metadataWithNoNameComesBack() throws IOException {
    LiteModel plain = model(List.of(constant("x", WEIGHTS)));
    Appendix appendix =
        new Appendix(Map.of(), List.of(Tensor.vector(DType.U8, 9)), Operator.NO_BYTES, List.of());
    LiteModel model =
        new LiteModel(
            plain.subgraphs(), List.of(), plain.metadata(), "", Operator.NO_BYTES, appendix);
    assertThat(roundTrip(model)).isEqualTo(model);
  }

  @Test
  void aFieldOfANewerSchemaIsNoticed() {
    FlatBuilder out = new FlatBuilder();
    int graphs = out.createVectorOfTables(new int[] {out.table().integer(6, 1, 0).end()});
    out.finish(
        out.table().integer(0, LiteSerializer.SCHEMA_VERSION, 0).offset(2, graphs).end(),
        LiteParser.MAGIC);
    assertThat(
            LiteParser.parse(MemorySegment.ofArray(out.sizedByteArray())).appendix().unwritable())
        .containsExactly("a field of a subgraph that is newer than Tenon");
  }

  @Test
  void aPositionOutOfRangeNamesTheOperator() {
    LiteModel model =
        model(
            List.of(constant("x", WEIGHTS)),
            new Operator(
                Options.of(Builtin.TANH), 1, List.of(5), List.of(0), "", Operator.NO_BYTES));
    assertThatThrownBy(() -> roundTrip(model))
        .hasMessageContaining("operator 0 (TANH) refers to tensor 5, but there are 1");
  }

  @Test
  void aBufferOfTheWrongSizeNamesTheTensor() {
    LiteModel model =
        model(List.of(new Slot("kernel", TensorType.of(DType.F32, 4), Role.PLAIN, WEIGHTS)));
    assertThatThrownBy(() -> roundTrip(model))
        .hasMessageContaining("the tensor 'kernel': f32[4] takes 16 bytes, but its buffer has 12");
  }

  /** A file with one tensor whose table the caller completes, and the buffers from 1 on. */
  private static Tensor handmade(
      List<Tensor> buffers, Function<FlatBuilder, List<FlatBuilder.TableBuilder>> tensors) {
    FlatBuilder out = new FlatBuilder();
    int graph =
        out.table().offset(0, out.tables(tensors.apply(out), FlatBuilder.TableBuilder::end)).end();
    List<Tensor> all = Stream.concat(Stream.of(Operator.NO_BYTES), buffers.stream()).toList();
    out.finish(
        out.table()
            .integer(0, LiteSerializer.SCHEMA_VERSION, 0)
            .offset(2, out.createVectorOfTables(new int[] {graph}))
            .offset(
                4,
                out.tables(
                    all,
                    each ->
                        out.table()
                            .offset(0, out.createByteVector(each.bytes().toArray(JAVA_BYTE)))
                            .end()))
            .end(),
        LiteParser.MAGIC);
    return data(LiteParser.parse(MemorySegment.ofArray(out.sizedByteArray())), 0).resolved();
  }

  /** A 2 by 4 matrix in blocks of 1 by 2, of which one in each row is stored. */
  private static Tensor sparse(int secondColumn, Integer... segments) {
    return handmade(
        List.of(Tensor.floats(Shape.of(4), 1, 2, 3, 4)),
        out -> {
          int rows = out.table().integer(1, 2, 0).end();
          int columns =
              out.table()
                  .smallInteger(0, 1, 0)
                  .smallInteger(2, 1, 0)
                  .offset(3, out.table().offset(0, out.integers(List.of(segments))).end())
                  .smallInteger(4, 3, 0)
                  .offset(5, out.table().offset(0, out.bytes(List.of(1, secondColumn))).end())
                  .end();
          int sparsity =
              out.table()
                  .offset(0, out.integers(List.of(0, 1, 2)))
                  .offset(1, out.integers(List.of(1)))
                  .offset(2, out.createVectorOfTables(new int[] {rows, columns, rows}))
                  .end();
          return List.of(
              out.table()
                  .offset(0, out.integers(List.of(2, 4)))
                  .integer(2, 1, 0)
                  .offset(6, sparsity));
        });
  }

  @Test
  void expandsASparseConstant() {
    assertThat(sparse(0, 0, 1, 2).toFloats()).containsExactly(0, 0, 1, 2, 3, 4, 0, 0);
    assertThatThrownBy(() -> sparse(2, 0, 1, 2)).hasMessageContaining("an index outside its shape");
    assertThatThrownBy(() -> sparse(0, 0, 2, 0)).hasMessageContaining("out of order");
  }

  @Test
  void aVectorThatManyTablesShareCountsForEach() {
    assertThatThrownBy(
            () ->
                handmade(
                    List.of(),
                    out -> {
                      int name = out.createString("x".repeat(100_000));
                      return Stream.generate(() -> out.table().offset(3, name)).limit(100).toList();
                    }))
        .hasMessageContaining("its references written out");
  }

  /** A FlatBuffer leaves out a field that is 0, so that case has no zero_points at all. */
  @ParameterizedTest
  @ValueSource(ints = {-1, 0})
  void readsBlockwiseScalesAndTwoBitIntegers(int zeroPoints) {
    Tensor weights =
        handmade(
            List.of(
                Tensor.vector(DType.U8, 0b10_11_00_01),
                Tensor.ofDoubles(TensorType.of(DType.F16, 2), i -> i + 1.0)),
            out -> {
              int blocks =
                  out.table().integer(0, 1, 0).integer(1, zeroPoints, 0).integer(2, 2, 0).end();
              int quantization = out.table().smallInteger(4, 2, 0).offset(5, blocks).end();
              return List.of(
                  out.table()
                      .offset(0, out.integers(List.of(1, 4)))
                      .smallInteger(1, 19, 0)
                      .integer(2, 1, 0)
                      .offset(4, quantization),
                  out.table()
                      .offset(0, out.integers(List.of(1, 2)))
                      .smallInteger(1, 1, 0)
                      .integer(2, 2, 0));
            });
    assertThat(Evaluator.fold(new Dequantize(Value.of(weights))).getFirst().toFloats())
        .containsExactly(1, 0, -2, -4);
  }

  @Test
  void scalesOfAnUnknownKindAreNotIgnored() {
    assertThatThrownBy(
            () ->
                handmade(
                    List.of(Tensor.vector(DType.U8, 1)),
                    out -> {
                      int quantization = out.table().smallInteger(4, 3, 0).end();
                      return List.of(
                          out.table()
                              .smallInteger(1, 9, 0)
                              .integer(2, 1, 0)
                              .offset(4, quantization));
                    }))
        .hasMessageContaining("several axes");
  }

  @Test
  void dataInAnotherFileIsRefused() {
    assertThatThrownBy(() -> handmade(List.of(), out -> List.of(out.table().integer(10, 1, 0))))
        .hasMessageContaining("in another file");
  }
}
