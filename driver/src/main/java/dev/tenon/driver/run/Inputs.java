package dev.tenon.driver.run;

import static java.util.stream.Collectors.joining;

import dev.tenon.core.build.Assertions;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.nn.Checks.Assertion;
import dev.tenon.core.tensor.Atom;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Matches a caller's named tensors to a signature. */
public final class Inputs {
  private Inputs() {}

  /** The tensors in the signature's order, or a refusal that lists all that does not fit. */
  public static List<Tensor> bind(Signature signature, Map<String, Tensor> given) {
    List<Refusal> problems = new ArrayList<>();
    List<Tensor> bound = new ArrayList<>();
    Map<String, Long> symbols = new HashMap<>();
    for (String name : given.keySet()) {
      if (!signature.inputs().contains(name))
        problems.add(
            Code.UNKNOWN_NAME.refuse("there is no input '%s'", name).hint(describe(signature)));
    }
    // A misspelled name is one mistake, and is not also reported as a missing input.
    Refusal.throwIfAny(problems);
    for (int i = 0; i < signature.inputs().size(); i++) {
      String name = signature.inputs().get(i);
      TensorType declared = signature.body().parameters().get(i).type();
      Tensor tensor = given.get(name);
      if (tensor == null) {
        problems.add(
            Code.BAD_INPUT.refuse("the input '%s' is missing", name).hint(describe(signature)));
      } else if (!declared.mayEqual(tensor.type())
          || !fits(declared.shape(), tensor.shape(), symbols)) {
        problems.add(
            Code.BAD_INPUT
                .refuse(
                    "the input '%s' must be %s, but is %s",
                    name, shown(signature, i), tensor.type())
                .hint(
                    declared.dtype() == tensor.dtype()
                        ? advice(signature, given)
                        : "convert its elements to " + declared.dtype()));
      } else {
        bound.add(tensor.as(declared.with(tensor.shape())));
      }
    }
    Refusal.throwIfAny(problems);
    return bound;
  }

  /** The model's own message if it asserts something that these sizes break, else what it takes. */
  private static String advice(Signature signature, Map<String, Tensor> given) {
    List<TensorType> types = new ArrayList<>(signature.body().parameterTypes());
    for (int i = 0; i < types.size(); i++) {
      Tensor tensor = given.get(signature.inputs().get(i));
      if (tensor == null || !types.get(i).mayEqual(tensor.type())) return describe(signature);
      types.set(i, types.get(i).with(tensor.shape()));
    }
    return Assertions.brokenBy(signature.body(), types)
        .map(Assertion::text)
        .orElse(describe(signature));
  }

  /** Rewrites rely on a symbol having one size wherever it occurs. */
  private static boolean fits(Shape declared, Shape actual, Map<String, Long> symbols) {
    for (int axis = 0; axis < declared.rank(); axis++) {
      Dim dim = declared.dim(axis);
      if (dim.isUnknown() || dim.isStatic()) continue;
      long size = actual.size(axis);
      // Most extents are a plain symbol, which needs none of the slow algebra below.
      if (dim.asAtom() instanceof Atom.Symbol(String name)) {
        if (symbols.computeIfAbsent(name, _ -> size) != size) return false;
        continue;
      }
      // The first extent that is a multiple of a symbol decides that symbol's size.
      Dim multiple = dim.over(Dim.symbol(dim.symbols().getFirst()));
      if (multiple.isStatic())
        symbols.putIfAbsent(dim.symbols().getFirst(), size / multiple.size());
      if (symbols.keySet().containsAll(dim.symbols())
          && dim.evaluate(name -> symbols.getOrDefault(name, 0L)) != size) return false;
    }
    return true;
  }

  private static String describe(Signature signature) {
    return signature.inputs().isEmpty()
        ? "the model takes no inputs"
        : IntStream.range(0, signature.inputs().size())
            .mapToObj(i -> signature.inputs().get(i) + ": " + shown(signature, i))
            .collect(joining(", ", "the model takes ", ""));
  }

  /** An open size keeps its symbol only if that ties it to another size. */
  private static TensorType shown(Signature signature, int input) {
    List<TensorType> types = signature.body().parameterTypes();
    List<String> symbols =
        types.stream()
            .flatMap(type -> type.shape().dims().stream())
            .flatMap(dim -> dim.symbols().stream())
            .toList();
    Shape shape = types.get(input).shape();
    return types
        .get(input)
        .with(
            Shape.generate(
                shape.rank(),
                axis -> {
                  Dim dim = shape.dim(axis);
                  boolean free =
                      dim.asAtom() != null
                          && dim.symbols().stream()
                              .allMatch(symbol -> Collections.frequency(symbols, symbol) == 1);
                  return free ? Dim.UNKNOWN : dim;
                }));
  }
}
