package dev.tenon.formats.onnx;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.diagnostic.Spelling;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.onnx.graph.BranchConflict;
import dev.tenon.formats.onnx.graph.Coverage;
import dev.tenon.formats.onnx.graph.OnnxValue;
import dev.tenon.formats.onnx.graph.OnnxValue.Plain;
import dev.tenon.formats.onnx.graph.Scope;
import dev.tenon.formats.onnx.lower.OnnxLowerings;
import dev.tenon.formats.onnx.proto.GraphProto;
import dev.tenon.formats.onnx.proto.NodeProto;
import dev.tenon.formats.onnx.proto.OnnxModel;
import dev.tenon.formats.onnx.proto.ValueInfo;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Reads an ONNX model as a program with one signature, which has the graph's inputs and outputs.
 */
public final class OnnxReader {
  /** Each {@code If} whose branches conflict costs two imports of the model. */
  private static final int MOST_IMPORTS = 128;

  /** What some exporters call every open size, with no claim that they are equal. */
  private static final Pattern NO_NAME = Pattern.compile("(?i)\\W*|-1|none|unk|unknown|dynamic");

  private final OnnxModel model;
  private final ReadOptions options;
  private final List<String> outputs;
  private int imports;

  private OnnxReader(OnnxModel model, ReadOptions options) {
    this.model = model;
    this.options = options;
    outputs = options.outputs().isEmpty() ? names(model.graph().outputs()) : options.outputs();
  }

  public static Program read(OnnxModel model, ReadOptions options) {
    options.choose(List.of(Signature.DEFAULT));
    OnnxReader reader = new OnnxReader(model, options);
    reader.checkNames();
    Coverage.check(
        reader.context(Map.of()),
        model.graph().schedule(reader.outputs, Set.copyOf(options.inputs())));
    return new Program(List.of(reader.signatureForAnySize()), List.of());
  }

  private static List<String> names(List<ValueInfo> values) {
    return values.stream().map(ValueInfo::name).toList();
  }

  private void checkNames() {
    GraphProto graph = model.graph();
    if (outputs.isEmpty()) throw Code.DAMAGED_FILE.refuse("the graph has no output");
    List<String> inputs = names(graph.inputs());
    for (List<String> list : List.of(inputs, options.inputs(), outputs)) {
      if (Set.copyOf(list).size() < list.size())
        throw Code.DAMAGED_FILE.refuse("the names %s are not distinct", list);
    }
    for (String name : Lists.concat(options.inputs(), options.outputs())) {
      if (!graph.produces(name)
          && !inputs.contains(name)
          && !graph.initializers().containsKey(name))
        throw Spelling.unknown(
            "value",
            name,
            graph.nodes().stream().flatMap(node -> node.outputs().stream()).toList());
    }
  }

  private Scope.Context context(Map<NodeProto, Boolean> branches) {
    return new Scope.Context(model, OnnxLowerings.TABLE, branches);
  }

  /** A model that cannot be read for all sizes can often be read for those of the data at hand. */
  private Signature signatureForAnySize() {
    try {
      return settle(new IdentityHashMap<>(), false);
    } catch (Refusal refusal) {
      if (options.sampleShapes().isEmpty() || !has(refusal, Code.UNSUPPORTED_OP)) throw refusal;
      imports = 0;
      return settle(new IdentityHashMap<>(), true);
    }
  }

  private static boolean has(Refusal refusal, Code code) {
    return refusal.diagnostics().getFirst().code() == code;
  }

  /**
   * Imports the model. Where the branches of an {@code If} conflict, it keeps the only one with
   * which the later ops are valid: the model fails anyway whenever it takes the other.
   */
  private Signature settle(IdentityHashMap<NodeProto, Boolean> branches, boolean sampleSizes) {
    try {
      imports++;
      return signature(context(branches), sampleSizes);
    } catch (BranchConflict conflict) {
      Refusal undecided =
          conflict.reason().hint("fix the model's input sizes with " + Setting.INPUT_SHAPE);
      List<Signature> valid = new ArrayList<>();
      List<Refusal> invalid = new ArrayList<>();
      for (boolean first : List.of(true, false)) {
        if (imports >= MOST_IMPORTS) throw undecided;
        IdentityHashMap<NodeProto, Boolean> more = new IdentityHashMap<>(branches);
        more.put(conflict.node(), first);
        try {
          valid.add(settle(more, sampleSizes));
        } catch (Refusal refusal) {
          if (!has(refusal, Code.INVALID_OP)) throw refusal;
          invalid.add(refusal);
        }
      }
      if (valid.size() == 1) return valid.getFirst();
      throw valid.isEmpty() ? invalid.getFirst() : undecided;
    }
  }

  private Signature signature(Scope.Context context, boolean sampleSizes) {
    Builder b = new Builder();
    Scope scope = new Scope(context);
    List<String> inputs = inputs();
    options.checkShapeNames(inputs);
    for (int i = 0; i < inputs.size(); i++) {
      TensorType type = inputType(context, i, inputs.get(i));
      Shape sample = options.sampleShapes().get(inputs.get(i));
      if (sampleSizes && sample != null && sample.mayEqual(type.shape())) type = type.with(sample);
      scope.bind(inputs.get(i), new Plain(b.parameter(type)));
    }
    List<OnnxValue> computed = scope.compute(outputs, b);
    List<Value> results = new ArrayList<>();
    for (int i = 0; i < outputs.size(); i++) {
      if (!(computed.get(i) instanceof Plain(var value)))
        throw notATensor("output", outputs.get(i));
      results.add(Scope.plain(value, b));
      if (options.outputs().isEmpty() && options.inputs().isEmpty())
        checkOutput(model.graph().outputs().get(i), value, sampleSizes);
    }
    return new Signature(Signature.DEFAULT, inputs, outputs, b.finish(results));
  }

  /** A model that is cut keeps those of its own inputs that it still needs. */
  private List<String> inputs() {
    List<String> own = names(model.graph().requiredInputs());
    if (options.inputs().isEmpty() && options.outputs().isEmpty()) return own;
    Set<String> used = new HashSet<>(outputs);
    model
        .graph()
        .schedule(outputs, Set.copyOf(options.inputs()))
        .forEach(node -> used.addAll(GraphProto.uses(node)));
    return Stream.concat(options.inputs().stream(), own.stream().filter(used::contains))
        .distinct()
        .toList();
  }

  private TensorType inputType(Scope.Context context, int position, String name) {
    Optional<ValueInfo> declared =
        model.graph().inputs().stream().filter(input -> input.name().equals(name)).findFirst();
    if (declared.isEmpty()) {
      TensorType inner = innerType(context, name);
      Shape open = Shape.partial(inner.shape().partialSizes());
      return new TensorType(inner.dtype(), options.inputShape(position, name, open));
    }
    ValueInfo input = declared.get();
    if (!input.isTensor()) throw notATensor("input", name);
    DType dtype =
        input
            .dtype()
            .orElseThrow(
                () -> Code.DAMAGED_FILE.refuse("the input '%s' has no element type", name));
    return new TensorType(
        dtype,
        options.inputShape(position, name, input.shape().map(this::withSymbols).orElse(null)));
  }

  /** The type of a value inside the graph, found by importing all that comes before it. */
  private TensorType innerType(Scope.Context context, String name) {
    Builder scratch = new Builder();
    Scope scope = new Scope(context);
    List<String> own = names(model.graph().requiredInputs());
    for (int i = 0; i < own.size(); i++)
      scope.bind(own.get(i), new Plain(scratch.parameter(inputType(context, i, own.get(i)))));
    return scope.compute(List.of(name), scratch).getFirst().tensor().type();
  }

  /**
   * Inputs that give a size the same name have the same size, which is checked when they are bound.
   * A name that one input repeats is taken as a placeholder, since height and width often share
   * one.
   */
  private Shape withSymbols(Shape declared) {
    List<String> all =
        model.graph().inputs().stream()
            .flatMap(input -> input.shape().stream())
            .flatMap(shape -> shape.dims().stream())
            .filter(dim -> !dim.isStatic())
            .map(Dim::toString)
            .distinct()
            .toList();
    return Shape.generate(
        declared.rank(),
        axis -> {
          Dim dim = declared.dim(axis);
          if (dim.isStatic()) return dim;
          String name = dim.toString();
          if (NO_NAME.matcher(name).matches() || Collections.frequency(declared.dims(), dim) > 1)
            return Dim.UNKNOWN;
          // The IR's text form allows only words, and the reader's own symbols look like n0_1.
          boolean word = name.matches("[A-Za-z_]\\w*") && !name.matches("n\\d+_\\d+|size__\\d+");
          return Dim.symbol(word ? name : "size__" + all.indexOf(name));
        });
  }

  /**
   * What the file says of an output must agree with what its graph computes. An empty shape says
   * nothing, since exporters write it for an unknown one.
   */
  private void checkOutput(ValueInfo declared, Value actual, boolean sampleSizes) {
    boolean resized = sampleSizes || !options.inputShapes().isEmpty();
    Shape shape =
        declared.shape().filter(each -> each.rank() > 0 && !resized).orElse(actual.shape());
    TensorType type = new TensorType(declared.dtype().orElse(actual.dtype()), shape);
    if (!type.mayEqual(actual.type()))
      throw Code.INVALID_OP
          .refuse(
              "the output '%s' is declared as %s, but the graph computes %s",
              declared.name(), type, actual)
          .hint("export the model again, or correct that output's type");
  }

  private static Refusal notATensor(String role, String name) {
    return Code.UNSUPPORTED_OP
        .refuse("the %s '%s' is not a tensor, and a model's inputs and outputs must be", role, name)
        .hint(
            "export the model with each tensor of a list or a map as an %s of its own"
                .formatted(role));
  }
}
