package dev.tenon.driver.lite;

import dev.tenon.core.fixed.Affine;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Role;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import dev.tenon.formats.tflite.schema.Options;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.function.DoubleSupplier;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A seeded .tflite with one operator, from a line of builtins.txt, which explains the notation. */
final class SingleOperator {
  private static final Pattern CHOICE = Pattern.compile("\\{([^{}]*)}");
  private static final Pattern TENSOR =
      Pattern.compile(
          "(?<kind>[=~_]?)(?<scaling>[qswb](?=[iu]))?(?<type>[a-z]+\\d*)(?:@(?<axis>\\d))?(?:\\*(?<range>[\\d.]+))?(?::(?<scale>[^:]+):(?<zero>-?\\d+))?(?:\\[(?<shape>[\\d,]*)])?(?:\\((?<values>.*)\\))?");

  private final Random random;
  private final List<Slot> slots = new ArrayList<>();
  private final Map<Integer, String> inputs = new LinkedHashMap<>();
  private final Map<DType, Quantization> shared = new EnumMap<>(DType.class);
  private final Set<Integer> unused = new HashSet<>();
  private final LiteModel model;
  private final String text;

  SingleOperator(String line, long seed) {
    random = new Random(new SplittableRandom(seed ^ line.hashCode()).nextLong());
    text = CHOICE.matcher(line).replaceAll(each -> pick(each.group(1).split("\\|", -1)));
    String[] parts = text.split(" *(?:->| : |&) *", -1);
    String[] words = parts[0].split(" +", -1);
    Options options = Options.of(Builtin.valueOf(words[0]));
    for (String word : List.of(words).subList(1, words.length)) {
      if (word.startsWith("!")) continue;
      String[] sides = word.split("=", 2);
      List<Double> numbers =
          Stream.of(sides[1].split(","))
              .filter(each -> !each.isEmpty())
              .map(Double::valueOf)
              .toList();
      options = options.with(sides[0], sides[1].contains(",") ? numbers : numbers.getFirst());
    }
    List<Integer> operands = tensors(parts[1], true);
    List<Integer> results = tensors(parts[2], false);
    List<Integer> outputs = results.stream().filter(index -> !unused.contains(index)).toList();
    int version = options.builtin() == Builtin.BROADCAST_TO ? 2 : 1;
    Operator operator =
        new Operator(
            options,
            version,
            operands,
            results,
            "",
            Operator.NO_BYTES,
            parts.length > 3 ? tensors(parts[3], false) : List.of());
    model =
        new LiteModel(
            List.of(
                new Subgraph(
                    "main", slots, List.copyOf(inputs.keySet()), outputs, List.of(operator))),
            List.of(),
            new TreeMap<>());
  }

  LiteModel model() {
    return model;
  }

  /** New inputs each time. */
  List<Tensor> inputs() {
    return inputs.entrySet().stream()
        .map(each -> values(slots.get(each.getKey()).type(), each.getValue()))
        .toList();
  }

  @Override
  public String toString() {
    return text;
  }

  private String pick(String[] choices) {
    return choices[random.nextInt(choices.length)];
  }

  private List<Integer> tensors(String specs, boolean operands) {
    return Stream.of(specs.trim().split(" +"))
        .filter(spec -> !spec.equals("()"))
        .map(spec -> spec.equals("-") ? LiteModel.ABSENT : tensor(spec, operands))
        .toList();
  }

  private int tensor(String text, boolean operand) {
    Matcher spec = TENSOR.matcher(text);
    if (!spec.matches()) throw new IllegalArgumentException(text);
    DType dtype = DType.valueOf(spec.group("type").toUpperCase(Locale.ROOT));
    Shape shape =
        Shape.of(
            Stream.of(group(spec, "shape", "").split(","))
                .filter(each -> !each.isEmpty())
                .mapToLong(Long::parseLong)
                .toArray());
    TensorType type =
        new TensorType(
            dtype, shape, spec.group("scaling") == null ? null : quantization(spec, dtype, shape));
    String values =
        group(
            spec,
            "values",
            "w".equals(spec.group("scaling")) && dtype.isSigned()
                ? -dtype.max() + ".." + dtype.max()
                : "b".equals(spec.group("scaling")) ? "-3000..3000" : "");
    String kind = spec.group("kind");
    if (operand && kind.isEmpty()) inputs.put(slots.size(), values);
    if (kind.equals("_")) unused.add(slots.size());
    slots.add(
        new Slot(
            "t" + slots.size(),
            type,
            kind.equals("~") ? Role.VARIABLE : Role.PLAIN,
            kind.equals("=") ? values(type, values) : null));
    return slots.size() - 1;
  }

  private static String group(MatchResult spec, String name, String otherwise) {
    return Objects.requireNonNullElse(spec.group(name), otherwise);
  }

  private Quantization quantization(MatchResult spec, DType dtype, Shape shape) {
    if (spec.group("scale") != null) {
      String scale = spec.group("scale");
      return Quantization.perTensor(
          scale.startsWith("/")
              ? 1 / Float.parseFloat(scale.substring(1))
              : Float.parseFloat(scale),
          Long.parseLong(spec.group("zero")));
    }
    double range = Double.parseDouble(group(spec, "range", "1"));
    DoubleSupplier scale =
        () ->
            (float)
                Math.scalb(range * random.nextDouble(1, 3), 1 - Math.min(dtype.bits(), Short.SIZE));
    long centre = dtype.isSigned() ? 0 : 128;
    long zero = dtype.bits() == Byte.SIZE ? centre + random.nextInt(-40, 40) : 0;
    return switch (spec.group("scaling")) {
      case "q" -> Quantization.perTensor(scale.getAsDouble(), zero);
      case "s" ->
          shared.computeIfAbsent(dtype, _ -> Quantization.perTensor(scale.getAsDouble(), zero));
      case "w" -> {
        int axis = Integer.parseInt(group(spec, "axis", "-1"));
        List<Double> scales =
            DoubleStream.generate(scale).limit(axis < 0 ? 1 : shape.size(axis)).boxed().toList();
        yield new Quantization(scales, Collections.nCopies(scales.size(), 0L), axis, 0);
      }
      default -> bias();
    };
  }

  /** The product of the input's scale and the filter's, which is the last quantized constant. */
  private Quantization bias() {
    List<Slot> quantized = slots.stream().filter(slot -> slot.type().isQuantized()).toList();
    float input =
        Affine.of(
                quantized.stream()
                    .filter(slot -> slot.data() == null)
                    .findFirst()
                    .orElseThrow()
                    .type())
            .scale();
    Quantization filter =
        Objects.requireNonNull(
            quantized.reversed().stream()
                .filter(slot -> slot.data() != null && slot.type().shape().rank() > 1)
                .findFirst()
                .orElseThrow()
                .type()
                .quantization());
    List<Double> scales =
        filter.scales().stream().map(scale -> (double) (scale.floatValue() * input)).toList();
    return new Quantization(
        scales, Collections.nCopies(scales.size(), 0L), Math.min(filter.axis(), 0), 0);
  }

  private Tensor values(TensorType type, String spec) {
    DType dtype = type.dtype();
    String[] listed = spec.split(",", -1);
    if (dtype == DType.STRING) {
      return Tensor.strings(
          type.shape(),
          IntStream.range(0, (int) type.shape().count())
              .mapToObj(
                  i ->
                      spec.isEmpty() ? "ab".repeat(random.nextInt(3)) : listed[i].replace('_', ' '))
              .toList());
    }
    if (!spec.isEmpty() && !spec.contains(".."))
      return Tensor.ofDoubles(type, i -> Double.parseDouble(listed[(int) i % listed.length]));
    String usual =
        type.isQuantized() && dtype.bits() <= Short.SIZE
            ? dtype.min() + ".." + dtype.max()
            : dtype.part().isFloat()
                ? "-2..2"
                : Math.max(dtype.min(), -9) + ".." + Math.min(dtype.max(), 9);
    double[] bounds =
        Stream.of((spec.isEmpty() ? usual : spec).split("\\.\\."))
            .mapToDouble(Double::parseDouble)
            .toArray();
    if (!dtype.part().isFloat())
      return Tensor.ofLongs(type, _ -> random.nextLong((long) bounds[0], (long) bounds[1] + 1));
    long parts = type.shape().count() * (dtype.isComplex() ? 2 : 1);
    return Tensor.wrap(
        type,
        Tensor.ofDoubles(
                TensorType.of(dtype.part(), parts), _ -> random.nextDouble(bounds[0], bounds[1]))
            .bytes());
  }
}
