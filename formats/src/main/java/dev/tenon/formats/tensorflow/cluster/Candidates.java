package dev.tenon.formats.tensorflow.cluster;

import dev.tenon.core.table.AnnotatedMethod;
import dev.tenon.formats.tensorflow.cluster.Topology.Use;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.lower.Lowerings;
import dev.tenon.formats.tensorflow.structure.Node;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import org.tensorflow.proto.DataType;

/** Which nodes may be in a cluster at all. */
final class Candidates {
  /**
   * Tenon lowers these, but they are not computation with sizes that follow from its inputs' sizes.
   */
  private static final Pattern NOT_COMPILED =
      Pattern.compile(
          "Placeholder.*|VarHandleOp|Assert|CheckNumerics.*|Print.*|Save.*|Restore.*|"
              + ".*Table.*|TPU.*|TensorArray.*|Where|Unique.*|ListDiff"
              + "|DynamicPartition|NonMaxSuppression.*|CombinedNonMaxSuppression|AudioSpectrogram|Mfcc");

  private static final Pattern RANDOM =
      Pattern.compile("Random.*|(Parameterized)?TruncatedNormal|Multinomial");
  static final Set<String> READ_SHAPES = Set.of("Shape", "ShapeN", "Size", "Rank", "VariableShape");

  /**
   * The inputs that decide a result's shape, which XLA must know as it compiles. -1 is the last.
   */
  private static final Map<Pattern, List<Integer>> COMPILE_TIME =
      Map.of(
          Pattern.compile(
                  "Fill|Split|Concat|Empty|Conv[23]DBackpropInput(V2)?|Random(Uniform.*|"
                      + "StandardNormal)|TruncatedNormal|Stateless(Random|Truncated).*"),
              List.of(0),
          Pattern.compile(
                  "Reshape|Tile|BroadcastTo|ExpandDims|Transpose|Pad(V2)?|MirrorPad|OneHot|"
                      + "ReverseV2|TopKV2|Arg(Max|Min)|Sum|Mean|Prod|Max|Min|All|Any|Cum(sum|prod)|"
                      + "Resize.*|Multinomial"),
              List.of(1),
          Pattern.compile("ConcatV2|GatherV2|Slice|ScatterNd|UnsortedSegment.*|LinSpace"),
              List.of(-1),
          Pattern.compile("SplitV|SpaceToBatchND|BatchToSpaceND"), List.of(1, 2),
          Pattern.compile("Range"), List.of(0, 1, 2),
          Pattern.compile("StridedSlice"), List.of(1, 2, 3));

  private final Topology topology;
  private final Calls calls;
  private final ClusterOptions options;
  private final BitSet compileTime;

  Candidates(Topology topology, Calls calls, ClusterOptions options) {
    this.topology = topology;
    this.calls = calls;
    this.options = options;
    BitSet direct = new BitSet();
    topology.uses.stream().filter(this::decidesShape).forEach(use -> direct.set(use.from()));
    compileTime =
        topology.reach(
            direct,
            false,
            use -> !use.edge().isControl() && !READ_SHAPES.contains(topology.node(use.to()).op()));
  }

  private boolean decidesShape(Use use) {
    Node user = topology.node(use.to());
    return COMPILE_TIME.entrySet().stream()
        .filter(row -> row.getKey().matcher(user.op()).matches())
        .flatMap(row -> row.getValue().stream())
        .anyMatch(position -> use.position() == (position < 0 ? user.data().size() - 1 : position));
  }

  /** Whether the user asked for the node to be compiled, or not to be. */
  Optional<Boolean> request(Node node) {
    return calls
        .flag(node, "_XlaMustCompile")
        .filter(must -> must)
        .or(() -> calls.flag(node, "_XlaCompile"));
  }

  /** Why the node is not a candidate, if it is not. */
  Optional<String> objection(int position, Device device) {
    Node node = topology.node(position);
    Optional<String> uncompilable =
        calls
            .within(node)
            .flatMap(
                each ->
                    uncompilable(each)
                        .map(why -> each.equals(node) ? why : "in a function that it calls, " + why)
                        .stream())
            .findFirst();
    if (uncompilable.isPresent()) return uncompilable;
    if (!device.hasJit()) return Optional.of(device + " has no XLA back end");
    if (!request(node).orElse(options.autoJit()))
      return Optional.of(
          request(node).isPresent() ? "_XlaCompile is false" : "it is not marked _XlaCompile");
    if (!options.ops().isEmpty() && !options.ops().contains(node.op()))
      return Optional.of(node.op() + " is not among the ops to cluster");
    if (compileTime.get(position) && RANDOM.matcher(node.op()).matches())
      return Optional.of("its value is random, but must be known at compile time");
    if (!node.op().equals("Identity")) return Optional.empty();
    List<Node> sources =
        topology.inputs(position).stream()
            .filter(use -> !use.edge().isControl())
            .map(use -> topology.node(use.from()))
            .toList();
    if (sources.stream().anyMatch(References::gives))
      return Optional.of("it passes on a reference variable");
    // Clustering it would make the whole body of the loop wait for the cluster.
    boolean drivesConstants =
        sources.stream().anyMatch(this::isLoopSwitch)
            && topology.outputs(position).stream()
                .anyMatch(
                    use -> use.edge().isControl() && topology.node(use.to()).op().equals("Const"));
    return drivesConstants
        ? Optional.of("it starts the constants of a loop's body")
        : Optional.empty();
  }

  private boolean isLoopSwitch(Node node) {
    return node.is("Switch")
        && node.data().stream()
            .anyMatch(edge -> topology.graph.comesFrom(edge, source -> source.is("LoopCond")));
  }

  private Optional<String> uncompilable(Node node) {
    String op = node.op();
    if (References.uses(node)) return Optional.of(op + " uses a reference variable");
    if (node.isDataflow()) return Optional.of(op + " is dataflow control");
    if (calls.isFunction(op)) return Optional.empty();
    AnnotatedMethod<Lowers> row = Lowerings.TABLE.get(op);
    if (row == null
        || row.annotation().support() == Lowers.Support.REFUSED
        || NOT_COMPILED.matcher(op).matches()) return Optional.of(op + " cannot be compiled");
    boolean strings =
        node.attributes().values().stream()
            .anyMatch(
                value ->
                    value.getType() == DataType.DT_STRING
                        || value.getList().getTypeList().contains(DataType.DT_STRING));
    return strings ? Optional.of(op + " of strings cannot be compiled") : Optional.empty();
  }
}
