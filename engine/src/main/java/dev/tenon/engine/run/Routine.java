package dev.tenon.engine.run;

import dev.tenon.core.build.Inliner;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/**
 * A block as a session runs it. Where a shape depends on data, what follows cannot be planned until
 * that shape is known, so the block is cut there into stages.
 */
final class Routine implements AutoCloseable {
  private final Block block;
  private final EngineSession session;
  private final List<Stage> stages = new ArrayList<>();

  /** The position of the last operation that needs each value. */
  private final Map<Value, Integer> lastUses = new HashMap<>();

  private int staged;

  Routine(Block source, EngineSession session) {
    this.block = Inliner.apply(source);
    this.session = session;
    List<Operation> operations = block.operations();
    for (int i = 0; i < operations.size(); i++) {
      for (Value input : operations.get(i).inputs()) lastUses.put(input, i);
    }
    block.results().forEach(result -> lastUses.put(result, operations.size()));
  }

  void runInto(List<Tensor> inputs, List<MemorySegment> targets) {
    if (isWhole()) {
      stages.getFirst().runInto(inputs, targets);
      return;
    }
    List<Tensor> results = run(inputs);
    for (int i = 0; i < results.size(); i++) results.get(i).copyTo(targets.get(i));
  }

  private boolean isWhole() {
    return stages.size() == 1 && stages.getFirst().block() == block;
  }

  List<Tensor> run(List<Tensor> inputs) {
    if (isWhole()) return stages.getFirst().run(inputs, Set.of());
    Map<Value, Tensor> live = new HashMap<>();
    List<Value> bound = block.inputs();
    for (int i = 0; i < bound.size(); i++) live.put(bound.get(i), inputs.get(i));
    Set<Value> shapes = new HashSet<>();
    for (int i = 0; i < stages.size() || staged < block.operations().size(); i++) {
      if (i == stages.size()) {
        Block part = cut(live, shapes);
        stages.add(new Stage(part, session, part == block));
      }
      Stage stage = stages.get(i);
      List<Tensor> results =
          stage.run(
              stage.inputs().stream()
                  .map(input -> Objects.requireNonNull(live.get(input)))
                  .toList(),
              shapes);
      for (int at = 0; at < results.size(); at++)
        live.put(stage.block().results().get(at), results.get(at));
      shapes.addAll(stage.shapeResults());
    }
    return block.results().stream()
        .map(
            result ->
                result.isConstant()
                    ? result.tensor().resolved()
                    : Objects.requireNonNull(live.get(result)))
        .toList();
  }

  /** The operations up to the next whose shapes do not follow from those of the live tensors. */
  private Block cut(Map<Value, Tensor> live, Set<Value> shapes) {
    List<Operation> operations = block.operations();
    int first = staged;
    int end = first;
    Specializer trial = new Specializer();
    boolean declared =
        operations.subList(first, operations.size()).stream()
            .allMatch(operation -> isStatic(operation.results()));
    for (boolean known = true; known && end < operations.size(); end++) {
      if (declared) continue;
      Operation operation = operations.get(end);
      for (Value input : operation.inputs()) {
        Tensor tensor = live.get(input);
        if (tensor != null && trial.copyOf(input) == input)
          trial.assume(input, tensor, shapes.contains(input));
      }
      known = isStatic(trial.add(operation));
    }
    staged = end;
    if (first == 0 && end == operations.size()) return block;
    List<Operation> part = operations.subList(first, end);
    return new Block(
        List.of(),
        part,
        part.stream()
            .flatMap(operation -> operation.results().stream())
            .filter(value -> lastUses.getOrDefault(value, 0) >= staged)
            .toList());
  }

  private static boolean isStatic(List<Value> values) {
    return values.stream().allMatch(value -> value.shape().isStatic());
  }

  @Override
  public void close() {
    stages.forEach(Stage::close);
  }
}
