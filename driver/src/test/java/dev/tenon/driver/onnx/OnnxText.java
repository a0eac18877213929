package dev.tenon.driver.onnx;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.PackedBytes;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.text.Tokens;
import dev.tenon.formats.onnx.proto.OnnxTypes;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.BiConsumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A small ONNX model written as text, with seeded inputs for it.
 *
 * <pre>
 * opset 13 (f32[n=2,3] x, i64[4] in (-3, 2) i) {
 *   g = Gather[axis=1](x, i);
 *   y = Gemm[alpha=0.5](g, f32[4,5], _);
 *   return y }
 * </pre>
 *
 * A tensor is a type, with its elements in braces, or else seeded ones that {@code in (low, high)}
 * may bound. As an operand it is an initializer. So are {@code {1, 2}}, an i64 vector, and a
 * number, an i64 or f32 scalar. {@code _} leaves an operand or a result out, and {@code n=2} is an
 * open size. An attribute is a number, a string, a list of them in braces, a tensor, or a graph.
 * Without {@code return}, the last node gives the outputs. Local functions come before the graph,
 * as in {@code function my.Twice (a) { b = Add(a, a) }}, where an attribute may be {@code @name}.
 */
public final class OnnxText {
  private static final Set<String> TYPES =
      Stream.of(DType.values()).map(DType::toString).collect(Collectors.toSet());

  private final Tokens tokens;
  private final Random random;
  private final Set<String> domains = new TreeSet<>();
  private final Map<String, Tensor> inputs = new LinkedHashMap<>();
  private final Proto model = new Proto().add(1, 10);
  private final long opset;
  private int constants;

  /** A parsed shape keeps the names of its open sizes, and null for the others. */
  private record Typed(Tensor tensor, List<String> names) {}

  public OnnxText(String text) {
    this(new Tokens(text), text.hashCode());
  }

  OnnxText(Tokens tokens, long seed) {
    this.tokens = tokens;
    random = new Random(seed);
    tokens.expect("opset");
    opset = Long.parseLong(tokens.word());
    while (tokens.accept("function")) model.add(25, function());
    model.add(7, graph(true)).add(8, imports());
  }

  public byte[] bytes() {
    return model.bytes();
  }

  public Map<String, Tensor> inputs() {
    return inputs;
  }

  private List<Proto> imports() {
    return Stream.concat(
            Stream.of(new Proto().add(1, "").add(2, opset)),
            domains.stream().map(domain -> new Proto().add(1, domain).add(2, 1)))
        .toList();
  }

  private Proto function() {
    String name = tokens.word();
    int dot = name.lastIndexOf('.');
    Proto function = new Proto().add(1, name.substring(dot + 1)).add(10, name.substring(0, dot));
    if (tokens.accept("[")) function.add(11, tokens.list("]", this::attribute));
    tokens.expect("(");
    function.add(4, tokens.list(")", tokens::word));
    List<Proto> nodes = new ArrayList<>();
    function.add(5, body(nodes, (constant, tensor) -> nodes.add(constantNode(constant, tensor))));
    return function.add(7, nodes).add(9, imports());
  }

  private static Proto constantNode(String name, Tensor value) {
    Proto attribute = new Proto().add(1, "value").add(20, 4).add(5, proto(name, value));
    return new Proto().add(2, name).add(4, "Constant").add(5, attribute);
  }

  private Proto graph(boolean main) {
    Proto graph = new Proto().add(2, "graph" + constants++);
    tokens.expect("(");
    graph.add(11, tokens.list(")", () -> input(main)));
    List<Proto> nodes = new ArrayList<>();
    for (String output : body(nodes, (name, tensor) -> graph.add(5, proto(name, tensor)))) {
      String[] parts = output.split(":", -1);
      Proto info = new Proto().add(1, parts[0]);
      if (parts.length > 1)
        info.add(2, new Proto().add(1, new Proto().add(1, OnnxTypes.numberOf(dtype(parts[1])))));
      graph.add(12, info);
    }
    return graph.add(1, nodes);
  }

  private Proto input(boolean main) {
    String word = tokens.word();
    if (!TYPES.contains(word)) return new Proto().add(1, word);
    Typed typed = tensor(word);
    String name = tokens.word();
    if (main) inputs.put(name, typed.tensor);
    Proto shape = new Proto();
    for (int axis = 0; axis < typed.names.size(); axis++) {
      String open = typed.names.get(axis);
      shape.add(
          1,
          open == null
              ? new Proto().add(1, typed.tensor.shape().size(axis))
              : new Proto().add(2, open));
    }
    Proto type = new Proto().add(1, OnnxTypes.numberOf(typed.tensor.dtype())).add(2, shape);
    return new Proto().add(1, name).add(2, new Proto().add(1, type));
  }

  /**
   * Parses the nodes, and gives the outputs. One that is written {@code y: f32} keeps that type.
   */
  private List<String> body(List<Proto> nodes, BiConsumer<String, Tensor> constant) {
    tokens.expect("{");
    List<String> last;
    do {
      if (tokens.accept("return")) {
        last = tokens.items(() -> tokens.word() + (tokens.accept(":") ? ":" + tokens.word() : ""));
        break;
      }
      last = tokens.items(() -> tokens.word().replaceFirst("^_$", ""));
      tokens.expect("=");
      String op = tokens.word();
      int dot = op.lastIndexOf('.');
      Proto node = new Proto().add(2, last).add(4, op.substring(dot + 1));
      if (dot > 0) {
        domains.add(op.substring(0, dot));
        node.add(7, op.substring(0, dot));
      }
      if (tokens.accept("[")) node.add(5, tokens.list("]", this::attribute));
      tokens.expect("(");
      nodes.add(node.add(1, tokens.list(")", () -> operand(constant))));
    } while (tokens.accept(";"));
    tokens.expect("}");
    return last.stream().filter(name -> !name.isEmpty()).toList();
  }

  private String operand(BiConsumer<String, Tensor> constant) {
    Tensor value;
    if (tokens.accept("{")) {
      value =
          Tensor.vector(
              DType.I64,
              tokens.list("}", tokens::word).stream().mapToLong(Long::parseLong).toArray());
    } else {
      String word = tokens.word();
      if (TYPES.contains(word)) value = tensor(word).tensor;
      else if (!word.matches("-?\\d.*")) return word.equals("_") ? "" : word;
      else value = literal(TensorType.of(isWhole(word) ? DType.I64 : DType.F32), List.of(word));
    }
    String name = "constant" + constants++;
    constant.accept(name, value);
    return name;
  }

  private static boolean isWhole(String word) {
    return word.matches("-?\\d+");
  }

  private Proto attribute() {
    Proto attribute = new Proto().add(1, tokens.word());
    tokens.expect("=");
    if (tokens.sees("(")) return attribute.add(20, 5).add(6, graph(false));
    if (tokens.accept("@"))
      return attribute
          .add(21, tokens.word())
          .add(20, tokens.accept(":") ? Long.parseLong(tokens.word()) : 1);
    if (tokens.sees("\"")) return attribute.add(20, 3).add(4, tokens.string());
    if (tokens.accept("{")) {
      if (tokens.sees("\"")) return attribute.add(20, 8).add(9, tokens.list("}", tokens::string));
      List<String> words = tokens.list("}", tokens::word);
      return words.stream().allMatch(OnnxText::isWhole)
          ? attribute.add(20, 7).add(8, words.stream().map(Long::valueOf).toList())
          : attribute.add(20, 6).add(7, words.stream().map(Float::valueOf).toList());
    }
    String word = tokens.word();
    if (TYPES.contains(word) && !tokens.sees("["))
      return attribute.add(20, 2).add(3, OnnxTypes.numberOf(dtype(word)));
    if (TYPES.contains(word)) return attribute.add(20, 4).add(5, proto("", tensor(word).tensor));
    return isWhole(word)
        ? attribute.add(20, 2).add(3, Long.valueOf(word))
        : attribute.add(20, 1).add(2, Float.valueOf(word));
  }

  private static DType dtype(String word) {
    return DType.valueOf(word.toUpperCase(Locale.ROOT));
  }

  /** Parses a tensor that comes after the model, such as an expected output. */
  Tensor tensor() {
    return tensor(tokens.word()).tensor;
  }

  private Typed tensor(String dtype) {
    List<String> names = new ArrayList<>();
    tokens.expect("[");
    List<Dim> dims =
        tokens.list(
            "]",
            () -> {
              String word = tokens.word();
              names.add(tokens.accept("=") ? word : null);
              return Dim.of(Long.parseLong(names.getLast() == null ? word : tokens.word()));
            });
    TensorType type = new TensorType(dtype(dtype), new Shape(dims));
    if (tokens.accept("{")) return new Typed(literal(type, tokens.list("}", tokens::word)), names);
    boolean real = type.dtype().isFloat();
    double low = real ? -2 : Math.max(-7, type.dtype().min());
    double high = real ? 2 : type.dtype() == DType.BOOL ? 1 : 7;
    if (tokens.accept("in")) {
      tokens.expect("(");
      List<String> bounds = tokens.list(")", tokens::word);
      low = Double.parseDouble(bounds.getFirst());
      high = Double.parseDouble(bounds.getLast());
    }
    double from = low;
    double to = high;
    return new Typed(
        real
            ? Tensor.ofDoubles(type, _ -> random.nextDouble(from, to))
            : Tensor.ofLongs(type, _ -> random.nextLong((long) from, (long) to + 1)),
        names);
  }

  private static Tensor literal(TensorType type, List<String> words) {
    if (words.size() != type.shape().count())
      throw new IllegalArgumentException(words + " is not " + type);
    return type.dtype().isFloat()
        ? Tensor.ofDoubles(type, i -> Double.parseDouble(words.get((int) i)))
        : Tensor.ofLongs(type, i -> Long.parseLong(words.get((int) i)));
  }

  static Proto proto(String name, Tensor tensor) {
    return new Proto()
        .add(1, Arrays.stream(tensor.shape().sizes()).boxed().toList())
        .add(2, OnnxTypes.numberOf(tensor.dtype()))
        .add(8, name)
        .add(9, PackedBytes.pack(tensor).toArray(JAVA_BYTE));
  }
}
