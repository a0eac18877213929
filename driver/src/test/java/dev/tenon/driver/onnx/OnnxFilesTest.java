package dev.tenon.driver.onnx;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.ReadOptions;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * How an ONNX file stores its weights and declares its interface, and what is wrong with bad ones.
 */
final class OnnxFilesTest {
  private static final Tensor WEIGHTS = Tensor.floats(Shape.of(3), 1, 2, 3);

  @TempDir Path folder;

  private static Proto info(String name, int type, Object... dims) {
    Proto shape = new Proto();
    for (Object dim : dims) shape.add(1, new Proto().add(dim instanceof String ? 2 : 1, dim));
    return new Proto()
        .add(1, name)
        .add(2, new Proto().add(1, new Proto().add(1, type).add(2, shape)));
  }

  private static byte[] model(Proto graph) {
    return new Proto().add(1, 8).add(7, graph).add(8, new Proto().add(2, 21)).bytes();
  }

  /** A graph whose output is its initializer w. */
  private static Proto showing(Proto initializer) {
    return new Proto()
        .add(1, new Proto().add(1, "w").add(2, "y").add(4, "Identity"))
        .add(5, initializer.add(8, "w"))
        .add(12, new Proto().add(1, "y"));
  }

  private static byte[] external(String... entries) {
    Proto tensor = new Proto().add(1, 3).add(2, 1).add(14, 1);
    for (int i = 0; i < entries.length; i += 2)
      tensor.add(13, new Proto().add(1, entries[i]).add(2, entries[i + 1]));
    return model(showing(tensor));
  }

  private Path write(String name, byte[] bytes) throws IOException {
    Files.createDirectories(folder.resolve(name).getParent());
    return Files.write(folder.resolve(name), bytes);
  }

  private static Signature read(Path file) {
    return ModelFile.find(file).read(ReadOptions.WHOLE).signatures().getFirst();
  }

  private static Tensor shown(Path file) {
    return read(file).body().results().getFirst().tensor().resolved();
  }

  private static void refuses(Path file, String... phrases) {
    assertThatThrownBy(() -> read(file))
        .isInstanceOf(Refusal.class)
        .hasMessageContainingAll(phrases);
  }

  @Test
  void mapsWeightsFromBeyondTwoGigabytes() throws IOException {
    long offset = (3L << 30) + 1;
    Path model =
        write("m.onnx", external("location", "data\\w.bin", "offset", "" + offset, "length", "12"));
    try (FileChannel data =
        FileChannel.open(
            Files.createDirectory(folder.resolve("data")).resolve("w.bin"),
            StandardOpenOption.CREATE_NEW,
            StandardOpenOption.WRITE,
            StandardOpenOption.SPARSE)) {
      data.write(ByteBuffer.wrap(WEIGHTS.bytes().toArray(JAVA_BYTE)), offset);
    }
    assertThat(shown(model).toFloats()).containsExactly(1, 2, 3);
    assertThat(shown(model).bytes().isMapped()).isTrue();
  }

  @Test
  void followsTheLinksOfAHuggingFaceCache() throws IOException {
    write("blobs/1", external("location", "m.onnx_data"));
    write("blobs/2", WEIGHTS.bytes().toArray(JAVA_BYTE));
    Path snapshot = Files.createDirectories(folder.resolve("snapshots/abc/onnx"));
    Files.createSymbolicLink(snapshot.resolve("m.onnx_data"), Path.of("../../../blobs/2"));
    Path model = Files.createSymbolicLink(snapshot.resolve("m.onnx"), Path.of("../../../blobs/1"));
    assertThat(shown(model).toFloats()).containsExactly(1, 2, 3);
  }

  @Test
  void readsNoDataFromOutsideTheModelsFolder() throws IOException {
    Path other = write("other.bin", new byte[12]);
    refuses(
        write("a/m.onnx", external("location", other.toString())),
        "'w'",
        "absolute path",
        "node y");
    refuses(
        write("a/m.onnx", external("location", "b/../../other.bin")), "outside the model's folder");
    write("a/.keys/w", new byte[12]);
    refuses(write("a/m.onnx", external("location", "./.keys/w")), "is a hidden file");
    Files.createSymbolicLink(folder.resolve("a/link"), other);
    refuses(write("a/m.onnx", external("location", "link")), "leaves the model's folder");
  }

  @Test
  void namesADataFileThatIsMissingOrShort() throws IOException {
    Path model = write("m.onnx", external("location", "w.bin"));
    refuses(model, "w.bin is missing", "one folder");
    write("w.bin", new byte[11]);
    refuses(model, "w.bin has 11 bytes", "download");
    refuses(write("m.onnx", external("location", "w.bin", "offset", "-4")), "offset");
    refuses(write("m.onnx", external("location", "w.bin", "length", "8")), "needs 12 bytes");
  }

  @Test
  void readsEveryWayOfStoringElements() throws IOException {
    Map<Proto, double[]> cases =
        Map.of(
            new Proto().add(2, 1).add(4, List.of(1f, -2f, 3f)), new double[] {1, -2, 3},
            new Proto().add(2, 7).add(7, List.of(1, -2, 3)), new double[] {1, -2, 3},
            new Proto().add(2, 3).add(5, List.of(1, -2, 3)), new double[] {1, -2, 3},
            new Proto().add(2, 10).add(5, List.of(0x3c00, 0xc000, 0x4200)), new double[] {1, -2, 3},
            new Proto().add(2, 16).add(5, List.of(0x3f80, 0xc000, 0x4040)), new double[] {1, -2, 3},
            new Proto().add(2, 22).add(5, List.of(0xe1, 3)), new double[] {1, -2, 3},
            new Proto().add(2, 21).add(9, new byte[] {(byte) 0xe1, 3}), new double[] {1, 14, 3});
    for (Map.Entry<Proto, double[]> each : cases.entrySet())
      assertThat(shown(write("m.onnx", model(showing(each.getKey().add(1, 3))))).toDoubles())
          .isEqualTo(each.getValue());
  }

  @Test
  void readsASparseInitializer() throws IOException {
    Proto sparse =
        new Proto()
            .add(1, OnnxText.proto("y", WEIGHTS))
            .add(
                2,
                OnnxText.proto(
                    "", Tensor.vector(DType.I64, 0, 1, 1, 0, 1, 1).reshape(Shape.of(3, 2))))
            .add(3, List.of(2, 2));
    Path model =
        write("m.onnx", model(new Proto().add(15, sparse).add(12, new Proto().add(1, "y"))));
    assertThat(shown(model).toFloats()).containsExactly(0, 1, 2, 3);
  }

  private static Proto sum() {
    return new Proto()
        .add(1, new Proto().add(1, List.of("z", "w", "a")).add(2, "y").add(4, "Sum"))
        .add(5, OnnxText.proto("w", WEIGHTS));
  }

  @Test
  void keepsTheInterfaceWithoutTheInitializers() throws IOException {
    Proto graph =
        sum()
            .add(
                11,
                List.of(
                    info("z", 1, "batch", 3), info("w", 1, 3), info("a", 1, "batch", "a b + 1")));
    Signature signature = read(write("any name", model(graph.add(12, info("y", 1, "rows", 3)))));
    assertThat(signature.inputs()).containsExactly("z", "a");
    assertThat(signature.body().parameterTypes()).hasToString("[f32[batch,3], f32[batch,size__1]]");
  }

  @Test
  void checksTheDeclaredOutputs() throws IOException {
    List<Proto> inputs = List.of(info("z", 1, 2, 3), info("a", 1, 3));
    refuses(
        write("m.onnx", model(sum().add(11, inputs).add(12, info("y", 1, 2, 4)))),
        "'y' is declared as f32[2,4]");
    refuses(
        write("m.onnx", model(sum().add(11, inputs).add(12, info("y", 7, 2, 3)))),
        "computes f32[2,3]");
  }

  @Test
  void listsAllUnsupportedOpsAtOnce() throws IOException {
    String text =
        "opset 13 (f32[3] x) { a = Frobnicate(x); b = my.Custom(a); c = com.microsoft.Unheard(b) }";
    refuses(
        write("m.onnx", new OnnxText(text).bytes()),
        "Frobnicate",
        "node a",
        "domain my",
        "com.microsoft.Unheard",
        "node c");
  }

  @Test
  void cutsAGraphAtItsValues() throws IOException {
    String text =
        "opset 13 (f32[n=2,3] x, f32[3] k) { a = Neg(x); b = Add(a, k); c = Frobnicate(b) }";
    ReadOptions cut =
        new ReadOptions(List.of(), false, List.of("a"), List.of("b"), Map.of(), Map.of());
    Signature part =
        ModelFile.find(write("m.onnx", new OnnxText(text).bytes()))
            .read(cut)
            .signatures()
            .getFirst();
    assertThat(part.inputs()).containsExactly("a", "k");
    assertThat(part.body().operations())
        .singleElement()
        .matches(each -> each.op().mnemonic().equals("nn.add"));
  }

  @Test
  void refusesAFileThatIsCutShort() throws IOException {
    byte[] whole = new OnnxText("opset 13 (f32[3] x) { y = Add(x, f32[3]) }").bytes();
    for (int length = 1; length < whole.length; length++)
      refuses(write("m.onnx", Arrays.copyOf(whole, length)), "m.onnx");
  }
}
