package dev.tenon.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@SuppressWarnings("NullAway.Init") // JUnit sets the folder.
final class TensorFlowFlagsTest {
  private static final String GRAPH =
      """
      versions { producer: 2000 }
      node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_DOUBLE } } attr { key: "shape" value { shape {} } } }
      node { name: "p" op: "Placeholder" attr { key: "dtype" value { type: DT_BOOL } } attr { key: "shape" value { shape {} } } }
      node { name: "odd" op: "Odd" input: "x" }
      node { name: "wide" op: "Sin" input: "odd" }
      node { name: "s" op: "Switch" input: ["x", "p"] }
      node { name: "m" op: "Merge" input: ["s", "s:1"] }
      node { name: "meta" op: "TPUReplicateMetadata" attr { key: "num_replicas" value { i: 2 } } attr { key: "_tpu_replicate" value { s: "g" } } }
      """;

  @TempDir Path folder;

  /** The exit status, then all that was printed. */
  private String tenon(String command, String... flags) throws IOException {
    List<String> arguments =
        new ArrayList<>(
            List.of(command, Files.writeString(folder.resolve("model.pbtxt"), GRAPH).toString()));
    Path ops =
        Files.writeString(folder.resolve("ops.txt"), "tenon.composites 1 op Odd(x: T) -> (y: T[])");
    if (command.equals("convert"))
      arguments.addAll(
          List.of(
              "--outputs=wide",
              "--composites=" + ops,
              "-o",
              folder.resolve("out.tflite").toString()));
    arguments.addAll(List.of(flags));
    StringWriter text = new StringWriter();
    return Main.run(new PrintWriter(text), new PrintWriter(text), arguments.toArray(String[]::new))
        + "\n"
        + text;
  }

  @Test
  void oneRunListsWhatCannotBeReadAndWhatCannotBeWritten() throws IOException {
    assertThat(tenon("convert"))
        .startsWith("1\n")
        .contains("Odd is not supported", "in node odd", "error[not-convertible]", "in node wide");
  }

  @Test
  void onlyACommandThatHasTheFlexFlagAdvisesIt() throws IOException {
    assertThat(tenon("convert")).contains("convert with --allow-flex");
    assertThat(tenon("run", "--outputs=wide"))
        .contains("Odd is not supported", "--composites")
        .doesNotContain("--allow-");
  }

  @Test
  void theWaysOutAreNeverSilent() throws IOException {
    assertThat(tenon("convert", "--allow-flex", "--no-verify"))
        .startsWith("0\nwarning")
        .contains("operator FlexOdd", "operator FlexSin");
    assertThat(tenon("convert", "--allow-flex", "--allow-custom-ops"))
        .startsWith("0\n")
        .contains("operator Odd", "operator FlexSin", "not verified");
    assertThat(tenon("convert", "--flex-allow-list=other")).startsWith("2\n");
  }

  @Test
  void printsDeadnessAndTpuClusters() throws IOException {
    assertThat(tenon("opt", "--deadness", "--outputs=m"))
        .contains("  s:0  ~*p:0\n  s:1  *p:0\n  m  #true\n");
    assertThat(tenon("inspect", "--outputs=m"))
        .contains("TPU cluster g", "replica 1, core 0: device 1");
    assertThat(tenon("inspect", "--outputs=m", "--json"))
        .contains("\"tpu_clusters\"", "\"cores_per_replica\"");
  }

  @Test
  void explicitStateComesWithItsInitialValues() throws IOException {
    String text =
        "tenon.ir 1\nglobal \"v\" : f32[] = f32[][1] signature \"f\" [\"x\"] -> [] (%x: f32[]) { nn.write_variable %x, name=\"v\" return }";
    StringWriter out = new StringWriter();
    Main.run(
        new PrintWriter(out),
        new PrintWriter(out),
        "inspect",
        Files.writeString(folder.resolve("m.ir"), text).toString(),
        "--state",
        "explicit");
    assertThat(out.toString())
        .contains("input  state/v", "output next_state/v", "signature initial_state");
  }
}
