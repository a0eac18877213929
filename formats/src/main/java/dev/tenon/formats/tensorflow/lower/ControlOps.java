package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.Assert;
import dev.tenon.core.nn.ControlFlow.Case;
import dev.tenon.core.nn.ControlFlow.If;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tensorflow.data.Protos;
import dev.tenon.formats.tensorflow.graph.Branches;
import dev.tenon.formats.tensorflow.graph.Loop;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import dev.tenon.formats.tensorflow.graph.TfValue;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.stream.LongStream;
import org.tensorflow.proto.NameAttrList;

/**
 * Branches and loops over functions. TensorFlow 1's have been rebuilt as these before they arrive.
 */
final class ControlOps {
  private ControlOps() {}

  @Lowers({"If", "StatelessIf", "_If", "XlaIf"})
  static List<TfValue> ifElse(TfNode node, Builder b) {
    Value condition = Loop.truth(node.input(0), b);
    List<String> functions = List.of(node.function("then_branch"), node.function("else_branch"));
    return condition.isConstant()
        ? node.importer()
            .call(functions.get(condition.tensor().getBoolean(0) ? 0 : 1), node.valuesFrom(1), b)
        : Branches.lower(
            node,
            functions,
            regions -> unguarded(new If(condition, regions.getFirst(), regions.getLast())),
            b);
  }

  /**
   * TensorFlow puts an assertion in a branch that is taken only if it fails. That needs no branch.
   */
  private static Op unguarded(If guard) {
    List<Operation> otherwise = guard.otherwise().operations();
    return guard.then().operations().isEmpty()
            && guard.then().results().isEmpty()
            && otherwise.size() == 1
            && otherwise.getFirst().op() instanceof Assert check
            && check.condition() == guard.condition()
        ? check
        : guard;
  }

  @Lowers({"Case", "StatelessCase"})
  static List<TfValue> caseOf(TfNode node, Builder b) {
    Value index = node.input(0);
    List<String> functions =
        node.attribute("branches").getList().getFuncList().stream()
            .map(NameAttrList::getName)
            .toList();
    Check.that(!functions.isEmpty(), "%s has no branch", node.op());
    return index.isConstant()
        ? node.importer()
            .call(
                functions.get(Case.choose(node.constant(0), functions.size())),
                node.valuesFrom(1),
                b)
        : Branches.lower(node, functions, regions -> new Case(index, regions), b);
  }

  @Lowers({"While", "StatelessWhile", "_While", "XlaWhile"})
  static List<TfValue> loop(TfNode node, Builder b) {
    return Loop.lower(node, node.function("cond"), node.function("body"), b);
  }

  @Lowers("ToBool")
  static Value toBool(TfNode node, Builder b) {
    return Loop.truth(node.input(0), b);
  }

  /** Where a Switch is left, its selector is constant and only its live output is used. */
  @Lowers({"Switch", "RefSwitch", "_SwitchN"})
  static List<TfValue> decidedSwitch(TfNode node, Builder b) {
    return Collections.nCopies(node.integer("num_outs", 2), node.value(0));
  }

  @Lowers(
      value = {
        "Merge",
        "RefMerge",
        "Enter",
        "RefEnter",
        "Exit",
        "RefExit",
        "NextIteration",
        "RefNextIteration",
        "LoopCond",
        "ControlTrigger"
      },
      limits = "Only as part of a structured branch or loop")
  @SuppressWarnings("DoNotCallSuggester") // The table calls it for its refusal.
  static void leftOver(TfNode node, Builder b) {
    throw Code.UNSUPPORTED_OP
        .refuse(
            "the control flow is not structured: this %s belongs to no branch or loop", node.op())
        .hint("build it with tf.cond and tf.while_loop");
  }

  /** Stands in one branch for a value that only the other computes. */
  @Lowers("FakeParam")
  static Value unused(TfNode node, Builder b) {
    Shape shape =
        Objects.requireNonNullElse(Protos.shape(node.attribute("shape").getShape()), Shape.SCALAR);
    return b.zeros(
        node.dtype("dtype"),
        Shape.of(LongStream.of(shape.partialSizes()).map(size -> Math.max(size, 0)).toArray()));
  }
}
