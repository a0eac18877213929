package dev.tenon.formats.tensorflow;

import static dev.tenon.formats.tensorflow.Graphs.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.TextFormat;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.verify.Verifier;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.Extensions;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.tensorflow.data.Checkpoint;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.tensorflow.proto.MetaGraphDef;
import org.tensorflow.proto.SavedModel;
import org.tensorflow.proto.SaverDef;

@SuppressWarnings("NullAway.Init") // JUnit sets the folder.
final class SavedModelReaderTest {
  private static final String GRAPH =
      """
      x: f32[?]
      prefix: string[]
      dense/kernel = VarHandleOp
      words = VarHandleOp
      part = VarHandleOp
      saved = RestoreV2 prefix string[3]["kernel","kernel_words","sliced"] string[3]["","","4 1,2"]
      a = AssignVariableOp dense/kernel saved
      b = AssignVariableOp words saved:1
      c = AssignVariableOp part saved:2
      restore = NoOp ^a ^b ^c
      kernel = ReadVariableOp dense/kernel
      y = Mul x kernel
      w = ReadVariableOp words
      p = ReadVariableOp part
      dense/odd = Odd x
      """;

  @TempDir Path folder;

  private static MetaGraphDef.Builder model(String graph) {
    return Graphs.serving(graph)
        .setSaverDef(
            SaverDef.newBuilder().setFilenameTensorName("prefix:0").setRestoreOpName("restore"));
  }

  @BeforeEach
  void writeCheckpoint() throws IOException {
    new CheckpointFiles(2)
        .add("kernel", 1, "f32[][3]")
        .add("kernel_words", 0, "string[2][\"to\", \"\"]")
        .addSliced("sliced", "f32[2][1, 2]", "f32[2][3, 4]")
        .write(folder);
  }

  private Program read(String outputs) throws IOException {
    return Graphs.save(
        Graphs.signature(model(GRAPH), Signature.DEFAULT, "x", outputs), folder, ReadOptions.WHOLE);
  }

  @Test
  void restoresFromShardsAndSlicesAndSortsTheOutputs() throws IOException {
    Program program = read("y w p");
    assertThat(program.signatures().getFirst().outputs()).containsExactly("p", "w", "y");
    run(program).gives("f32[2][1, 2]", "f32[2][2, 3], string[2][\"to\", \"\"], f32[2][3, 6]");
  }

  @Test
  void recoversTheOrderOfTheFunctionThatWasSaved() throws IOException {
    String graph =
        """
        def declared z a -> difference a
        difference = Sub z a
        end
        def wrapper a z -> second first
        call = PartitionedCall z a f=@declared
        first = Identity call:output:0
        second = Identity call:output:1
        end
        a: f32[]
        z: f32[]
        y = PartitionedCall a z f=@wrapper
        """;
    MetaGraphDef.Builder meta = Graphs.signature(Graphs.serving(graph), "f", "a z", "y:0 y:1");
    ReadOptions declared =
        new ReadOptions(
            List.of(),
            false,
            List.of(),
            List.of(),
            Map.of(),
            Map.of(),
            false,
            Extensions.NONE,
            List.of(),
            null,
            true,
            false);
    Program program = Graphs.save(meta, folder, declared);
    assertThat(program.signatures().getFirst().inputs()).containsExactly("z", "a");
    assertThat(program.signatures().getFirst().outputs()).containsExactly("y:1", "y:0");
    run(program).gives("f32[][5], f32[][1]", "f32[][4], f32[][1]");
    run(Graphs.save(meta, folder, ReadOptions.WHOLE))
        .gives("f32[][1], f32[][5]", "f32[][1], f32[][4]");
  }

  @Test
  void keepsTheWeightsOfAKeras3ModelThatWasSavedPlainly() throws IOException {
    String graph =
        GRAPH.replace(
            "a = AssignVariableOp dense/kernel",
            "copy = VarHandleOp\nseed = AssignVariableOp copy kernel\na = AssignVariableOp copy");
    MetaGraphDef.Builder meta = Graphs.signature(model(graph), "f", "x", "y");
    assertThatThrownBy(() -> Graphs.save(meta, folder, ReadOptions.WHOLE))
        .as("in TensorFlow 1 the copy may have been trained")
        .hasMessageContaining("no saved value");
    meta.getObjectGraphDefBuilder().addNodesBuilder();
    run(Graphs.save(meta, folder, ReadOptions.WHOLE)).gives("f32[1][2]", "f32[1][6]");
  }

  @ParameterizedTest
  @CsvSource({
    "variables.data-00001-of-00002, flip, the checksum of kernel is wrong",
    "variables.data-00000-of-00002, flip, the checksum of kernel_words is wrong",
    "variables.data-00001-of-00002, cut, it is cut short",
    "variables.data-00001-of-00002, delete, copy the whole SavedModel folder",
    "variables.index, flip, checksum is wrong",
    "variables.index, cut, it is cut short",
    "variables.index, delete, copy the whole SavedModel folder"
  })
  void namesADamagedFile(String name, String damage, String message) throws IOException {
    Path file = folder.resolve("variables").resolve(name);
    byte[] bytes = Files.readAllBytes(file);
    bytes[3] ^= (byte) (damage.equals("flip") ? 1 : 0);
    Files.write(file, Arrays.copyOf(bytes, bytes.length - (damage.equals("cut") ? 1 : 0)));
    if (damage.equals("delete")) Files.delete(file);
    assertThatThrownBy(() -> read("y w p"))
        .isInstanceOfSatisfying(
            Refusal.class, refusal -> assertThat(refusal.diagnostics()).hasSize(1))
        .hasMessageContainingAll(file.toString(), message);
  }

  @Test
  void aSignatureWithNoVariablesNeedsNoCheckpoint() throws IOException {
    Files.delete(folder.resolve("variables/variables.index"));
    run(read("x")).gives("f32[1][2]", "f32[1][2]");
  }

  @Test
  void namesTheLayerOfAProblem() {
    assertThatThrownBy(() -> read("dense/odd"))
        .hasMessageContainingAll("saved_model.pb", "in layer 'dense' (node dense/odd)");
  }

  @Test
  void choosesSignaturesAndFixesShapes() throws IOException {
    MetaGraphDef.Builder meta =
        Graphs.signature(Graphs.signature(model(GRAPH), "a", "x", "y"), "b", "", "p");
    BiFunction<String, Map<String, Shape>, ReadOptions> only =
        (name, shapes) ->
            new ReadOptions(List.of(name), true, List.of(), List.of(), shapes, Map.of());
    assertThat(Graphs.save(meta, folder, ReadOptions.WHOLE).signatures())
        .extracting(Signature::name)
        .containsExactly("a", "b");
    assertThat(
            Graphs.save(meta, folder, only.apply("a", Map.of("x", Shape.of(5))))
                .bodies()
                .getFirst()
                .resultTypes())
        .hasToString("[f32[5]]");
    assertThatThrownBy(() -> Graphs.save(meta, folder, only.apply("c", Map.of())))
        .hasMessageContainingAll("no signature 'c'", "[a, b]");
    assertThatThrownBy(
            () -> Graphs.save(meta, folder, only.apply("a", Map.of("x", Shape.of(1, 1)))))
        .hasMessageContaining("cannot become");
    assertThatThrownBy(() -> Graphs.save(model(GRAPH), folder, ReadOptions.WHOLE))
        .hasMessageContaining("has no signature");
  }

  @Test
  void readsTheServingGraphOfATextFile() throws IOException {
    MetaGraphDef.Builder training = Graphs.signature(Graphs.serving(GRAPH), "f", "x", "x");
    training.getMetaInfoDefBuilder().setTags(0, "train");
    SavedModel saved =
        SavedModel.newBuilder()
            .addMetaGraphs(training)
            .addMetaGraphs(Graphs.signature(model(GRAPH), "f", "x", "y"))
            .build();
    Files.writeString(
        folder.resolve("saved_model.pbtxt"), TextFormat.printer().printToString(saved));
    run(ModelFile.find(folder).read(ReadOptions.WHOLE)).gives("f32[1][2]", "f32[1][6]");
  }

  @Test
  void everyDamagedByteIsRefusedOrHarmless() throws IOException {
    read("y w p");
    for (Path file :
        List.of(folder.resolve("saved_model.pb"), folder.resolve("variables/variables.index"))) {
      byte[] whole = Files.readAllBytes(file);
      int refused = 0;
      for (int i = 0; i < whole.length; i++) {
        byte[] damaged = whole.clone();
        damaged[i] ^= (byte) (1 << (i % 8));
        Files.delete(file);
        Files.write(file, damaged);
        try {
          Verifier.verify(ModelFile.find(folder).read(ReadOptions.WHOLE));
        } catch (Refusal expected) {
          refused++;
        }
      }
      assertThat(refused).isGreaterThan(whole.length / 2);
      Files.delete(file);
      Files.write(file, whole);
    }
  }

  @Test
  void slicesThatOverlapLeaveAGapAndAreRefused() throws IOException {
    new CheckpointFiles(2).addSliced("sliced", "f32[2][1, 2]", "f32[2][3, 4]", 1).write(folder);
    assertThatThrownBy(() -> new Checkpoint(folder.resolve("variables/variables")).read("sliced"))
        .hasMessageContaining("the slices of sliced overlap");
  }
}
