package dev.tenon.formats.tensorflow.graph;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Folding;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Global;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Variables.ReadVariable;
import dev.tenon.core.nn.Variables.WriteVariable;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tensorflow.data.Checkpoint;
import dev.tenon.formats.tensorflow.structure.Node;
import dev.tenon.formats.tensorflow.structure.Replication;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A model's variables. First the model's own restore and init ops are lowered, with assignments
 * taking effect here. After that a variable reads as a constant, unless a signature writes it.
 */
public final class VariableStore {
  private static final long NO_REPLICA = -1;

  private final Supplier<Checkpoint> opener;
  private final Assets assets;
  private final Map<String, Tensor> values = new HashMap<>();
  private final Map<String, Tensor> defaults = new HashMap<>();

  /** The variables that signatures write, each with a type that holds for all its values. */
  private final Map<String, TensorType> written = new TreeMap<>();

  private final Map<String, Long> writingReplicas = new HashMap<>();

  /** These matter only if a signature needs a variable that they left without a value. */
  private final List<Refusal> setupProblems = new ArrayList<>();

  private @Nullable Checkpoint checkpoint;

  /** The outermost block of the restore or init op that is being run, if one is. */
  private @Nullable Builder initializer;

  private long replica = NO_REPLICA;

  public VariableStore(Supplier<Checkpoint> opener, Assets assets) {
    this.opener = opener;
    this.assets = assets;
  }

  public Checkpoint checkpoint() {
    if (checkpoint == null) checkpoint = opener.get();
    return checkpoint;
  }

  public Assets assets() {
    return assets;
  }

  /** Gives the block to lower a restore or init op into. */
  Builder beginInitializer() {
    initializer = new Builder(Folding.ALL);
    return initializer;
  }

  /**
   * Forgets the values that the failed op may have been meant to replace.
   *
   * @param doubtful tells by its resource name whether the op could assign to a variable or table
   */
  void failInitializer(Set<Refusal> problems, Predicate<String> doubtful) {
    setupProblems.addAll(problems);
    values.keySet().removeIf(name -> doubtful.test(name) || doubtful.test(tableOf(name)));
  }

  private static String tableOf(String name) {
    return name.replaceFirst("/(keys|values)$", "");
  }

  public boolean isInitializing() {
    return initializer != null;
  }

  /** From here on, assignments are those of signatures. */
  public void endInitialization() {
    initializer = null;
  }

  /** Gives a value to a variable that a successful initialization may leave without one. */
  public void offer(String name, Tensor value) {
    defaults.put(name, value);
  }

  /** Offers one variable the value that another was given, if it was given one. */
  public void offerCopy(String name, String source) {
    if (values.containsKey(source)) offer(name, values.get(source));
  }

  public Value read(String name, Builder b) {
    TensorType type = written.get(name);
    return type == null ? Value.of(initial(name)) : b.emit(new ReadVariable(name, type));
  }

  public void write(String name, Value value, Builder b) {
    if (initializer != null) {
      if (b != initializer) {
        throw Code.UNSUPPORTED_OP
            .refuse("the model's initialization assigns '%s' inside a loop or a branch", name)
            .hint("run that before saving, so that the checkpoint has the result");
      }
      if (!value.isConstant()) {
        throw Code.UNSUPPORTED_OP.refuse(
            "the variable '%s' starts with a value that is random, and was not saved", name);
      }
      values.put(name, value.tensor());
      return;
    }
    if (replica != NO_REPLICA && writingReplicas.computeIfAbsent(name, _ -> replica) != replica) {
      throw Code.UNSUPPORTED_OP
          .refuse("several TPU replicas write the variable '%s', so its value is not defined", name)
          .hint("mirror the variable, or update it outside the replicated computation");
    }
    TensorType type = written.getOrDefault(name, initial(name).type());
    if (type.dtype() != value.dtype() || type.shape().rank() != value.rank()) {
      throw Code.UNSUPPORTED_OP.refuse(
          "the variable '%s' of %s is assigned %s, but its type and rank must be fixed",
          name, type, value);
    }
    written.put(name, type.join(value.type()));
    b.emitAll(new WriteVariable(value, name));
  }

  /** Runs a node's lowering, knowing which TPU replica it belongs to. */
  <T> T within(Node node, Supplier<T> lowering) {
    long outer = replica;
    if (node.attributes().containsKey(Replication.REPLICA))
      replica = node.attribute(Replication.REPLICA).getI();
    try {
      return lowering.get();
    } finally {
      replica = outer;
    }
  }

  /** The variables found so far to be written. When these change, earlier reads must be redone. */
  public List<Global> globals() {
    return written.entrySet().stream()
        .map(each -> new Global(each.getKey(), each.getValue(), initial(each.getKey())))
        .toList();
  }

  private Tensor initial(String name) {
    Tensor value = values.get(name);
    if (value != null) return value;
    Refusal.throwIfAny(setupProblems);
    if (defaults.containsKey(name)) return defaults.get(name);
    throw Code.UNSUPPORTED_OP
        .refuse("the variable '%s' has no saved value", name)
        .hint("freeze the graph, or save it as a SavedModel");
  }
}
