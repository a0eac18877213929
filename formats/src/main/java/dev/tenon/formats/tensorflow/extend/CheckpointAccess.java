package dev.tenon.formats.tensorflow.extend;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.io.Extensions;
import dev.tenon.formats.tensorflow.graph.Lowering;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

/**
 * The ops with which a signature saves and restores a checkpoint. A .tflite keeps them as Flex
 * operators. The engine opens no file that a model or its input names, so there the call fails.
 */
final class CheckpointAccess implements Lowering {
  private static final Set<String> SAVES = Set.of("Save", "SaveSlices", "SaveV2");
  private static final Set<String> RESTORES = Set.of("Restore", "RestoreSlice", "RestoreV2");

  private final Extensions.Flex flex;
  private final Lowering whileLoading;

  /**
   * @param whileLoading lowers the op where it is part of loading the model itself
   */
  CheckpointAccess(Extensions.Flex flex, Lowering whileLoading) {
    this.flex = flex;
    this.whileLoading = whileLoading;
  }

  static boolean serves(String op) {
    return SAVES.contains(op) || RESTORES.contains(op);
  }

  @Override
  public List<?> apply(TfNode node, Builder b) {
    if (node.importer().variables().isInitializing()) return whileLoading.apply(node, b);
    if (flex == Extensions.Flex.DECLINED)
      throw Code.NOT_CONVERTIBLE
          .refuse("no builtin operator saves or restores a checkpoint")
          .hint(
              "convert with "
                  + Setting.ALLOW_FLEX
                  + ", or choose the other signatures with "
                  + Setting.SIGNATURE);
    List<TensorType> types =
        IntStream.range(0, resultCount(node)).mapToObj(i -> restoredType(node, i, b)).toList();
    if (flex != Extensions.Flex.OFF) return b.emitAll(CustomOperators.flex(node, types));
    b.require(
        b.scalar(DType.BOOL, 0),
        "the engine opens no file that a model names; a session saves and loads its variables itself");
    return types.stream()
        .map(
            type ->
                Value.of(
                    Tensor.zeros(
                        type.with(
                            Shape.generate(
                                type.shape().rank(),
                                axis -> type.shape().dim(axis).refine(Dim.ZERO))))))
        .toList();
  }

  private static int resultCount(TfNode node) {
    if (SAVES.contains(node.op())) return 0;
    return node.is("RestoreV2") ? node.attribute("dtypes").getList().getTypeCount() : 1;
  }

  /** A checkpoint decides the shape of what is read from it, but a variable takes only its own. */
  private static TensorType restoredType(TfNode node, int index, Builder b) {
    return node.graph()
        .assignedVariable(node.name(), index)
        .flatMap(node.importer()::variableAt)
        .map(name -> node.importer().variables().read(name, b.region()).type())
        .orElseThrow(
            () ->
                Code.UNSUPPORTED_OP
                    .refuse("the shape of what %s reads is not known", node.op())
                    .hint("assign each restored tensor to a variable, in the same function"));
  }

  @Override
  public List<String> outputNames(TfNode node) {
    return List.of();
  }
}
