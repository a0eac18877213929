package dev.tenon.driver.run;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Spelling;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Carries outputs of each call to inputs of the next, as a decoder's cache needs. */
public final class Feedback {
  private static final char ANY = '*';

  private final List<Signature> signatures;
  private final Map<String, String> outputsByInput = new LinkedHashMap<>();
  private final Map<String, Tensor> carried = new HashMap<>();

  /** Carries nothing at first. An output of one signature may feed an input of another. */
  public Feedback(List<Signature> signatures) {
    this.signatures = signatures;
  }

  /**
   * If both names have a {@code *}, it stands for the same text in each. A refusal adds nothing.
   */
  public void add(String output, String input) {
    int star = output.indexOf(ANY);
    if ((star < 0) != (input.indexOf(ANY) < 0))
      throw Code.BAD_INPUT
          .refuse("only one of '%s' and '%s' has a *", output, input)
          .hint("write one in both, as in present.* and past_key_values.*");
    Set<String> inputs = names(Signature::inputs);
    Map<String, String> added = new LinkedHashMap<>();
    for (String name : names(Signature::outputs)) {
      String part = star < 0 ? (name.equals(output) ? "" : null) : between(name, output, star);
      if (part == null) continue;
      String target = input.replace(String.valueOf(ANY), part);
      if (!inputs.contains(target)) throw Spelling.unknown("input", target, inputs);
      if (!outputsByInput.getOrDefault(target, name).equals(name))
        throw Code.BAD_INPUT.refuse(
            "the input '%s' is already fed by '%s'", target, outputsByInput.get(target));
      added.put(target, name);
    }
    if (added.isEmpty()) throw Spelling.unknown("output", output, names(Signature::outputs));
    outputsByInput.putAll(added);
  }

  private Set<String> names(Function<Signature, List<String>> side) {
    Set<String> names = new LinkedHashSet<>();
    signatures.forEach(signature -> names.addAll(side.apply(signature)));
    return names;
  }

  /** What the pattern's star stands for in the name, or null if the name does not match. */
  private static @Nullable String between(String name, String pattern, int star) {
    String suffix = pattern.substring(star + 1);
    return name.length() >= pattern.length() - 1
            && name.startsWith(pattern.substring(0, star))
            && name.endsWith(suffix)
        ? name.substring(star, name.length() - suffix.length())
        : null;
  }

  /** The inputs that are fed. */
  public Set<String> inputs() {
    return Collections.unmodifiableSet(outputsByInput.keySet());
  }

  /** The given inputs, with each fed one that they lack. */
  public Map<String, Tensor> complete(Signature signature, Map<String, Tensor> given) {
    if (outputsByInput.isEmpty()) return given;
    Map<String, Tensor> all = new LinkedHashMap<>(given);
    for (String name : signature.inputs()) {
      if (!outputsByInput.containsKey(name) || given.containsKey(name)) continue;
      Tensor last = carried.get(name);
      all.put(name, last != null ? last : initial(signature, name, given));
    }
    return all;
  }

  /**
   * Zeros. An open size is the output's if that is fixed, or that of the same name in a given
   * input, as a batch's is. One other size may be open, which is taken for a cache's length, and is
   * 0.
   */
  private Tensor initial(Signature signature, String name, Map<String, Tensor> given) {
    TensorType type = signature.body().parameterTypes().get(signature.inputs().indexOf(name));
    long[] sizes = new long[type.shape().rank()];
    int output = signature.outputs().indexOf(outputsByInput.get(name));
    Shape fed = output < 0 ? type.shape() : signature.body().results().get(output).shape();
    boolean hasLength = false;
    for (int axis = 0; axis < sizes.length; axis++) {
      Dim dim = type.shape().dim(axis);
      if (!dim.isStatic() && fed.rank() == sizes.length && fed.dim(axis).isStatic())
        dim = fed.dim(axis);
      OptionalLong size =
          dim.isStatic() ? OptionalLong.of(dim.size()) : find(dim, signature, given);
      if (size.isEmpty() && (hasLength || axis == 0))
        throw Code.BAD_INPUT
            .refuse("cannot tell the first shape of the input '%s', which is %s", name, type)
            .hint("give it in the first call, with a size of 0 on the axis that grows");
      hasLength |= size.isEmpty();
      sizes[axis] = size.orElse(0);
    }
    long zero = type.isQuantized() ? Affine.of(type).zero() : 0;
    Tensor element =
        zero == 0
            ? Tensor.zeros(TensorType.of(type.dtype()))
            : Tensor.scalar(type.dtype(), (double) zero);
    return element.splat(Shape.of(sizes));
  }

  private static OptionalLong find(Dim dim, Signature signature, Map<String, Tensor> given) {
    for (int i = 0; i < signature.inputs().size(); i++) {
      Tensor tensor = given.get(signature.inputs().get(i));
      Shape declared = signature.body().parameters().get(i).shape();
      if (tensor == null || tensor.shape().rank() != declared.rank()) continue;
      for (int axis = 0; axis < declared.rank(); axis++) {
        if (declared.dim(axis).surelyEquals(dim)) return OptionalLong.of(tensor.shape().size(axis));
      }
    }
    return OptionalLong.empty();
  }

  /** Keeps what it needs of a call's outputs, which must never change. */
  public void carry(Map<String, Tensor> outputs) {
    outputsByInput.forEach(
        (input, output) -> {
          Tensor tensor = outputs.get(output);
          if (tensor != null) carried.put(input, tensor);
        });
  }

  /** The next call starts from zeros again. */
  public void reset() {
    carried.clear();
  }
}
