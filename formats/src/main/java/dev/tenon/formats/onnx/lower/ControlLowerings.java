package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.Assert;
import dev.tenon.core.nn.ControlFlow.If;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import dev.tenon.formats.onnx.graph.OnnxValue;
import dev.tenon.formats.onnx.graph.OnnxValue.Plain;
import dev.tenon.formats.onnx.graph.Scope;
import dev.tenon.formats.onnx.graph.Structure;
import dev.tenon.formats.onnx.proto.ValueInfo;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** Branches and loops over subgraphs. */
final class ControlLowerings {
  private static final String THEN = "then_branch";
  private static final String ELSE = "else_branch";
  private static final String BODY = "body";

  private ControlLowerings() {}

  @LowersOnnx("If")
  static List<OnnxValue> branch(OnnxNode node, Builder b) {
    Value condition = node.scalar(0);
    Check.type(DType.BOOL::equals, condition);
    if (condition.isConstant())
      return node.run(condition.tensor().getBoolean(0) ? THEN : ELSE, List.of(), b);
    Boolean settled = node.settledBranch();
    if (settled != null) {
      Value taken = settled ? condition : b.unary(Unary.Kind.NOT, condition);
      b.emitAll(
          new Assert(
              taken,
              List.of(),
              "this input leads to a branch whose result the rest of the model cannot take"));
      return node.run(settled ? THEN : ELSE, List.of(), b);
    }
    Builder first = b.region();
    Builder second = b.region();
    List<OnnxValue> then = branch(node, THEN, first);
    List<OnnxValue> otherwise = branch(node, ELSE, second);
    List<Structure> structures =
        Structure.join(then.stream().map(Structure::of).toList(), otherwise, b);
    If op =
        new If(
            condition,
            first.finish(Structure.flatten(structures, then, first)),
            second.finish(Structure.flatten(structures, otherwise, second)));
    try {
      return Structure.rebuild(structures, b.emitAll(op).iterator());
    } catch (Refusal ranksDiffer) {
      throw node.conflict(ranksDiffer);
    }
  }

  /** A branch may be invalid for the ranks that reach it, if its condition then never holds. */
  private static List<OnnxValue> branch(OnnxNode node, String name, Builder b) {
    try {
      return node.run(name, List.of(), b);
    } catch (Refusal refusal) {
      if (refusal.diagnostics().getFirst().code() != Code.INVALID_OP) throw refusal;
      throw node.conflict(refusal);
    }
  }

  @LowersOnnx("Loop")
  static List<OnnxValue> loop(OnnxNode node, Builder b) {
    Value count = node.has(0) ? Positions.narrowed(b, node.scalar(0)) : b.index(Integer.MAX_VALUE);
    Value proceed = node.has(1) ? node.scalar(1) : b.scalar(DType.BOOL, 1);
    List<OnnxValue> initial = IntStream.range(2, node.inputCount()).mapToObj(node::any).toList();
    List<ValueInfo> parameters = node.graph(BODY).inputs();
    Check.that(parameters.size() >= 2, "the body must take the counter and the condition");
    Iteration.Result result =
        Iteration.run(
            b,
            count,
            proceed,
            initial,
            (on, counter, state) -> {
              // The body runs only while its condition holds.
              List<OnnxValue> own =
                  List.of(
                      asDeclared(on.cast(counter, DType.I64), parameters.get(0), on),
                      asDeclared(on.scalar(DType.BOOL, 1), parameters.get(1), on));
              List<OnnxValue> outputs = node.run(BODY, Lists.concat(own, state), on);
              Check.that(outputs.size() > state.size(), "the body gives too few outputs");
              Value again = outputs.getFirst().tensor();
              return pass(
                  again.rank() == 0 ? again : on.reshape(again),
                  outputs.subList(1, outputs.size()),
                  state.size(),
                  on);
            });
    return Lists.concat(result.state(), OnnxValue.of(result.stacks()));
  }

  /** A body may declare its counter and its condition as vectors of one element. */
  private static OnnxValue asDeclared(Value scalar, ValueInfo parameter, Builder b) {
    boolean vector = parameter.shape().filter(shape -> shape.rank() == 1).isPresent();
    return new Plain(vector ? b.reshape(scalar, 1) : scalar);
  }

  /** The outputs of a body are the next state, and then a row of each scan output. */
  private static Iteration.Pass pass(
      Value proceed, List<OnnxValue> outputs, int carried, Builder b) {
    Check.that(outputs.size() >= carried, "the body gives too few outputs");
    return new Iteration.Pass(
        proceed,
        outputs.subList(0, carried),
        outputs.stream().skip(carried).map(row -> Scope.plain(row.tensor(), b)).toList());
  }

  @LowersOnnx("Scan")
  static List<Value> scan(OnnxNode node, Builder b) {
    return node.opset() >= 9
        ? scan(node, node.inputsFrom(0), "scan_input_directions", b)
        : batchedScan(node, b);
  }

  private static List<Value> scan(OnnxNode node, List<Value> inputs, String directions, Builder b) {
    int carried = inputs.size() - node.integer("num_scan_inputs");
    Check.that(
        carried >= 0 && carried < inputs.size(),
        "num_scan_inputs does not suit %d inputs",
        inputs.size());
    List<Value> scanned = new ArrayList<>();
    for (Value x : inputs.subList(carried, inputs.size())) {
      int axis = Check.axis(entry(node, "scan_input_axes", scanned.size()), x.rank());
      scanned.add(directed(b.moveAxis(x, axis, 0), entry(node, directions, scanned.size()), b));
    }
    Value count = b.extent(scanned.getFirst(), 0);
    for (Value x : scanned) {
      Check.same(x.dim(0), scanned.getFirst().dim(0), "the lengths of the scan inputs");
      if (!x.dim(0).surelyEquals(scanned.getFirst().dim(0)) && x != scanned.getFirst())
        b.emitAll(
            new Assert(
                b.equal(b.extent(x, 0), count), List.of(), "the scan inputs differ in length"));
    }
    Iteration.Result result =
        Iteration.run(
            b,
            count,
            OnnxValue.of(inputs.subList(0, carried)),
            (on, counter, state) -> {
              List<Value> rows = scanned.stream().map(x -> on.gather(x, counter, 0)).toList();
              List<OnnxValue> outputs = node.run(BODY, Lists.concat(state, OnnxValue.of(rows)), on);
              return pass(on.scalar(DType.BOOL, 1), outputs, carried, on);
            });
    List<Value> results = new ArrayList<>(result.state().stream().map(OnnxValue::tensor).toList());
    for (int i = 0; i < result.stacks().size(); i++) {
      Value stack = directed(result.stacks().get(i), entry(node, "scan_output_directions", i), b);
      results.add(
          b.moveAxis(stack, 0, Check.axis(entry(node, "scan_output_axes", i), stack.rank())));
    }
    return results;
  }

  /** In opset 8 every input has a batch axis, and each sequence may have a length of its own. */
  private static List<Value> batchedScan(OnnxNode node, Builder b) {
    List<Value> inputs = node.inputsFrom(1);
    int carried = inputs.size() - node.integer("num_scan_inputs");
    Check.that(
        carried >= 0 && carried < inputs.size(),
        "num_scan_inputs does not suit %d inputs",
        inputs.size());
    Check.leastRank(inputs.getLast(), 2);
    Value longest = b.extent(inputs.getLast(), 1);
    Value lengths = node.has(0) ? node.sizes(0) : null;
    Iteration.Step one =
        (on, item, _) -> {
          Value length = lengths == null ? longest : on.gather(lengths, item, 0);
          List<Value> own = new ArrayList<>();
          for (Value x : inputs) {
            Value row = on.gather(x, item, 0);
            own.add(own.size() < carried ? row : on.slice(row, 0, on.index(0), length));
          }
          List<Value> results = scan(node, own, "directions", on);
          for (int i = carried; i < results.size(); i++)
            results.set(i, on.pad(results.get(i), 0, on.index(0), on.sub(longest, length), 0));
          return new Iteration.Pass(on.scalar(DType.BOOL, 1), List.of(), results);
        };
    return Iteration.run(b, b.extent(inputs.getLast(), 0), List.of(), one).stacks();
  }

  /** An entry of a list attribute that is all zeros by default. */
  private static int entry(OnnxNode node, String attribute, int index) {
    if (!node.has(attribute)) return 0;
    List<Integer> all = node.integers(attribute);
    Check.that(index < all.size(), "the attribute '%s' is too short", attribute);
    return all.get(index);
  }

  private static Value directed(Value x, int direction, Builder b) {
    return direction == 0 ? x : b.emit(new Reverse(x, List.of(0)));
  }
}
