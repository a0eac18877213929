package dev.tenon.formats.tensorflow;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks;
import dev.tenon.core.nn.Foreign;
import dev.tenon.core.table.AnnotatedMethod;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import dev.tenon.formats.tensorflow.lower.Lowerings;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.SequencedMap;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.NodeDef;

/**
 * Begins a model at tensors that the stored graph does not describe: those inside its functions,
 * where a SavedModel has nearly all of them, and the results of ops on strings, which state no
 * type. The whole model is lowered first, which gives each tensor its type, and is then cut in the
 * IR.
 */
final class InnerCut {
  /** Reads a model, shows each node as it is lowered, and lets each signature be changed. */
  interface Reader {
    Program read(ReadOptions options, Consumer<TfNode> observer, UnaryOperator<Signature> edit);
  }

  private InnerCut() {}

  /** Reads a model from the inputs that the options name, wherever those are. */
  static Program read(GraphDef graph, ReadOptions options, Reader reader) {
    Set<String> outer =
        graph.getNodeList().stream().map(NodeDef::getName).collect(Collectors.toSet());
    boolean inside =
        graph.getLibrary().getFunctionCount() > 0
            && options.inputs().stream()
                .anyMatch(name -> !outer.contains(name.replaceFirst(":\\d+$", "")));
    if (inside) return cut(options, reader);
    if (!options.inputs().isEmpty() && graph.getNodeList().stream().anyMatch(InnerCut::onlyRuns)) {
      try {
        return cut(options, reader);
      } catch (Refusal unreadable) {
        // The cut may be there to leave out what cannot be lowered, which the graph allows here.
      }
    }
    return reader.read(options, _ -> {}, signature -> signature);
  }

  private static boolean onlyRuns(NodeDef node) {
    AnnotatedMethod<Lowers> row = Lowerings.TABLE.get(node.getOp());
    return row != null && row.annotation().support() == Lowers.Support.RUNS;
  }

  /** See {@link StringFront#inputsAfter}. */
  static List<String> inputsAfterStrings(ReadOptions options, Reader reader) {
    TensorNames names = new TensorNames();
    List<String> inputs = new ArrayList<>();
    reader.read(
        options.fromTheStart(),
        names,
        whole -> {
          inputs.clear();
          inputs.addAll(StringFront.inputsAfter(whole.body(), names.in(whole)));
          return whole;
        });
    return inputs;
  }

  private static Program cut(ReadOptions options, Reader reader) {
    TensorNames names = new TensorNames();
    return reader.read(
        options.fromTheStart(), names, whole -> cut(whole, names.in(whole), options));
  }

  private static Signature cut(
      Signature whole, SequencedMap<String, Value> names, ReadOptions options) {
    // Outside of functions, a node's first output has the node's own name.
    List<String> inputs =
        options.inputs().stream()
            .map(name -> name.replaceFirst("^([^:]*):0$", "$1"))
            .distinct()
            .toList();
    List<Value> fed = inputs.stream().map(name -> named(name, names)).toList();
    List<Value> parameters = new ArrayList<>();
    Builder b = new Builder();
    for (Value each : fed) {
      Shape open = Shape.partial(each.shape().partialSizes());
      parameters.add(
          b.parameter(
              each.type()
                  .with(
                      options.inputShape(parameters.size(), inputs.get(parameters.size()), open))));
    }
    Copier copier = new Copier();
    Set<Value> known = new HashSet<>(fed);
    Predicate<Value> isKnown = value -> value.isConstant() || known.contains(value);
    copier.bind(fed, parameters);
    for (Operation each : whole.body().operations()) {
      if (each.inputs().stream().allMatch(isKnown)) {
        copier.copy(each, b);
        copier.bind(fed, parameters);
        known.addAll(each.results());
      } else if (changesState(each)) {
        throw Code.UNSUPPORTED_OP
            .refuse("the cut would leave out a change of the model's state")
            .at(each.location())
            .hint("name this op's operands too in " + Setting.INPUTS);
      }
    }
    for (int i = 0; i < whole.outputs().size(); i++) {
      if (!isKnown.test(whole.body().results().get(i)))
        throw Code.UNKNOWN_NAME
            .refuse(
                "the output '%s' needs more than the tensors %s", whole.outputs().get(i), inputs)
            .hint(
                "name all that it needs in "
                    + Setting.INPUTS
                    + "; the model's own inputs are "
                    + whole.inputs());
    }
    return new Signature(
        whole.name(),
        inputs,
        whole.outputs(),
        b.finish(whole.body().results().stream().map(copier::copyOf).toList()));
  }

  /** A custom operator counts as an effect only because nothing is known of it. */
  private static boolean changesState(Operation operation) {
    return operation.regions().stream()
            .flatMap(region -> region.operations().stream())
            .anyMatch(InnerCut::changesState)
        || (operation.op().effect() == Effect.WRITES
            && !(operation.op() instanceof Checks.Assertion)
            && !(operation.op() instanceof Foreign.Custom));
  }

  private static Value named(String name, SequencedMap<String, Value> names) {
    Value value = names.get(name);
    if (value == null) {
      String node = name.replaceFirst(":.*", "");
      List<String> near =
          names.keySet().stream().filter(each -> each.contains(node)).limit(10).toList();
      throw Code.UNKNOWN_NAME
          .refuse("there is no tensor '%s'", name)
          .hint(
              near.isEmpty()
                  ? "the model's first tensors are " + names.keySet().stream().limit(10).toList()
                  : "choose among " + near);
    }
    return value;
  }
}
