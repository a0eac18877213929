package dev.tenon.formats.stablehlo.write;

import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.formats.stablehlo.mlir.Attribute;
import dev.tenon.formats.stablehlo.mlir.Attribute.Choice;
import dev.tenon.formats.stablehlo.mlir.Attribute.Flag;
import dev.tenon.formats.stablehlo.mlir.Attribute.Numbers;
import dev.tenon.formats.stablehlo.mlir.Attribute.Whole;
import dev.tenon.formats.stablehlo.mlir.MlirValue;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/**
 * An op on its way to MLIR. It starts with the name and operands that it has in the IR, and no
 * attribute.
 */
final class MlirOpBuilder {
  final RegionWriter region;
  final Map<String, Attribute> attributes = new HashMap<>();
  String name;
  Supplier<List<MlirValue>> operands;

  MlirOpBuilder(Op op, RegionWriter region) {
    this.region = region;
    name = op.mnemonic().substring(op.mnemonic().indexOf('.') + 1);
    operands = () -> op.operands().stream().map(region::valueOf).toList();
  }

  MlirOpBuilder named(String other) {
    name = other;
    return this;
  }

  MlirOpBuilder on(Value... values) {
    return on(List.of(values));
  }

  MlirOpBuilder on(List<Value> values) {
    return onWritten(() -> values.stream().map(region::valueOf).toList());
  }

  /**
   * They are asked for last, so that a constant that became an attribute is not also written as an
   * op.
   */
  MlirOpBuilder onWritten(Supplier<List<MlirValue>> values) {
    operands = values;
    return this;
  }

  MlirOpBuilder with(String key, Attribute value) {
    attributes.put(key, value);
    return this;
  }

  MlirOpBuilder with(String key, long value) {
    return with(key, new Whole(value));
  }

  MlirOpBuilder with(String key, boolean value) {
    return with(key, new Flag(value));
  }

  MlirOpBuilder with(String key, List<Integer> values) {
    return with(key, new Numbers(values.stream().map(Integer::longValue).toList()));
  }

  MlirOpBuilder with(String key, long[] values) {
    return with(key, new Numbers(Arrays.stream(values).boxed().toList()));
  }

  MlirOpBuilder with(String key, Value constant) {
    return with(key, constant.tensor().toLongs());
  }

  MlirOpBuilder with(String key, String kind, Enum<?> member) {
    return with(key, new Choice(kind, member.name()));
  }
}
