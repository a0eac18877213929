package dev.tenon.formats.tensorflow.extend;

import com.google.protobuf.TextFormat;
import dev.tenon.core.build.Assertions;
import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.table.AnnotatedMethod;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.Extensions;
import dev.tenon.formats.tensorflow.graph.Lowering;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import dev.tenon.formats.tensorflow.graph.TfValue;
import dev.tenon.formats.tensorflow.lower.Lowerings;
import dev.tenon.formats.tflite.write.LiteWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;
import org.tensorflow.proto.OpDef;
import org.tensorflow.proto.OpList;

/**
 * Chooses how each op is lowered: by the user's definition, by Tenon's, or as a custom operator.
 */
public final class OpResolver implements Function<String, Lowering> {
  private final Extensions extensions;
  private final Map<String, Composite> composites = new HashMap<>();
  private final Map<String, OpSignature> declared = new HashMap<>();
  private final Map<String, OpDef> saved = new HashMap<>();

  /** The ops are those that a SavedModel lists as used. A GraphDef lists none. */
  public OpResolver(Extensions extensions, OpList ops) {
    this.extensions = extensions;
    ops.getOpList().forEach(op -> saved.put(op.getName(), op));
    for (String text : extensions.opDefs()) {
      try {
        OpDef op = TextFormat.parse(text, OpDef.class);
        saved.put(op.getName(), op);
      } catch (TextFormat.ParseException e) {
        throw Code.WRONG_FORMAT
            .refuse("an op's declaration is not an OpDef: %s", e.getMessage())
            .hint(
                "write it as name: 'MyOp' input_arg { name: 'x' type: DT_FLOAT } output_arg { ... }");
      }
    }
    for (Path file : extensions.composites()) {
      for (CompositeParser.Definition each :
          CompositeParser.parse(Disk.text(file), file.toString())) {
        String name = each.signature().name();
        if (declared.put(name, each.signature()) != null)
          throw Code.INVALID_OP.refuse("%s defines %s a second time", file, name);
        if (each.body() != null) composites.put(name, new Composite(each.signature(), each.body()));
      }
    }
  }

  @Override
  public Lowering apply(String op) {
    if (composites.containsKey(op)) return composites.get(op);
    AnnotatedMethod<Lowers> row = Lowerings.TABLE.get(op);
    Lowering usual = row == null ? new Unknown() : new Known(row);
    return CheckpointAccess.serves(op) ? new CheckpointAccess(extensions.flex(), usual) : usual;
  }

  private boolean allowsFlex() {
    return extensions.flex() != Extensions.Flex.OFF
        && extensions.flex() != Extensions.Flex.DECLINED;
  }

  private Optional<OpSignature> signature(String op) {
    return Optional.ofNullable(declared.get(op))
        .or(() -> Optional.ofNullable(saved.get(op)).map(OpSignature::of));
  }

  /**
   * The types of a node that Tenon cannot lower, from its op's signature and its recorded shapes.
   */
  private List<TensorType> resultTypes(TfNode node) {
    String remedy =
        "declare the op's results in a "
            + Setting.COMPOSITES
            + " file, as in: op "
            + node.op()
            + "(x: T) -> (y: T[?, 3])";
    OpSignature signature =
        signature(node.op())
            .orElseThrow(
                () ->
                    Code.UNSUPPORTED_OP
                        .refuse("the model does not say what types %s gives", node.op())
                        .hint(remedy));
    List<TensorType> types = new ArrayList<>();
    for (OpSignature.Output output : signature.outputs(signature.bind(node))) {
      Shape shape =
          output.argument().shape() != null
              ? output.argument().shape()
              : OpSignature.recordedShape(node, types.size());
      if (shape == null)
        throw Code.UNSUPPORTED_OP
            .refuse(
                "the model does not give the rank of the result '%s' of %s",
                output.argument().name(), node.op())
            .hint(remedy);
      types.add(new TensorType(output.dtype(), shape));
    }
    return types;
  }

  /**
   * Handles, lists and functions do not survive the import, so no other kernel can be given them.
   */
  private static boolean takesOnlyTensors(TfNode node) {
    return node.values().stream()
            .allMatch(
                value ->
                    value instanceof TfValue.Plain
                        || (value instanceof TfValue.Variable variable
                            && variable.reference()
                            && !node.op().matches(".*(Assign|Scatter|Apply).*")))
        && node.attributes().values().stream()
            .noneMatch(value -> value.hasFunc() || value.getList().getFuncCount() > 0);
  }

  private final class Unknown implements Lowering {
    @Override
    public List<Value> apply(TfNode node, Builder b) {
      if (!allowsFlex() && !extensions.customOps()) {
        throw Code.UNSUPPORTED_OP
            .refuse("the TensorFlow op %s is not supported", node.op())
            .hint(
                "define it with "
                    + Setting.COMPOSITES
                    + ", "
                    + (extensions.flex() == Extensions.Flex.DECLINED
                        ? "convert with "
                            + Setting.ALLOW_FLEX
                            + " or "
                            + Setting.ALLOW_CUSTOM_OPS
                            + ", "
                        : "")
                    + "or cut a GraphDef around it with "
                    + Setting.INPUTS
                    + " and "
                    + Setting.OUTPUTS);
      }
      node.inputs();
      if (!takesOnlyTensors(node)) {
        throw Code.UNSUPPORTED_OP
            .refuse(
                "%s takes a variable or a function, which a custom operator cannot be given",
                node.op())
            .hint("write that part with other ops");
      }
      List<TensorType> types = resultTypes(node);
      return b.emitAll(
          extensions.customOps()
              ? CustomOperators.plain(node, signature(node.op()).orElseThrow().defaults(), types)
              : CustomOperators.flex(node, types));
    }

    @Override
    public List<String> outputNames(TfNode node) {
      return signature(node.op()).orElseThrow().outputNames(node);
    }
  }

  private final class Known implements Lowering {
    private final AnnotatedMethod<Lowers> row;

    Known(AnnotatedMethod<Lowers> row) {
      this.row = row;
    }

    @Override
    public List<?> apply(TfNode node, Builder b) {
      if (extensions.customOps()
          && row.annotation().support() == Lowers.Support.RUNS
          && takesOnlyTensors(node)
          && signature(node.op()).isPresent()) {
        Optional<List<TensorType>> types = typesIfForeign(node, b, true);
        if (types.isPresent())
          return b.emitAll(
              CustomOperators.plain(
                  node, signature(node.op()).orElseThrow().defaults(), types.get()));
      }
      // XLA's ops become builtins only later, and the Flex delegate has no kernels for them.
      boolean replaceable =
          allowsFlex()
              && takesOnlyTensors(node)
              && !node.op().matches("Xla.*|.*PyFunc.*|Placeholder.*|TensorList.*|TensorArray.*");
      Optional<List<TensorType>> types =
          replaceable
              ? typesIfForeign(node, b, FlexAllowList.keeps(extensions.flex(), node))
              : Optional.empty();
      return types.isPresent()
          ? b.emitAll(CustomOperators.flex(node, types.get()))
          : row.callForAll(node, b, Object.class);
    }

    /** Lowers the node on trial, to learn its result types and whether builtins express it. */
    private Optional<List<TensorType>> typesIfForeign(
        TfNode node, Builder b, boolean mayBeBuiltin) {
      Builder trial = b.region();
      List<?> results;
      try {
        results = row.callForAll(node.in(trial), trial, Object.class);
      } catch (Refusal refusal) {
        if (refusal.diagnostics().getFirst().code() != Code.UNSUPPORTED_OP
            || signature(node.op()).isEmpty()) throw refusal;
        return Optional.of(resultTypes(node));
      }
      Block block =
          trial.finish(
              results.stream()
                  .flatMap(
                      each ->
                          each instanceof TfValue value
                              ? value.parts().stream()
                              : Stream.of((Value) each))
                  .toList());
      // Assertions are left out of the file, so they are no reason to use the Flex delegate.
      block = Assertions.removed(block);
      boolean stays =
          block.operations().isEmpty()
              || (mayBeBuiltin
                  && LiteWriter.accepts(
                      new Block(block.captures(), block.operations(), block.results())));
      return stays ? Optional.empty() : Optional.of(block.resultTypes());
    }

    @Override
    public List<String> outputNames(TfNode node) {
      return node.outputNames(row.annotation().outputs());
    }
  }
}
