package dev.tenon.driver.onnx;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.tensor.Axes;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.StringJoiner;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Draws an ONNX graph as {@link OnnxText}. Its ops are those that exporters combine, and that the
 * layout pass and the size expressions must see through. Some input sizes are left open. Every op
 * is continuous and keeps its values small, so rounding cannot explain a difference.
 */
final class RandomOnnx {
  private static final int MOST_ELEMENTS = 3000;
  private static final int MOST_RANK = 5;

  /** A value with the sizes that it has for the drawn inputs. */
  private record Drawn(String name, List<Integer> sizes) {
    int rank() {
      return sizes.size();
    }

    int size(int axis) {
      return sizes.get(axis);
    }

    int count() {
      return sizes.stream().reduce(1, (a, b) -> a * b);
    }

    List<Integer> with(int axis, int size) {
      List<Integer> other = new ArrayList<>(sizes);
      other.set(axis, size);
      return other;
    }
  }

  private final Random random;
  private final int opset;
  private final StringBuilder body = new StringBuilder();
  private final List<Drawn> values = new ArrayList<>();
  private int names;

  /** Each gives its input if it does not suit it. */
  private final List<UnaryOperator<Drawn>> steps =
      List.of(
          this::unary,
          this::binary,
          this::binary,
          this::transpose,
          this::transpose,
          this::reshape,
          this::reduce,
          this::concat,
          this::split,
          this::slice,
          this::pad,
          this::softmax,
          this::gather,
          this::expand,
          this::product,
          this::convolution,
          this::convolution,
          this::pool,
          this::resize,
          this::groupNorm,
          this::shuffle,
          this::branch,
          this::loop);

  private RandomOnnx(long seed) {
    random = new Random(new SplittableRandom(seed).nextLong());
    opset = random.nextInt(13, 22);
  }

  static String of(long seed) {
    return new RandomOnnx(seed).graph();
  }

  private String graph() {
    List<Integer> sizes =
        List.of(
            random.nextInt(1, 3),
            2 * random.nextInt(1, 4),
            random.nextInt(2, 8),
            random.nextInt(2, 8));
    sizes = random.nextInt(4) == 0 ? sizes.subList(0, 3) : sizes;
    StringJoiner declared = new StringJoiner(",");
    for (int axis = 0; axis < sizes.size(); axis++)
      declared.add((axis != 1 && random.nextInt(3) == 0 ? "d" + axis + "=" : "") + sizes.get(axis));
    values.add(new Drawn("x", sizes));
    for (int left = random.nextInt(3, 14); left > 0 || values.size() == 1; left--) {
      Drawn x = random.nextInt(4) == 0 ? pick(values) : values.getLast();
      Drawn y = pick(steps).apply(x);
      if (!y.equals(x) && y.count() <= MOST_ELEMENTS && y.rank() <= MOST_RANK && y.rank() > 0)
        values.add(y);
    }
    String outputs =
        Stream.of(values.getLast(), pick(values.subList(1, values.size())))
            .map(Drawn::name)
            .distinct()
            .collect(Collectors.joining(", "));
    return "opset %d (f32[%s] x) {\n%s  return %s } within 0.002"
        .formatted(opset, declared, body, outputs);
  }

  private <T> T pick(List<T> options) {
    return options.get(random.nextInt(options.size()));
  }

  private String node(String text) {
    String name = "v" + names++;
    body.append("  ").append(name).append(" = ").append(text).append(";\n");
    return name;
  }

  private Drawn node(List<Integer> sizes, String text) {
    return new Drawn(node(text), List.copyOf(sizes));
  }

  private static String list(List<Integer> numbers) {
    return numbers.stream().map(String::valueOf).collect(Collectors.joining(", ", "{", "}"));
  }

  private static String weights(List<Integer> sizes) {
    return "f32" + sizes + " in (-0.5, 0.5)";
  }

  /** An axis as ONNX allows it to be written, from either end. */
  private int spelled(int axis, Drawn x) {
    return random.nextBoolean() ? axis : axis - x.rank();
  }

  /** A vector with one extent of a value, which exporters either compute or bake in. */
  private String extent(Drawn x, int axis) {
    return random.nextInt(4) == 0
        ? list(List.of(x.size(axis)))
        : node("Gather(" + node("Shape(" + x.name + ")") + ", {" + axis + "})");
  }

  private Drawn unary(Drawn x) {
    String op =
        pick(
            List.of(
                "Relu", "Tanh", "Sigmoid", "Neg", "Abs", "LeakyRelu", "HardSigmoid", "Erf", "Elu"));
    return node(x.sizes, op + "(" + x.name + ")");
  }

  private Drawn binary(Drawn x) {
    List<Drawn> fitting =
        values.stream()
            .filter(y -> y.rank() <= x.rank())
            .filter(
                y ->
                    IntStream.range(0, y.rank())
                        .allMatch(
                            i -> y.size(i) == 1 || y.size(i) == x.size(x.rank() - y.rank() + i)))
            .toList();
    List<Integer> sizes =
        x.sizes.stream()
            .skip(random.nextInt(x.rank()))
            .map(size -> random.nextBoolean() ? size : 1)
            .toList();
    String op = pick(List.of("Add", "Sub", "Mul", "Max", "Min"));
    String other = random.nextBoolean() ? weights(sizes) : pick(fitting).name;
    if (op.equals("Mul")) other = node("Tanh(" + other + ")");
    return node(
        x.sizes,
        op
            + (random.nextBoolean() ? "(" + x.name + ", " + other : "(" + other + ", " + x.name)
            + ")");
  }

  private Drawn transpose(Drawn x) {
    List<Integer> order = new ArrayList<>(Axes.range(0, x.rank()));
    Collections.shuffle(order, random);
    return node(
        order.stream().map(x::size).toList(),
        "Transpose[perm=" + list(order) + "](" + x.name + ")");
  }

  /** Merges two neighbouring axes, splits an even one, or adds one of extent 1. */
  private Drawn reshape(Drawn x) {
    int axis = random.nextInt(x.rank());
    List<Integer> sizes = new ArrayList<>(x.sizes);
    if (random.nextInt(4) == 0) {
      sizes.add(axis, 1);
      return node(sizes, "Unsqueeze(" + x.name + ", {" + axis + "})");
    }
    List<String> entries = new ArrayList<>();
    for (int i = 0; i < x.rank(); i++)
      entries.add(i < axis && random.nextBoolean() ? "{0}" : extent(x, i));
    if (axis + 1 < x.rank() && random.nextBoolean()) {
      sizes.set(axis, x.size(axis) * sizes.remove(axis + 1));
      String next = entries.remove(axis + 1);
      entries.set(
          axis,
          random.nextBoolean() ? "{-1}" : node("Mul(" + entries.get(axis) + ", " + next + ")"));
    } else if (x.size(axis) % 2 == 0) {
      sizes.set(axis, x.size(axis) / 2);
      entries.set(axis, random.nextBoolean() ? "{-1}" : node("Div(" + entries.get(axis) + ", 2)"));
      int at = axis + random.nextInt(2);
      sizes.add(at, 2);
      entries.add(at, "{2}");
    }
    return node(
        sizes,
        "Reshape("
            + x.name
            + ", "
            + node("Concat[axis=0](" + String.join(", ", entries) + ")")
            + ")");
  }

  private Drawn reduce(Drawn x) {
    List<Integer> axes =
        IntStream.generate(() -> random.nextInt(x.rank())).limit(2).distinct().boxed().toList();
    boolean keeps = random.nextBoolean();
    List<Integer> sizes =
        Axes.range(0, x.rank()).stream()
            .filter(axis -> keeps || !axes.contains(axis))
            .map(axis -> axes.contains(axis) ? 1 : x.size(axis))
            .toList();
    String op =
        pick(List.of("ReduceMean", "ReduceMax", "ReduceMin")) + "[keepdims=" + (keeps ? 1 : 0);
    return node(
        sizes,
        op
            + (opset < 18
                ? ", axes=" + list(axes) + "](" + x.name
                : "](" + x.name + ", " + list(axes))
            + ")");
  }

  private Drawn concat(Drawn x) {
    int axis = random.nextInt(x.rank());
    Drawn y =
        pick(
            values.stream()
                .filter(
                    each -> each.rank() == x.rank() && each.with(axis, 0).equals(x.with(axis, 0)))
                .toList());
    return node(
        x.with(axis, x.size(axis) + y.size(axis)),
        "Concat[axis=" + spelled(axis, x) + "](" + x.name + ", " + y.name + ")");
  }

  private Drawn split(Drawn x) {
    int axis = random.nextInt(x.rank());
    if (x.size(axis) < 2) return x;
    int first = random.nextInt(1, x.size(axis));
    Drawn head = new Drawn("v" + names++, x.with(axis, first));
    Drawn tail = new Drawn("v" + names++, x.with(axis, x.size(axis) - first));
    body.append(
        "  %s, %s = Split[axis=%d](%s, %s);\n"
            .formatted(
                head.name,
                tail.name,
                spelled(axis, x),
                x.name,
                list(List.of(first, x.size(axis) - first))));
    values.add(head);
    return tail;
  }

  private Drawn slice(Drawn x) {
    int axis = random.nextInt(x.rank());
    int size = x.size(axis);
    int from = random.nextInt(size);
    int to = random.nextInt(from + 1, size + 1);
    int step = random.nextInt(1, 3);
    String start = "{" + (random.nextBoolean() ? from : from - size) + "}";
    String end =
        to == size && random.nextBoolean()
            ? "{" + Long.MAX_VALUE + "}"
            : random.nextBoolean()
                ? "{" + to + "}"
                : node("Sub(" + extent(x, axis) + ", " + (size - to) + ")");
    return node(
        x.with(axis, Math.ceilDiv(to - from, step)),
        "Slice(%s, %s, %s, {%d}, {%d})".formatted(x.name, start, end, spelled(axis, x), step));
  }

  private Drawn pad(Drawn x) {
    int axis = random.nextInt(x.rank());
    int before = random.nextInt(2);
    int after = random.nextInt(1 - before, 2);
    List<Integer> pads = new ArrayList<>(Collections.nCopies(2 * x.rank(), 0));
    pads.set(axis, before);
    pads.set(x.rank() + axis, after);
    String mode = x.size(axis) > 1 ? pick(List.of("constant", "reflect", "edge")) : "constant";
    return node(
        x.with(axis, x.size(axis) + before + after),
        "Pad[mode=\"" + mode + "\"](" + x.name + ", " + list(pads) + ")");
  }

  private Drawn softmax(Drawn x) {
    return node(
        x.sizes, "Softmax[axis=" + spelled(random.nextInt(x.rank()), x) + "](" + x.name + ")");
  }

  private Drawn gather(Drawn x) {
    int axis = random.nextInt(x.rank());
    List<Integer> indices =
        random.ints(random.nextInt(1, 4), -x.size(axis), x.size(axis)).boxed().toList();
    List<Integer> sizes = x.with(axis, indices.size());
    boolean drops = random.nextInt(3) == 0;
    if (drops) sizes.remove(axis);
    return node(
        sizes,
        "Gather[axis="
            + axis
            + "]("
            + x.name
            + ", "
            + (drops ? indices.getFirst() : list(indices))
            + ")");
  }

  private Drawn expand(Drawn x) {
    Drawn like =
        pick(
            values.stream()
                .filter(y -> y.rank() == x.rank())
                .filter(
                    y ->
                        IntStream.range(0, y.rank())
                            .allMatch(i -> x.size(i) == 1 || y.size(i) == x.size(i)))
                .toList());
    return node(like.sizes, "Expand(" + x.name + ", " + node("Shape(" + like.name + ")") + ")");
  }

  private Drawn product(Drawn x) {
    int width = random.nextInt(1, 7);
    String y = node("MatMul(" + x.name + ", " + weights(List.of(x.sizes.getLast(), width)) + ")");
    return node(x.with(x.rank() - 1, width), "Tanh(" + y + ")");
  }

  private static boolean isImage(Drawn x) {
    return x.rank() == 3 || x.rank() == 4;
  }

  /** The attributes of a window, which also turns the spatial sizes into those of its result. */
  private String window(int kernel, List<Integer> sizes) {
    int rank = sizes.size() - 2;
    int stride = random.nextInt(1, 3);
    int pad =
        sizes.stream().skip(2).anyMatch(size -> size < kernel)
            ? kernel / 2
            : random.nextInt(kernel / 2 + 1);
    for (int axis = 2; axis < sizes.size(); axis++)
      sizes.set(axis, (sizes.get(axis) + 2 * pad - kernel) / stride + 1);
    return "kernel_shape=%s, strides=%s, pads=%s"
        .formatted(
            list(Collections.nCopies(rank, kernel)),
            list(Collections.nCopies(rank, stride)),
            list(Collections.nCopies(2 * rank, pad)));
  }

  private Drawn convolution(Drawn x) {
    if (!isImage(x)) return x;
    int groups = random.nextInt(3) == 0 ? x.size(1) : 1;
    int channels = groups > 1 ? groups : 2 * random.nextInt(1, 4);
    int kernel = random.nextInt(1, 4);
    List<Integer> sizes = x.with(1, channels);
    String window = window(kernel, sizes);
    List<Integer> filter =
        Lists.concat(
            List.of(channels, x.size(1) / groups), Collections.nCopies(x.rank() - 2, kernel));
    return node(
        sizes,
        "Conv[group=%d, %s](%s, %s, %s)"
            .formatted(groups, window, x.name, weights(filter), weights(List.of(channels))));
  }

  private Drawn pool(Drawn x) {
    if (!isImage(x)) return x;
    List<Integer> sizes = new ArrayList<>(x.sizes);
    String window = window(random.nextInt(2, 4), sizes);
    return node(
        sizes,
        pick(List.of("MaxPool[", "AveragePool[", "AveragePool[count_include_pad=1, "))
            + window
            + "]("
            + x.name
            + ")");
  }

  private Drawn resize(Drawn x) {
    if (x.rank() != 4) return x;
    String mode =
        pick(
            List.of(
                "mode=\"linear\"",
                "mode=\"nearest\", coordinate_transformation_mode=\"asymmetric\", nearest_mode=\"floor\""));
    return node(
        List.of(x.size(0), x.size(1), 2 * x.size(2), 2 * x.size(3)),
        "Resize[" + mode + "](" + x.name + ", _, f32[4]{1, 1, 2, 2})");
  }

  /** As PyTorch exports it. */
  private Drawn groupNorm(Drawn x) {
    if (!isImage(x) || x.size(1) % 2 != 0) return x;
    String groups = node("Reshape(" + x.name + ", {0, 2, -1})");
    String normal =
        node("InstanceNormalization[epsilon=0.1](" + groups + ", f32[2]{1, 1}, f32[2]{0, 0})");
    return node(x.sizes, "Reshape(" + normal + ", " + node("Shape(" + x.name + ")") + ")");
  }

  private Drawn shuffle(Drawn x) {
    if (x.rank() != 4 || x.size(1) % 2 != 0) return x;
    String shape = node("Concat[axis=0]({0, 2, -1}, " + extent(x, 2) + ", " + extent(x, 3) + ")");
    String swapped =
        node(
            "Transpose[perm={0, 2, 1, 3, 4}]("
                + node("Reshape(" + x.name + ", " + shape + ")")
                + ")");
    return node(x.sizes, "Reshape(" + swapped + ", " + node("Shape(" + x.name + ")") + ")");
  }

  /** A subgraph's node that keeps the shape, and has a layout of its own if it can. */
  private String inner(Drawn x, String operand) {
    if (!isImage(x) || random.nextBoolean())
      return "Softmax[axis=" + random.nextInt(x.rank()) + "](" + operand + ")";
    List<Integer> filter =
        Lists.concat(List.of(x.size(1), x.size(1)), Collections.nCopies(x.rank() - 2, 1));
    return "Conv(" + operand + ", " + weights(filter) + ")";
  }

  private Drawn branch(Drawn x) {
    String condition = node("Less(" + node("Size(x)") + ", " + random.nextInt(200) + ")");
    return node(
        x.sizes,
        "If[then_branch=() { t%d = %s }, else_branch=() { e%d = Neg(%s) }](%s)"
            .formatted(names, inner(x, x.name), names, x.name, condition));
  }

  private Drawn loop(Drawn x) {
    String pass =
        "(i64[] i#, bool[] c#, s#) { go# = Identity(c#); a# = %s; b# = Tanh(a#); t# = Add(b#, %s); return go#, t# }";
    return node(
        x.sizes,
        "Loop[body=%s](%d, _, %s)"
            .formatted(
                pass.formatted(inner(x, "s#"), x.name).replace("#", String.valueOf(names)),
                random.nextInt(4),
                x.name));
  }
}
