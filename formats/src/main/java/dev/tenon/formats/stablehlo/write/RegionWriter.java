package dev.tenon.formats.stablehlo.write;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.table.AnnotatedMethod;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.stablehlo.mlir.Attribute;
import dev.tenon.formats.stablehlo.mlir.Attribute.Dense;
import dev.tenon.formats.stablehlo.mlir.MlirOp;
import dev.tenon.formats.stablehlo.mlir.MlirRegion;
import dev.tenon.formats.stablehlo.mlir.MlirType.Shaped;
import dev.tenon.formats.stablehlo.mlir.MlirValue;
import java.lang.invoke.MethodHandles;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Writes a block of StableHLO's own ops as a region of MLIR. */
final class RegionWriter {
  private static final Map<Class<?>, AnnotatedMethod<Exports>> TABLE =
      AnnotatedMethod.bySubject(
          AnnotatedMethod.scan(MethodHandles.lookup(), Exports.class, OpExports.class));

  private final @Nullable RegionWriter outer;
  private final Map<Object, MlirValue> values = new HashMap<>();
  private final List<MlirOp> ops = new ArrayList<>();
  private Location location = Location.unknown();

  RegionWriter() {
    this(null);
  }

  private RegionWriter(@Nullable RegionWriter outer) {
    this.outer = outer;
  }

  MlirRegion write(Block block, String terminator) {
    List<MlirValue> parameters = define(block.parameters());
    for (Operation operation : block.operations()) {
      location = operation.location();
      try {
        write(operation);
      } catch (Refusal refusal) {
        throw refusal.at(location);
      }
    }
    add(
        terminator,
        block.results().stream().map(this::valueOf).toList(),
        List.of(),
        Map.of(),
        List.of());
    return new MlirRegion(parameters, ops);
  }

  private void write(Operation operation) {
    MlirOpBuilder spelled = new MlirOpBuilder(operation.op(), this);
    AnnotatedMethod<Exports> row = TABLE.get(operation.op().getClass());
    if (row != null) row.call(operation.op(), spelled);
    List<MlirValue> operands = spelled.operands.get();
    List<MlirRegion> regions =
        operation.regions().stream()
            .map(each -> new RegionWriter(this).write(each, "stablehlo.return"))
            .toList();
    add(
        "stablehlo." + spelled.name,
        operands,
        define(operation.results()),
        spelled.attributes,
        regions);
  }

  private List<MlirValue> define(List<Value> originals) {
    List<MlirValue> defined =
        originals.stream().map(each -> new MlirValue(Shaped.of(each.type()))).toList();
    for (int i = 0; i < defined.size(); i++) values.put(originals.get(i), defined.get(i));
    return defined;
  }

  /**
   * XLA wants the scalars of a reducer inside it. Larger constants are written once, at the top.
   */
  MlirValue valueOf(Value value) {
    Object key = value.isConstant() ? value.tensor() : value;
    MlirValue known = values.get(key);
    if (known != null) return known;
    if (!value.isConstant() || (outer != null && value.shape().count() > 1))
      return requireNonNull(outer).valueOf(value);
    MlirValue constant =
        emit("constant", List.of(), value.type(), Map.of("value", Dense.of(value.tensor())));
    values.put(key, constant);
    return constant;
  }

  /** Adds an op that stands for none of the IR. */
  MlirValue emit(
      String name, List<MlirValue> operands, TensorType type, Map<String, Attribute> attributes) {
    MlirValue result = new MlirValue(Shaped.of(type));
    add("stablehlo." + name, operands, List.of(result), attributes, List.of());
    return result;
  }

  private void add(
      String name,
      List<MlirValue> operands,
      List<MlirValue> results,
      Map<String, Attribute> attributes,
      List<MlirRegion> regions) {
    Location where = location;
    ops.add(new MlirOp(name, operands, results, attributes, regions, () -> where));
  }
}
