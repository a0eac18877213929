package dev.tenon.formats.tensorflow;

import static dev.tenon.formats.tensorflow.Graphs.run;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.Any;
import dev.tenon.core.ir.Program;
import dev.tenon.formats.io.ReadOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.tensorflow.proto.AssetFileDef;
import org.tensorflow.proto.CollectionDef;
import org.tensorflow.proto.MetaGraphDef;
import org.tensorflow.proto.SaverDef;

/** What a SavedModel does between restoring and serving: its main op, and its tables' files. */
@SuppressWarnings("NullAway.Init") // JUnit sets the folder.
final class InitializationTest {
  /** The checkpoint gives v the value 3, and w the value 5. */
  private static final String VARIABLES =
      """
      prefix: string[]
      v = VarHandleOp
      w = VarHandleOp
      saved = RestoreV2 prefix string[2]["v","w"] string[2]["",""]
      a = AssignVariableOp v saved
      b = AssignVariableOp w saved:1
      restore = NoOp ^a ^b
      y = ReadVariableOp v
      z = ReadVariableOp w
      """;

  private static final String TWO_VOCABULARIES =
      """
      x: string[2]
      enFile = Identity string[]["/data/en/vocab.txt"]
      deFile = Identity string[]["/data/de/vocab.txt"]
      en = HashTableV2 key_dtype=string value_dtype=i64
      de = HashTableV2 key_dtype=string value_dtype=i64
      a = InitializeTableFromTextFileV2 en enFile key_index=-2 value_index=-1
      b = InitializeTableFromTextFileV2 de deFile key_index=-2 value_index=-1
      init = NoOp ^a ^b
      y = LookupTableFindV2 en x i64[][-1]
      z = LookupTableFindV2 de x i64[][-1]
      """;

  @TempDir Path folder;

  @BeforeEach
  void writeCheckpoint() throws IOException {
    new CheckpointFiles(1).add("v", 0, "f32[][3]").add("w", 0, "f32[][5]").write(folder);
  }

  private Program read(MetaGraphDef.Builder meta, String outputs) throws IOException {
    return Graphs.save(Graphs.signature(meta, "f", "x", outputs), folder, ReadOptions.WHOLE);
  }

  private static MetaGraphDef.Builder restoring(String more) {
    return Graphs.serving(VARIABLES + more)
        .setSaverDef(
            SaverDef.newBuilder().setFilenameTensorName("prefix:0").setRestoreOpName("restore"));
  }

  private Path asset(String name, String text) throws IOException {
    Path file = folder.resolve("assets").resolve(name);
    Files.createDirectories(file.getParent());
    return Files.writeString(file, text);
  }

  @Test
  void theMainOpRunsOnceAfterRestoringWhereverItIsNamed() throws IOException {
    CollectionDef.Builder named = CollectionDef.newBuilder();
    named.getNodeListBuilder().addValue("init");
    MetaGraphDef.Builder meta =
        restoring("init = AssignAddVariableOp v z")
            .putCollectionDef("saved_model_main_op", named.build())
            .putCollectionDef("legacy_init_op", named.build());
    run(read(meta, "y")).gives("", "f32[][8]");
    run(read(meta.clearSignatureDef(), "y")).gives("", "f32[][8]");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "odd = Odd z\ninit = AssignVariableOp v odd",
        "init = Odd v z",
        "odd = Odd\nlate = Identity v ^odd\ninit = AssignVariableOp late z",
        "def f p -> ^set\nodd = Odd\nset = AssignVariableOp p odd\nend\ninit = StatefulPartitionedCall v f=@f",
        "def f -> ^set\nu = VarHandleOp shared_name=\"v\"\nset = AssignVariableOp u f32[][1]\nend\nodd = Odd\ninit = If odd then_branch=@f else_branch=@f"
      })
  void aMainOpThatCannotRunRefusesOnlyWhatItCouldAssign(String mainOp) throws IOException {
    assertThatThrownBy(() -> read(restoring(mainOp), "y")).hasMessageContaining("Odd");
    run(read(restoring(mainOp), "z")).gives("", "f32[][5]");
  }

  @Test
  void aRandomStartDoesNotLeaveTheSavedValue() {
    String mainOp = "draw = RandomUniform i32[0][] dtype=f32\ninit = AssignVariableOp v draw";
    assertThatThrownBy(() -> read(restoring(mainOp), "y")).hasMessageContaining("random");
  }

  @Test
  void anAssignmentInALoopIsNotTakenToHappenOnce() {
    String mainOp =
        """
        def more i p -> go
        go = Less i i32[][4]
        end
        def step i p -> next p ^add
        next = AddV2 i i32[][1]
        add = AssignAddVariableOp p f32[][1]
        end
        init = While i32[][0] v cond=@more body=@step
        """;
    assertThatThrownBy(() -> read(restoring(mainOp), "y"))
        .hasMessageContaining("assigns 'v' inside a loop");
  }

  @Test
  void assetsOfOneNameAreToldApartByTheirCollection() throws IOException {
    asset("vocab.txt", "cat\ndog\n");
    asset("vocab.txt_1", "Hund\nKatze\n");
    MetaGraphDef.Builder meta = Graphs.serving(TWO_VOCABULARIES);
    assertThatThrownBy(() -> read(meta, "y z")).hasMessageContaining("would be the one file");
    CollectionDef.Builder assets = CollectionDef.newBuilder();
    assets
        .getAnyListBuilder()
        .addValue(assetFile("enFile:0", "vocab.txt"))
        .addValue(assetFile("deFile:0", "vocab.txt_1"));
    run(read(meta.putCollectionDef("saved_model_assets", assets.build()), "y z"))
        .gives("string[2][\"dog\", \"Hund\"]", "i64[2][1, -1], i64[2][-1, 0]");
  }

  private static Any assetFile(String tensor, String name) {
    AssetFileDef.Builder asset = AssetFileDef.newBuilder().setFilename(name);
    asset.getTensorInfoBuilder().setName(tensor);
    return Any.pack(asset.build());
  }

  @Test
  void assetsOfOneNameAreToldApartByTheirSubfolders() throws IOException {
    asset("vocab.txt", "neither\n");
    asset("en/vocab.txt", "cat\ndog\n");
    asset("de/vocab.txt", "Hund\nKatze\n");
    run(read(Graphs.serving(TWO_VOCABULARIES), "y z"))
        .gives("string[2][\"dog\", \"Hund\"]", "i64[2][1, -1], i64[2][-1, 0]");
  }

  @Test
  @EnabledOnOs({OS.LINUX, OS.MAC})
  void anAssetMayBeLinkedToWhereTheGraphReallyIs(@TempDir Path cache) throws IOException {
    asset("en/vocab.txt", "cat\n");
    Path linked = asset("de/vocab.txt", "Hund\n");
    Files.createSymbolicLink(linked, Files.move(linked, cache.resolve("words")));
    MetaGraphDef.Builder meta = Graphs.serving(TWO_VOCABULARIES);
    assertThatThrownBy(() -> read(meta, "z")).hasMessageContaining("leads outside the model's");
    Path graph = folder.resolve("saved_model.pb");
    Files.createSymbolicLink(graph, Files.move(graph, cache.resolve("graph")));
    run(read(meta, "z")).gives("string[2][\"cat\", \"Hund\"]", "i64[2][-1, 0]");
  }

  @Test
  void theOffsetIsAddedToInt32CellsButNotToInt64Cells() throws IOException {
    asset("ids.txt", "1\t20\n2\t30\n");
    String graph =
        """
        x: i64[2]
        narrow = HashTableV2 key_dtype=i64 value_dtype=i32
        init = InitializeTableFromTextFileV2 narrow string[]["ids.txt"] key_index=0 value_index=1 offset=100
        y = LookupTableFindV2 narrow x i32[][-1]
        """;
    run(read(Graphs.serving(graph), "y")).gives("i64[2][2, 101]", "i32[2][130, -1]");
  }
}
