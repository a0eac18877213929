package dev.tenon.driver.lite;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.compiler.Pipeline;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.LiteRt;
import dev.tenon.driver.convert.Conversion;
import dev.tenon.driver.convert.ConvertOptions;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Role;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

final class VerbatimTest {
  @TempDir Path folder;

  /** As the Flex delegate's tensor lists are. */
  private Path withVariant() throws IOException {
    Graph g = new Graph();
    int list = g.add(new Slot("list", TensorType.of(DType.I32), Role.VARIANT, null));
    g.custom(
        "FlexTensorListFromTensor",
        Operator.NO_BYTES,
        List.of(g.input(Graph.f32(2))),
        List.of(list));
    int stacked =
        g.custom("FlexTensorListStack", Operator.NO_BYTES, List.of(list), Graph.f32(2)).getFirst();
    return Files.write(folder.resolve("a.tflite"), LiteRt.bytes(g.model(stacked)));
  }

  private Conversion.Report convert(String output, ReadOptions read) throws IOException {
    return Conversion.convert(
        withVariant(),
        folder.resolve(output),
        new ConvertOptions(
            read, WriteOptions.DEFAULT, new Pipeline(List.of()), true, Map.of(), null, null, null));
  }

  @Test
  void whatCannotBeRepresentedIsCopiedWithAWarning() throws IOException {
    assertThat(convert("b.tflite", ReadOptions.WHOLE).warnings())
        .singleElement()
        .asString()
        .contains("FlexTensorListFromTensor", "copied");
    assertThat(folder.resolve("b.tflite")).hasSameBinaryContentAs(folder.resolve("a.tflite"));
  }

  @Test
  void aChangeIsRefused() {
    ReadOptions resized =
        new ReadOptions(
            List.of(), false, List.of(), List.of(), Map.of("t1", Shape.of(4)), Map.of());
    assertThatThrownBy(() -> convert("b.tflite", resized))
        .hasMessageContaining("FlexTensorListFromTensor");
    assertThatThrownBy(() -> convert("b.mlir", ReadOptions.WHOLE))
        .hasMessageContaining("FlexTensorListFromTensor");
    assertThat(folder).isDirectoryNotContaining("glob:**/b.*");
  }
}
