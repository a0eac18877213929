package dev.tenon.formats.tflite.write;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Activation;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.Options;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * An op as one operator.
 *
 * @param inputs empty where an optional input is left out
 * @param leastVersion the version that the options call for; {@link Legality} adds that of the
 *     types
 * @param customName with its options, empty for a builtin
 */
record EncodedOperator(
    Options options,
    List<Optional<Value>> inputs,
    int leastVersion,
    List<Link> links,
    String customName,
    Tensor customOptions) {
  EncodedOperator(Options options, List<Optional<Value>> inputs, int leastVersion) {
    this(options, inputs, leastVersion, List.of(), "", LiteModel.Operator.NO_BYTES);
  }

  static EncodedOperator custom(String name, Tensor options, List<Value> inputs) {
    return new EncodedOperator(
        Options.of(Builtin.CUSTOM),
        inputs.stream().map(Optional::of).toList(),
        1,
        List.of(),
        name,
        options);
  }

  /** An operator on a resource. The writer puts the handle in the empty first place. */
  static EncodedOperator on(Link.Resource resource, Builtin builtin, Value... inputs) {
    EncodedOperator encoding = of(builtin).and(Optional.empty()).linked(resource);
    for (Value input : inputs) encoding = encoding.and(Optional.of(input));
    return encoding;
  }

  static EncodedOperator of(Builtin builtin, Value... inputs) {
    return of(builtin, List.of(inputs));
  }

  static EncodedOperator of(Builtin builtin, List<Value> inputs) {
    return new EncodedOperator(Options.of(builtin), inputs.stream().map(Optional::of).toList(), 1);
  }

  static Value index(long value) {
    return Value.of(Tensor.scalar(DType.I32, (double) value));
  }

  static Value indices(List<Integer> values) {
    return Value.of(
        Tensor.ofLongs(TensorType.of(DType.I32, values.size()), i -> values.get((int) i)));
  }

  /** Refuses the op unless the condition holds. The message names what .tflite lacks. */
  static void require(boolean holds, String lacking) {
    if (!holds) throw Code.NOT_CONVERTIBLE.refuse(".tflite has no %s", lacking);
  }

  Builtin builtin() {
    return options.builtin();
  }

  EncodedOperator with(String option, Object value) {
    return new EncodedOperator(
        options.with(option, value), inputs, leastVersion, links, customName, customOptions);
  }

  EncodedOperator and(Optional<Value> input) {
    return new EncodedOperator(
        options,
        Stream.concat(inputs.stream(), Stream.of(input)).toList(),
        leastVersion,
        links,
        customName,
        customOptions);
  }

  EncodedOperator versionIf(boolean needed, int version) {
    return needed
        ? new EncodedOperator(
            options, inputs, Math.max(leastVersion, version), links, customName, customOptions)
        : this;
  }

  EncodedOperator linked(Link link) {
    return new EncodedOperator(
        options,
        inputs,
        leastVersion,
        Stream.concat(links.stream(), Stream.of(link)).toList(),
        customName,
        customOptions);
  }

  EncodedOperator clamped(Clamp clamp) {
    return with("activation", Activation.of(clamp).orElseThrow().ordinal())
        .versionIf(builtin() == Builtin.TRANSPOSE_CONV, 4);
  }
}
