package dev.tenon.formats.tflite.read;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Global;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Variables.ReadVariable;
import dev.tenon.core.nn.Variables.WriteVariable;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** A file's variables, which become globals, and its hash tables, which become constants. */
final class LiteResources {
  private final Map<String, TensorType> types;
  private final Map<String, Tensor> initial = new HashMap<>();
  private final Set<String> used = new LinkedHashSet<>();
  private final Set<String> assigned = new HashSet<>();
  private final Map<String, List<Value>> tables = new HashMap<>();
  private final Set<Integer> initializers = new HashSet<>();
  private boolean initializing;
  private boolean widened;

  /** The types are those that earlier readings of the file arrived at, and are updated. */
  LiteResources(Map<String, TensorType> types) {
    this.types = types;
  }

  /** Whether a variable was read with a type that then proved too narrow. */
  boolean haveWidened() {
    return widened;
  }

  /** A handle is its resource's name, as a constant. */
  static Value handle(String name) {
    return Value.of(Tensor.strings(Shape.SCALAR, List.of(name)));
  }

  private static String name(Value handle) {
    if (!handle.isConstant() || !handle.type().equals(TensorType.of(DType.STRING))) {
      throw Code.UNSUPPORTED_OP.refuse(
          "which variable or table is meant is known only at run time");
    }
    return handle.tensor().getString(0);
  }

  /** Reads an initializing subgraph, once. What it assigns must fold to constants. */
  void initialize(int subgraph, Runnable reading) {
    if (!initializers.add(subgraph)) return;
    initializing = true;
    try {
      reading.run();
    } finally {
      initializing = false;
    }
  }

  Value read(Builder b, Value handle, TensorType declared) {
    String name = name(handle);
    if (initializing && initial.containsKey(name)) return Value.of(initial.get(name));
    TensorType type = types.computeIfAbsent(name, _ -> declared);
    if (!type.isQuantized() && declared.isQuantized()) admit(name, declared.with(type.shape()));
    used.add(name);
    return b.emit(new ReadVariable(name, type));
  }

  void assign(Builder b, Value handle, Value value) {
    String name = name(handle);
    TensorType type = admit(name, value.type());
    if (initializing) {
      initial.put(name, value.tensor());
    } else {
      used.add(name);
      assigned.add(name);
      b.emitAll(new WriteVariable(LiteNode.reinterpret(b, value, type.quantization()), name));
    }
  }

  private TensorType admit(String name, TensorType value) {
    TensorType open = value.with(Shape.partial(value.shape().partialSizes()));
    TensorType old = types.getOrDefault(name, open);
    TensorType wider = old.isQuantized() ? old.join(open) : open.join(old);
    widened |= !wider.equals(old) && used.contains(name);
    types.put(name, wider);
    return wider;
  }

  /** Reads a variable tensor, which starts as zeros; or, if it is i8, at its zero point. */
  Value state(Builder b, String name, TensorType type) {
    int zero = type.isQuantized() && type.dtype() == DType.I8 ? Affine.of(type).zero() : 0;
    initial.putIfAbsent(name, Tensor.scalar(type.dtype(), zero).splat(type.shape()).as(type));
    return read(b, handle(name), type);
  }

  List<Global> globals() {
    List<Global> globals = new ArrayList<>();
    for (String name : used) {
      TensorType type = Objects.requireNonNull(types.get(name));
      Tensor first = initial.get(name);
      if (first == null && !assigned.contains(name)) {
        throw Code.INVALID_OP.refuse(
            "the variable '%s' is read, but nothing here gives it a value", name);
      }
      if (first == null)
        first =
            Tensor.zeros(
                type.with(
                    Shape.of(
                        LongStream.of(type.shape().partialSizes())
                            .map(size -> Math.max(size, 0))
                            .toArray())));
      Check.that(
          type.mayEqual(first.type()),
          "the variable '%s' is both %s and %s",
          name,
          type,
          first.type());
      globals.add(new Global(name, type, first.as(type.with(first.shape()))));
    }
    return globals;
  }

  /** The runtime keeps a table's first import, and of equal keys the first. */
  void fill(Value handle, Value keys, Value values) {
    Check.that(
        keys.tensor().count() == values.tensor().count(),
        "a table has %s as keys, but %s as values",
        keys,
        values);
    long count = keys.tensor().count();
    tables.putIfAbsent(
        name(handle),
        Stream.of(keys, values)
            .map(each -> Value.of(each.tensor().gather(Shape.of(count), i -> count - 1 - i)))
            .toList());
  }

  /** The keys and the values. */
  List<Value> table(Value handle) {
    List<Value> table = tables.get(name(handle));
    if (table == null)
      throw Code.UNSUPPORTED_OP.refuse("%s is used before anything fills it", name(handle));
    return table;
  }
}
