package dev.tenon.driver.lite;

import static dev.tenon.driver.lite.Graph.f32;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.text.IrParser;
import dev.tenon.driver.LiteRt;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tflite.read.LiteReader;
import dev.tenon.formats.tflite.schema.Appendix;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Entry;
import dev.tenon.formats.tflite.schema.LiteModel.Role;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import dev.tenon.formats.tflite.write.Carryover;
import dev.tenon.formats.tflite.write.LiteWriter;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import java.util.zip.ZipOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What a .tflite has besides its computation survives a rewrite. */
final class RoundTripTest {
  private static final Tensor NOTE = Tensor.vector(DType.U8, 1, 2, 3);

  private static LiteModel source() throws IOException {
    Graph g = new Graph();
    int image =
        g.input(
            g.add(
                new Slot(
                    "serving_default_image:0",
                    new TensorType(DType.F32, Shape.partial(-1, 3)),
                    Role.PLAIN,
                    null,
                    Shape.of(4, 3))));
    int bias = g.input(f32(3));
    int sum = g.op(Builtin.ADD, f32(4, 3), image, bias);
    ByteArrayOutputStream zip = new ByteArrayOutputStream();
    try (ZipOutputStream out = new ZipOutputStream(zip)) {
      out.putNextEntry(new ZipEntry("labels.txt"));
      out.write(new byte[] {'c', 'a', 't'});
    }
    return Models.reparse(
        new LiteModel(
            List.of(g.finish(sum)),
            List.of(
                new Entry(
                    "classify",
                    0,
                    new TreeMap<>(Map.of("bias", bias, "image", image)),
                    new TreeMap<>(Map.of("scores", sum)))),
            new TreeMap<>(
                Map.of("TFLITE_METADATA", NOTE, "author", NOTE, "OfflineMemoryAllocation", NOTE)),
            "A test.",
            Tensor.wrap(
                TensorType.of(DType.U8, zip.size()), MemorySegment.ofArray(zip.toByteArray())),
            Appendix.NONE));
  }

  @Test
  void keepsNamesOrderAndInitialShapes() throws IOException {
    LiteModel written = Models.reparse(Models.rewrite(source()));
    Subgraph graph = written.subgraphs().getFirst();
    assertThat(graph.inputs())
        .extracting(index -> graph.tensors().get(index).name())
        .containsExactly("serving_default_image:0", "t1");
    assertThat(graph.tensors().get(graph.inputs().getFirst()).initial()).isEqualTo(Shape.of(4, 3));
    assertThat(written.signatures().getFirst().name()).isEqualTo("classify");
    assertThat(written.signatures().getFirst().inputs().keySet()).containsExactly("image", "bias");
    assertThat(written.description()).isEqualTo("A test.");
  }

  @Test
  void keepsTheMetadataThatStillHolds() throws IOException {
    assertThat(Models.reparse(Models.rewrite(source())).metadata())
        .containsOnlyKeys("TFLITE_METADATA", "author", LiteModel.MIN_RUNTIME)
        .containsEntry("author", NOTE);
    Program cut =
        LiteReader.read(
            source(),
            new ReadOptions(List.of(), false, List.of(), List.of("bias"), Map.of(), Map.of()));
    assertThat(Carryover.apply(source(), LiteWriter.write(cut, WriteOptions.DEFAULT)).metadata())
        .containsOnlyKeys("author", LiteModel.MIN_RUNTIME);
  }

  @Test
  void theResultIsStillAZipFileWithTrueOffsets(@TempDir Path folder) throws IOException {
    byte[] bytes = LiteRt.bytes(Models.rewrite(source()));
    try (ZipFile zip = new ZipFile(Files.write(folder.resolve("b.tflite"), bytes).toFile())) {
      assertThat(zip.getInputStream(zip.getEntry("labels.txt"))).hasContent("cat");
    }
    // Java forgives a shifted directory, but the readers on devices do not.
    ByteBuffer file = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    int directory = file.getInt(bytes.length - 6);
    assertThat(file.getInt(directory)).isEqualTo(0x02014b50);
    assertThat(file.getInt(file.getInt(directory + 42))).isEqualTo(0x04034b50);
  }

  @Test
  void keepsTheOrderOfOutputsThatShareATensor() throws IOException {
    Program program =
        Program.of(IrParser.parseBlock("(%a: f32[1], %b: f32[2]) { return %b, %a, %b }"));
    LiteModel written = Models.reparse(LiteWriter.write(program, WriteOptions.DEFAULT));
    assertThat(written.signatures().getFirst().outputs().keySet())
        .containsExactly("result0", "result1", "result2");
  }
}
