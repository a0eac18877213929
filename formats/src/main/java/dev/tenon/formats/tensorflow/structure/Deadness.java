package dev.tenon.formats.tensorflow.structure;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.tensorflow.data.Protos;
import dev.tenon.formats.tensorflow.structure.LivenessPredicate.Kind;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * For each edge of a TensorFlow 1 graph, the condition under which it is live. A tensor on a branch
 * that is not taken is dead, and so is every ordinary node that uses it.
 */
public final class Deadness {
  private static final int MOST_NESTED_FRAMES = 5000;

  private final Graph graph;
  private final LivenessPredicates formulas = new LivenessPredicates();

  /** For each node, the loops that its outputs are in, innermost first. */
  private final Map<String, List<String>> frames = new HashMap<>();

  private final Map<Edge, LivenessPredicate> live = new LinkedHashMap<>();

  /**
   * For each Merge at the head of a loop: its stand-in, and the step of its recurrence if known.
   */
  private final Map<String, LivenessPredicate> placeholders = new HashMap<>();

  private final Map<String, LivenessPredicate> steps = new HashMap<>();

  /** For each placeholder, when its loop starts. */
  private final Map<LivenessPredicate, LivenessPredicate> starts = new HashMap<>();

  public Deadness(Graph graph) {
    this.graph = graph;
    Map<List<String>, List<Node>> loops = new LinkedHashMap<>();
    for (Node node : graph.nodes()) {
      frames.put(node.name(), findFrames(node));
      if (isLoopHead(node)) loops.computeIfAbsent(frames(node), _ -> new ArrayList<>()).add(node);
    }
    // Hoping that the Merges of a loop are live together, they share one placeholder at first.
    loops
        .values()
        .forEach(
            heads ->
                heads.forEach(head -> placeholders.put(head.name(), isLive(heads.getFirst()))));
    sweep();
    // An outer loop's back edges depend on the recurrences of the loops within.
    for (int depth = loops.keySet().stream().mapToInt(List::size).max().orElse(0);
        depth > 0;
        depth--) {
      int level = depth;
      List<List<Node>> atLevel =
          loops.values().stream()
              .filter(heads -> frames(heads.getFirst()).size() == level)
              .toList();
      List<Node> apart =
          atLevel.stream().filter(heads -> !agree(heads)).flatMap(List::stream).toList();
      apart.forEach(head -> placeholders.put(head.name(), isLive(head)));
      if (!apart.isEmpty()) sweep();
      atLevel.forEach(
          heads ->
              heads.forEach(head -> step(head).ifPresent(step -> steps.put(head.name(), step))));
      sweep();
    }
  }

  LivenessPredicate of(Edge edge) {
    if (graph.isFed(edge)) return formulas.constant(true);
    LivenessPredicate own = live.get(edge);
    return own != null ? own : requireNonNull(live.get(Edge.after(edge.node())));
  }

  /**
   * When the node runs. Equal predicates prove that nodes are live together; it prints as a
   * formula.
   */
  public Object predicate(Node node) {
    return requireNonNull(live.get(Edge.after(node.name())));
  }

  /** The loops that the node's outputs are in, innermost first. */
  public List<String> frames(Node node) {
    return requireNonNull(frames.get(node.name()));
  }

  List<String> frames(Edge edge) {
    return graph.isFed(edge) ? List.of() : requireNonNull(frames.get(edge.node()));
  }

  boolean isLoopHead(Node node) {
    return node.is("Merge") && node.data().stream().anyMatch(this::isBackEdge);
  }

  boolean isBackEdge(Edge edge) {
    return graph.comesFrom(edge, node -> node.is("NextIteration"));
  }

  /** Whether the edge is provably live only while the selector is true. */
  boolean isGuarded(Edge edge, Edge selector) {
    return implies(of(edge), equalTo(selector, -1));
  }

  private boolean implies(LivenessPredicate formula, LivenessPredicate literal) {
    return formula == literal
        || switch (formula.kind) {
          case AND -> formula.operands.stream().anyMatch(term -> implies(term, literal));
          case OR -> formula.operands.stream().allMatch(term -> implies(term, literal));
          case RECURRENCE -> implies(formula.operands.getFirst(), literal);
          case SYMBOL -> starts.containsKey(formula) && implies(starts.get(formula), literal);
          case NOT -> false;
        };
  }

  /** What a Switch really tests. tf.cond gives some the predicate, and others a copy of it. */
  Edge origin(Edge selector) {
    Edge edge = selector;
    for (Node node; (node = graph.source(edge)) != null && node.is("Identity"); )
      edge = node.data(0);
    return edge;
  }

  static int outputCount(Node aSwitch) {
    return aSwitch.is("Switch") ? 2 : Math.clamp(aSwitch.attribute("num_outs").getI(), 1, 1 << 16);
  }

  private List<String> findFrames(Node node) {
    List<List<String>> outer =
        node.inputs().stream()
            .filter(edge -> !node.is("Merge") || !isBackEdge(edge))
            .map(this::frames)
            .distinct()
            .toList();
    if (outer.size() > 1)
      throw Graph.unstructured(node, "a node has inputs from inside and outside of a loop");
    if (node.is("Merge") && node.data().stream().filter(this::isBackEdge).count() > 1) {
      throw Graph.unstructured(node, "a Merge has two back edges");
    }
    List<String> around = outer.isEmpty() ? List.of() : outer.getFirst();
    if (node.is("Enter")) {
      if (around.size() == MOST_NESTED_FRAMES)
        throw Code.LIMIT.refuse("loops nest more than %d deep", MOST_NESTED_FRAMES);
      return Stream.concat(
              Stream.of(node.attribute("frame_name").getS().toStringUtf8()), around.stream())
          .toList();
    }
    if (around.isEmpty() && (node.is("Exit") || node.is("NextIteration") || isLoopHead(node))) {
      throw Graph.unstructured(node, "a loop has no Enter");
    }
    return node.is("Exit") ? List.copyOf(around.subList(1, around.size())) : around;
  }

  private void sweep() {
    for (Node node : graph.nodes()) {
      LivenessPredicate in =
          node.is("Merge")
              ? merged(node)
              : formulas.junction(Kind.AND, node.inputs().stream().map(this::of).toList());
      live.put(Edge.after(node.name()), node.is("ControlTrigger") ? formulas.constant(true) : in);
      if (node.is("Switch")) {
        LivenessPredicate taken = equalTo(node.data(1), -1);
        live.put(Edge.of(node.name(), 0), formulas.and(in, formulas.not(taken)));
        live.put(Edge.of(node.name(), 1), formulas.and(in, taken));
      } else if (node.isSwitch()) {
        int last = outputCount(node) - 1;
        for (int i = 0; i < last; i++) {
          LivenessPredicate taken = equalTo(node.data(1), i);
          live.put(Edge.of(node.name(), i), formulas.and(in, taken));
          in = formulas.and(in, formulas.not(taken));
        }
        live.put(Edge.of(node.name(), last), in);
      } else if (node.is("_Recv") || node.is("_HostRecv")) {
        live.put(Edge.after(node.name()), formulas.and(in, isLive(node)));
      }
    }
  }

  private LivenessPredicate merged(Node merge) {
    LivenessPredicate start = start(merge);
    LivenessPredicate placeholder = placeholders.get(merge.name());
    if (placeholder == null) return start;
    starts.put(placeholder, start);
    LivenessPredicate step = steps.get(merge.name());
    return step == null
        ? placeholder
        : formulas.recurrence(start, step, String.join(";", frames(merge)));
  }

  private LivenessPredicate start(Node merge) {
    return formulas.junction(
        Kind.OR, merge.data().stream().filter(edge -> !isBackEdge(edge)).map(this::of).toList());
  }

  /**
   * X, if the back edge is live when the Merge is and X holds. What held at the start still does.
   */
  private Optional<LivenessPredicate> step(Node head) {
    LivenessPredicate self = requireNonNull(placeholders.get(head.name()));
    LivenessPredicate back =
        of(head.data().stream().filter(this::isBackEdge).findFirst().orElseThrow());
    List<LivenessPredicate> known = new ArrayList<>(start(head).terms(Kind.AND));
    known.add(self);
    LivenessPredicate step = formulas.without(Kind.AND, back, known);
    return back.terms(Kind.AND).contains(self) && !step.mentions(self)
        ? Optional.of(step)
        : Optional.empty();
  }

  private boolean agree(List<Node> heads) {
    Node first = heads.getFirst();
    return step(first).isPresent()
        && heads.stream()
            .allMatch(head -> step(head).equals(step(first)) && start(head) == start(first));
  }

  private LivenessPredicate isLive(Node node) {
    return formulas.symbol(node.name() + ":0");
  }

  /** That the selector is live and has the value, where -1 stands for true. */
  private LivenessPredicate equalTo(Edge selector, int value) {
    Edge edge = origin(selector);
    Node source = graph.source(edge);
    if (source != null && source.is("Const")) {
      Tensor constant = Protos.tensor(source.attribute("value").getTensor());
      if (constant.count() == 1 && constant.dtype() != DType.STRING) {
        return formulas.constant(value < 0 ? constant.getBoolean(0) : constant.getLong(0) == value);
      }
    }
    return formulas.symbol(value < 0 ? "*" + spelled(edge) : spelled(edge) + "=" + value);
  }

  private static String spelled(Edge edge) {
    return edge.equals(Edge.of(edge.node(), 0)) ? edge + ":0" : edge.toString();
  }

  /** A line for each node, and for each output of a Switch. */
  @Override
  public String toString() {
    return live.entrySet().stream()
        .map(
            entry ->
                (entry.getKey().isControl() ? entry.getKey().node() : spelled(entry.getKey()))
                    + "  "
                    + entry.getValue()
                    + "\n")
        .collect(joining());
  }
}
