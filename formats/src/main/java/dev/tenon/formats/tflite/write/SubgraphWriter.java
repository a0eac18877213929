package dev.tenon.formats.tflite.write;

import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow.If;
import dev.tenon.core.nn.ControlFlow.While;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Layout.BroadcastTo;
import dev.tenon.core.nn.Searches.NonMaxSuppression;
import dev.tenon.core.nn.Searches.NonZero;
import dev.tenon.core.nn.Shapes.Range;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Activation;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Role;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import dev.tenon.formats.tflite.schema.Options;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiPredicate;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Writes one block of legal ops as a subgraph, fusing each clamp into the operator before it. */
final class SubgraphWriter {

  private final Subgraphs file;
  private final List<Slot> tensors = new ArrayList<>();
  private final List<Operator> operators = new ArrayList<>();

  /** Keyed by the value, resource or constant tensor, so that equal ones are written once. */
  private final Map<Object, Integer> positions = new HashMap<>();

  private final Map<Value, String> givenNames = new HashMap<>();
  private final Set<String> takenNames = new HashSet<>();

  SubgraphWriter(Subgraphs file) {
    this.file = file;
  }

  Subgraph write(Signature signature) {
    Set<Value> empty = emptiedByData(signature.body());
    Block body = withCopies(signature.body(), (result, _) -> empty.contains(result));
    name(body.parameters(), signature.inputs());
    name(body.results(), signature.outputs());
    return write(signature.name(), body);
  }

  /**
   * The values that may have no elements because of the data, as when no box survives suppression.
   * LiteRT's Python interface cannot read such a tensor, but can read a copy of it.
   */
  private static Set<Value> emptiedByData(Block body) {
    Set<Value> found = new HashSet<>();
    for (Operation operation : body.operations()) {
      boolean empties =
          switch (operation.op()) {
            case If _, While _, NonMaxSuppression _, NonZero _ -> true;
            case Slice _, StridedSlice _, BroadcastTo _, Range _ -> true;
            case Op op -> op.operands().stream().anyMatch(found::contains);
          };
      if (!empties) continue;
      operation.results().stream()
          .filter(result -> result.shape().dims().stream().anyMatch(SubgraphWriter::mayVanish))
          .forEach(found::add);
    }
    return found;
  }

  /** Whether an extent may be 0 although no input is empty. */
  private static boolean mayVanish(Dim dim) {
    return dim.isUnknown() || dim.evaluate(_ -> 1) <= 0;
  }

  /**
   * The runtime hands tensors to and from a region by sharing their memory, and goes wrong unless
   * each result is the region's own tensor, or the parameter in the same place. Others are copied
   * first.
   */
  Subgraph writeRegion(String name, Block region) {
    List<Value> parameters = region.parameters();
    return write(
        name,
        withCopies(
            region,
            (result, position) ->
                result.isConstant()
                    || region.results().indexOf(result) < position
                    || (parameters.contains(result) && parameters.indexOf(result) != position)));
  }

  private static Block withCopies(Block block, BiPredicate<Value, Integer> needsCopy) {
    List<Operation> operations = new ArrayList<>(block.operations());
    List<Value> results = new ArrayList<>(block.results());
    for (int i = 0; i < results.size(); i++) {
      if (!needsCopy.test(results.get(i), i)) continue;
      operations.addAll(copy(results.get(i)));
      results.set(i, operations.getLast().result());
    }
    return new Block(block.parameters(), operations, results);
  }

  /** Made without a builder, which would fold it away. */
  private static List<Operation> copy(Value value) {
    Function<Op, Operation> made =
        op -> new Operation(op, op.inferAll(), List.of(), Location.unknown());
    if (value.shape().isStatic()) {
      return List.of(
          made.apply(
              new Reshape(value, Value.of(Tensor.vector(DType.I32, value.shape().sizes())))));
    }
    Operation shape = made.apply(new ShapeOf(value, DType.I32));
    return List.of(
        shape,
        new Operation(
            new Reshape(value, shape.result()),
            List.of(value.type()),
            List.of(),
            Location.unknown()));
  }

  /** The clamps that an operator could apply itself, by the value that they clamp. */
  static Map<Value, Operation> clamps(Block body) {

    Map<Value, Integer> uses = body.useCounts();
    Map<Value, Operation> clampOf = new HashMap<>();
    for (Operation operation : body.operations()) {
      if (operation.op() instanceof Clamp clamp
          && Activation.of(clamp).isPresent()
          && clamp.input().dtype() == DType.F32
          && uses.getOrDefault(clamp.input(), 0) == 1) {
        clampOf.put(clamp.input(), operation);
      }
    }
    return clampOf;
  }

  private Subgraph write(String name, Block body) {
    List<Integer> inputs = body.parameters().stream().map(this::position).toList();
    Map<Value, Operation> clampOf = clamps(body);
    for (Operation operation : body.operations()) {
      if (operation.op() instanceof Clamp && positions.containsKey(operation.result())) continue;
      try {
        operator(operation, operation.results().isEmpty() ? null : clampOf.get(operation.result()));
      } catch (Refusal refusal) {
        file.report(
            refusal
                .at(operation.location())
                .hint(
                    "`tenon run` can run the model as it is; to convert it, change that part, or "
                        + "for a TensorFlow model try "
                        + Setting.ALLOW_FLEX));
      }
    }
    return new Subgraph(
        name, tensors, inputs, body.results().stream().map(this::position).toList(), operators);
  }

  private void operator(Operation operation, @Nullable Operation clamp) {
    EncodedOperator encoding = Encoders.encode(operation.op(), operation.resultTypes());
    encoding = encoding.versionIf(true, Legality.version(encoding, operation.resultTypes()));
    file.target.refusal(operation, encoding).ifPresent(file::report);
    List<Value> results = operation.results();
    if (clamp != null && file.target.fuses(encoding)) {
      encoding = encoding.clamped((Clamp) clamp.op());
      results = clamp.results();
    }
    List<Integer> outputs = new ArrayList<>(results.stream().map(this::position).toList());
    if (encoding.builtin() == Builtin.WHILE) {
      // A loop also gives back the values that it captured.
      encoding.inputs().stream()
          .skip(results.size())
          .forEach(input -> outputs.add(position(Value.parameter(input.orElseThrow().type()))));
    }
    if (encoding.builtin() == Builtin.READ_VARIABLE && !operation.result().shape().isStatic()) {
      // The runtime resizes the result to the variable only if the file gives it no axes.
      Slot slot = tensors.get(outputs.getFirst());
      tensors.set(
          outputs.getFirst(),
          new Slot(slot.name(), slot.type().with(Shape.SCALAR), Role.PLAIN, null));
    }
    add(encoding, outputs);
    file.origins.accept(operators.getLast(), operation);
  }

  /** Appends an operator, after writing what it links to. */
  void add(EncodedOperator encoding, List<Integer> outputs) {
    List<Integer> inputs = new ArrayList<>();
    for (Optional<Value> input : encoding.inputs()) {
      inputs.add(
          input
              .map(
                  value ->
                      encoding.links().contains(new Link.Memory(value))
                          ? fresh("state", value.type(), Role.VARIABLE)
                          : position(value))
              .orElse(LiteModel.ABSENT));
    }
    List<Integer> intermediates = new ArrayList<>();
    Options options = encoding.options();
    for (Link link : encoding.links()) {
      switch (link) {
        case Link.Callee(var option, var block) ->
            options =
                options.with(option, file.callee(option.replace("_subgraph_index", ""), block));
        case Link.Intermediate(var element) ->
            intermediates.add(fresh("inner", element.with(Shape.of(0)), Role.PLAIN));
        case Link.Memory _ -> {}
        case Link.Resource resource -> inputs.set(0, handle(resource));
      }
    }
    operators.add(
        new Operator(
            options,
            encoding.leastVersion(),
            inputs,
            outputs,
            encoding.customName(),
            encoding.customOptions(),
            intermediates));
  }

  private int fresh(String kind, TensorType type, Role role) {
    tensors.add(new Slot(kind + "#" + tensors.size(), type, role, null));
    return tensors.size() - 1;
  }

  private int handle(Link.Resource resource) {
    return positions.computeIfAbsent(
        resource,
        _ -> {
          tensors.add(
              new Slot(
                  "handle#" + tensors.size(), TensorType.of(DType.I32, 1), Role.RESOURCE, null));
          add(file.handle(resource), List.of(tensors.size() - 1));
          return tensors.size() - 1;
        });
  }

  private void name(List<Value> values, List<String> names) {
    for (int i = 0; i < values.size(); i++) givenNames.putIfAbsent(values.get(i), names.get(i));
    takenNames.addAll(names);
  }

  private int position(Value value) {
    return positions.computeIfAbsent(
        value.isConstant() ? value.tensor() : value,
        _ -> {
          String name = givenNames.containsKey(value) ? givenNames.get(value) : freshName(value);
          tensors.add(
              new Slot(name, value.type(), Role.PLAIN, value.isConstant() ? value.tensor() : null));
          return tensors.size() - 1;
        });
  }

  private String freshName(Value value) {
    String name = value.isConstant() ? "" : value.location().tensorName();
    while (name.isEmpty() || !takenNames.add(name)) name += "#" + tensors.size();
    return name;
  }
}
