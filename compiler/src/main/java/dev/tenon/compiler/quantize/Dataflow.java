package dev.tenon.compiler.quantize;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.GatherNd;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Layout.Split;
import dev.tenon.core.nn.Layout.Unpack;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Who uses each value of a labelled program, and the key that its statistics are kept under. */
final class Dataflow {
  private final List<Operation> operations = new ArrayList<>();
  private final Map<Value, List<Operation>> users = new HashMap<>();

  /** The results of a signature or of a region. */
  private final Set<Value> returned = new HashSet<>();

  private final Map<Operation, String> layerKeys = new HashMap<>();
  private final Map<Value, String> keys = new LinkedHashMap<>();

  /**
   * How an op is decomposed depends on the activations of its layer, and so do the keys inside it.
   */
  Dataflow(Program program, Function<Location, DType> storageAt) {
    for (Signature signature : program.signatures()) {
      List<Value> parameters = signature.body().parameters();
      for (int i = 0; i < parameters.size(); i++)
        keys.putIfAbsent(parameters.get(i), inputKey(signature, i));
    }
    for (Block body : program.bodies()) {
      returned.addAll(body.results());
      collect(body);
    }
    Map<String, Integer> later = new HashMap<>();
    Map<String, Integer> laterLayers = new HashMap<>();
    for (Operation operation : operations.reversed()) {
      String label = Labels.label(operation.location());
      int fromEnd = later.merge(label, 1, Integer::sum) - 1;
      if (operation.op() instanceof Weighted)
        layerKeys.put(operation, label + "~" + laterLayers.merge(label, 1, Integer::sum));
      List<Value> defined = new ArrayList<>(operation.results());
      for (Block region : isControlFlow(operation) ? operation.regions() : List.<Block>of()) {
        returned.addAll(region.results());
        defined.addAll(region.parameters());
      }
      String stem =
          fromEnd == 0
              ? label
              : String.join(
                  "~",
                  label,
                  storageAt.apply(operation.location()).toString(),
                  Integer.toString(fromEnd),
                  operation.op().mnemonic());
      for (int i = 0; i < defined.size(); i++)
        keys.put(defined.get(i), i == 0 ? stem : stem + "(" + i + ")");

      (isControlFlow(operation) ? operation.operands() : operation.inputs())
          .stream()
              .distinct()
              .forEach(
                  operand ->
                      users.computeIfAbsent(operand, _ -> new ArrayList<>()).addFirst(operation));
    }
  }

  /** The regions of other ops, such as a sort's, work on scalars and are left as they are. */
  private void collect(Block block) {
    for (Operation operation : block.operations()) {
      operations.add(operation);
      if (isControlFlow(operation)) operation.regions().forEach(this::collect);
    }
  }

  static String inputKey(Signature signature, int input) {
    return signature.name() + "(" + input + ")";
  }

  static boolean isControlFlow(Operation operation) {
    return operation.op() instanceof Op.Control;
  }

  static boolean isSoftmax(Operation operation) {
    return operation.op() instanceof Softmax softmax && softmax.kind() == Softmax.Kind.SOFTMAX;
  }

  /** Of the layers that one op was lowered to, which are the same for any activations. */
  String layerKey(Operation layer) {
    return requireNonNull(layerKeys.get(layer));
  }

  /** All of them, each before those of its regions. */
  List<Operation> operations() {
    return operations;
  }

  /** The parameters and results that hold f32 numbers. */
  List<Value> activations() {
    return keys.keySet().stream().filter(Dataflow::isReal).toList();
  }

  static boolean isReal(Value value) {
    return value.dtype() == DType.F32;
  }

  String key(Value value) {
    return requireNonNull(keys.get(value));
  }

  List<Operation> users(Value value) {
    return users.getOrDefault(value, List.of());
  }

  boolean isReturned(Value value) {
    return returned.contains(value);
  }

  /** The one operation that needs the value's elements. */
  Optional<Operation> soleUser(Value value) {
    List<Operation> readers = readers(value);
    return readers.size() == 1 && !isReturned(value)
        ? Optional.of(readers.getFirst())
        : Optional.empty();
  }

  /** The users, apart from those that only ask for the shape. */
  List<Operation> readers(Value value) {
    return users(value).stream().filter(user -> !(user.op() instanceof ShapeOf)).toList();
  }

  /**
   * The value whose elements this one only rearranges or picks from; else itself. What is picked
   * from a join is its own origin, since it may hold only the part with the smaller range.
   */
  static Value origin(Value value) {
    Value piece = null;
    while (value.producer() instanceof Op.Moves moves && moves.data().size() == 1) {
      if (piece == null && isPick(moves)) piece = value;
      value = moves.data().getFirst();
    }
    return piece != null && isJoin(value.producer()) ? piece : value;
  }

  static boolean isJoin(@Nullable Op op) {
    return op instanceof Concat || op instanceof Pack || op instanceof UpdateSlice;
  }

  static boolean isPick(Op op) {
    return op instanceof Slice
        || op instanceof StridedSlice
        || op instanceof Gather
        || op instanceof GatherNd
        || op instanceof Split
        || op instanceof Unpack;
  }
}
