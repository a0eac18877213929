package dev.tenon.formats.tflite.write;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Global;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Tables.Lookup;
import dev.tenon.core.nn.Variables.ReadVariable;
import dev.tenon.core.nn.Variables.WriteVariable;
import dev.tenon.formats.tflite.schema.Buffers;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import java.util.TreeMap;
import java.util.function.BiConsumer;

/** The subgraphs of one file, and what they share: resources, and the problems found so far. */
final class Subgraphs {
  private final Map<Integer, Subgraph> written = new TreeMap<>();
  private final Map<Link.Resource, Integer> resources = new LinkedHashMap<>();
  private final Map<String, Global> globals = new HashMap<>();
  private final List<Refusal> problems = new ArrayList<>();
  private final OptionalInt initializer;
  private int count;
  final LiteTarget target;
  final BiConsumer<LiteModel.Operator, Operation> origins;

  /** The bodies of the signatures take the first positions, in their order. */
  Subgraphs(
      List<Block> bodies,
      List<Global> globals,
      LiteTarget target,
      BiConsumer<LiteModel.Operator, Operation> origins) {
    this.target = target;
    this.origins = origins;
    globals.forEach(global -> this.globals.put(global.name(), global));
    count = bodies.size();
    List<Op> ops = new ArrayList<>();
    bodies.forEach(body -> body.walk(operation -> ops.add(operation.op())));
    boolean hasResources =
        ops.stream()
            .anyMatch(
                op ->
                    op instanceof ReadVariable
                        || op instanceof WriteVariable
                        || op instanceof Lookup);
    initializer = hasResources ? OptionalInt.of(count++) : OptionalInt.empty();
  }

  Subgraph entry(int position, Signature signature) {
    SubgraphWriter writer = new SubgraphWriter(this);
    // The runtime remembers across signatures that the initializer has run.
    initializer.ifPresent(
        index ->
            writer.add(
                EncodedOperator.of(Builtin.CALL_ONCE).with("init_subgraph_index", index),
                List.of()));
    Subgraph graph = writer.write(signature);
    written.put(position, graph);
    return graph;
  }

  /** Writes a region, and gives its position. Two operators cannot share one. */
  int callee(String name, Block block) {
    int position = count++;
    written.put(position, new SubgraphWriter(this).writeRegion(name, block));
    return position;
  }

  /** The operator that gives a resource's handle, which is the same in every subgraph. */
  EncodedOperator handle(Link.Resource resource) {
    int id = resources.computeIfAbsent(resource, _ -> resources.size());
    return switch (resource) {
      case Link.Variable(var name) ->
          EncodedOperator.of(Builtin.VAR_HANDLE).with("container", "").with("shared_name", name);
      case Link.Table(var keys, var values) ->
          EncodedOperator.of(Builtin.HASHTABLE)
              // Tables share their numbers with variables, which the runtime counts up from 0.
              .with("table_id", globals.size() + id)
              .with("key_dtype", Buffers.code(keys.dtype()))
              .with("value_dtype", Buffers.code(values.dtype()));
    };
  }

  void report(Refusal problem) {
    problems.add(problem);
  }

  /** All the subgraphs, or a refusal with every problem. */
  List<Subgraph> finish() {
    Refusal.throwIfAny(problems);
    initializer.ifPresent(position -> written.put(position, initializer()));
    return List.copyOf(written.values());
  }

  private Subgraph initializer() {
    SubgraphWriter writer = new SubgraphWriter(this);
    for (Link.Resource resource : List.copyOf(resources.keySet())) {
      writer.add(
          switch (resource) {
            case Link.Variable(var name) ->
                EncodedOperator.on(
                    resource,
                    Builtin.ASSIGN_VARIABLE,
                    Value.of(requireNonNull(globals.get(name)).initial()));
            case Link.Table(var keys, var values) ->
                EncodedOperator.on(
                    resource, Builtin.HASHTABLE_IMPORT, Value.of(keys), Value.of(values));
          },
          List.of());
    }
    return writer.writeRegion("initializer", new Block(List.of(), List.of(), List.of()));
  }
}
