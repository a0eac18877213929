package dev.tenon.cli;

import static dev.tenon.cli.Outcome.tenon;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.numpy.Npz;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.OptionSpec;

/**
 * Scripts depend on the commands, flags, error codes and JSON keys, so each that was ever recorded
 * must stay. With -Dtenon.bless=true new ones are recorded; none is ever removed that way.
 */
final class CompatibilityTest {
  private static final Path BASELINE =
      Outcome.EXAMPLE
          .resolve("../../cli/src/test/resources/dev/tenon/cli/interface.txt")
          .normalize();

  /** Objects whose keys are names from the model. */
  private static final Pattern BY_NAME =
      Pattern.compile(".*\\.(signatures|operators|operator_versions|metadata|costs|\\w+_by_\\w+)");

  @TempDir Path folder;
  private final Set<String> current = new TreeSet<>();

  @Test
  void allThatWasRecordedIsStillThereAndAllThatIsThereIsRecorded() throws IOException {
    addFlags();
    addJsonKeys();
    for (Code code : Code.values()) current.add("code " + code);
    Set<String> recorded = new TreeSet<>(Files.readAllLines(BASELINE));
    assertThat(recorded.stream().filter(line -> !current.contains(line)))
        .as("removed or changed, which breaks users' scripts")
        .isEmpty();
    if (Boolean.getBoolean("tenon.bless"))
      Files.writeString(BASELINE, String.join("\n", current) + "\n");
    else
      assertThat(current.stream().filter(line -> !recorded.contains(line)))
          .as("new; if they are to be kept for good, run this test with -Dtenon.bless=true")
          .isEmpty();
  }

  private void addFlags() {
    CommandLineTest.everyCommand()
        .getSubcommands()
        .forEach(
            (name, command) -> {
              for (ArgSpec argument : command.getCommandSpec().args()) {
                for (String flag :
                    argument instanceof OptionSpec option
                        ? option.names()
                        : new String[] {argument.paramLabel()}) {
                  String start = name + " " + flag;
                  current.add(
                      start
                          + (argument.isOption() && argument.arity().min() > 0 ? " VALUE" : "")
                          + (argument.required() ? " (required)" : ""));
                  if (argument.isMultiValue()) current.add(start + " repeats");
                  if (!argument.splitRegex().isEmpty()) current.add(start + " takes a list");
                  Class<?> type = argument.auxiliaryTypes()[0];
                  Iterable<String> values =
                      type.isEnum() ? Usage.choices(type) : argument.completionCandidates();
                  if (values != null) values.forEach(value -> current.add(start + "=" + value));
                }
              }
            });
  }

  /** The runs are chosen so that every key which is only sometimes there is there once. */
  private void addJsonKeys() throws IOException {
    Path graph =
        Files.writeString(
            folder.resolve("g.pbtxt"),
            """
        versions { producer: 2000 }
        node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } attr { key: 'shape' value { shape {} } } }
        node { name: 'a' op: 'Sin' input: 'x' }
        node { name: 'b' op: 'Sin' input: 'a' device: '/device:GPU:0' }
        node { name: 'c' op: 'Sin' input: 'b' device: '/device:CPU:0' }
        node { name: 'odd' op: 'Odd' input: 'c' }
        node { name: 'meta' op: 'TPUReplicateMetadata' attr { key: 'num_replicas' value { i: 2 } } attr { key: '_tpu_replicate' value { s: 'g' } } }
        """);
    Path model =
        Outcome.model(
            folder.resolve("m.ir"),
            """
        ["x"] -> ["y"] (%x: f32[1,2]) {
          %a = nn.fully_connected %x, f32[2,2][1, 2, 3, 4], f32[2][0] @ node{path="a"}
          %b = nn.mul %a, f32[2][2, 3] @ node{path="b"}
          %c = nn.mul %b, %b @ node{path="c"}
          %d = nn.fully_connected %c, f32[2,2][1, 2, 3, 4], f32[2][0] @ node{path="d"}
          %e = nn.mul %d, f32[2,1][2, 3] @ node{path="e"}
          return %e
        }""");
    Path angles =
        Outcome.model(
            folder.resolve("angles.ir"),
            "[\"x\"] -> [\"y\"] (%x: f32[?,2]) { %a = nn.tanh %x %y = nn.atan2 %a, %x @ node{path=\"y\"} return %y }");
    Path data = folder.resolve("data.npz");
    Npz.write(data, Map.of("x", new Samples(0, 1).next(TensorType.of(DType.F32, 40, 2))));
    Path lite = folder.resolve("m.tflite");
    addJson("convert", angles, "-o", lite, "--target=gpu");
    addJson(
        "convert",
        model,
        "-o",
        lite,
        "--explain",
        "--quantize=int8",
        "--calibration",
        data,
        "--io-type=int8",
        "--save-recipe",
        folder.resolve("r.json"));
    addJson("inspect", lite, "--layers");
    addJson("inspect", graph, "--outputs=c");
    addJson("run", lite, "--labels", Files.writeString(folder.resolve("labels.txt"), "a\nb"));
    addJson("bench", model, "--profile", "--threads=1");
    addJson(
        "bench",
        Outcome.ROOT.resolve("examples/generation/counter.ir"),
        "--feed=present.*=past_key_values.*",
        "--generate=1");
    addJson("bench", angles, "--threads=1", "--input-shape=x=1..2,2");
    addJson(
        "diff",
        model,
        Files.writeString(
            folder.resolve("other.ir"), Files.readString(model).replace("nn.mul %b", "nn.add %b")));
    addJson("place", angles, "--devices=GPU");
    addJson("cluster", graph, "--outputs=odd", "--min-size=1");
    addKeys("refusal json ", tenon("run", graph, "--outputs=odd", "--json").json());
  }

  private void addJson(String command, Object... arguments) throws IOException {
    addKeys(command + " json ", tenon(command, arguments, "--json").succeeds().json());
  }

  private void addKeys(String path, Object value) {
    switch (value) {
      case Map<?, ?> object ->
          object.forEach(
              (key, each) ->
                  addKeys(path + "." + (BY_NAME.matcher(path).matches() ? "*" : key), each));
      case List<?> list -> {
        current.add(path + ": list");
        list.forEach(each -> addKeys(path + "[]", each));
      }
      default ->
          current.add(
              path
                  + ": "
                  + (value instanceof Number
                      ? "number"
                      : value instanceof Boolean ? "boolean" : "string"));
    }
  }
}
