package dev.tenon.formats.tensorflow.graph;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Shapes.Squeeze;
import dev.tenon.core.tensor.Dim;
import dev.tenon.formats.tensorflow.structure.Edge;
import dev.tenon.formats.tensorflow.structure.RankUses;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Reads {@code Squeeze} without axes, whose result's rank depends on whether each open size is 1.
 * The signature is lowered under both readings of such a size. If the later ops are valid under
 * only one, that is the model, since TensorFlow fails whenever the other holds.
 */
public final class Squeezes {
  private static final int MOST_ATTEMPTS = 64;

  /** Whether a size is taken to be 1, by the size's expression or else by the place that has it. */
  private final Map<String, Boolean> isOne = new HashMap<>();

  /** The first size that the current attempt had no reading for. */
  private @Nullable String undecided;

  private int attempts;

  /** Removes the axes of size 1, and asserts that the open sizes are as they were read. */
  public Value squeeze(TfNode node, Builder b) {
    Value x = node.input(0);
    boolean rankMatters =
        !x.shape().isStatic()
            && !RankUses.isOnlyReshaped(
                Edge.of(node.name(), 0), node.graph(), node.importer().library());
    List<Integer> axes = new ArrayList<>();
    for (int axis = 0; axis < x.rank(); axis++) {
      Dim size = x.dim(axis);
      if (size.is(1)) axes.add(axis);
      if (!rankMatters || size.isStatic() || size.surelyAtLeast(2)) continue;
      if (reading(size.isUnknown() ? node.name() + " " + axis : size.toString())) axes.add(axis);
      else {
        b.require(
            b.compare(Compare.Kind.NOT_EQUAL, b.extent(x, axis), b.index(1)),
            "axis "
                + axis
                + " has the size 1, so a Squeeze without axes would remove it; name the axes to squeeze");
      }
    }
    return b.emit(new Squeeze(x, List.copyOf(axes)));
  }

  private boolean reading(String size) {
    Boolean known = isOne.get(size);
    if (known != null) return known;
    if (undecided == null) undecided = size;
    throw Code.UNSUPPORTED_OP
        .refuse(
            "the rank of a Squeeze without axes depends on a size that is only known at run time")
        .hint(
            "name the axes to squeeze, or fix the model's input sizes with " + Setting.INPUT_SHAPE);
  }

  /**
   * Lowers a signature under the only valid readings.
   *
   * @param guess whether a size that is valid both ways is taken not to be 1, which is only for a
   *     program that keeps its assertions
   */
  public <T> T settle(Supplier<T> lowering, boolean guess) {
    attempts = 0;
    return attempt(lowering, guess);
  }

  private <T> T attempt(Supplier<T> lowering, boolean guess) {
    undecided = null;
    attempts++;
    try {
      return lowering.get();
    } catch (Refusal refusal) {
      String size = undecided;
      if (size == null || isInvalid(refusal)) throw refusal;
      List<T> valid = new ArrayList<>();
      List<Refusal> invalid = new ArrayList<>();
      for (boolean one : List.of(false, true)) {
        if (attempts >= MOST_ATTEMPTS) throw refusal;
        isOne.put(size, one);
        try {
          valid.add(attempt(lowering, guess));
          if (guess) break;
        } catch (Refusal other) {
          if (!isInvalid(other)) throw other;
          invalid.add(other);
        } finally {
          isOne.remove(size);
        }
      }
      if (valid.size() == 1) return valid.getFirst();
      throw valid.isEmpty() ? invalid.getFirst() : refusal;
    }
  }

  private static boolean isInvalid(Refusal refusal) {
    return refusal.diagnostics().stream().anyMatch(each -> each.code() == Code.INVALID_OP);
  }
}
