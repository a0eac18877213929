package dev.tenon.formats.stablehlo.write;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.stablehlo.mlir.Attribute.Dense;
import dev.tenon.formats.stablehlo.mlir.MlirOp;
import dev.tenon.formats.stablehlo.mlir.MlirRegion;
import dev.tenon.formats.stablehlo.mlir.MlirType.Shaped;
import dev.tenon.formats.stablehlo.mlir.MlirValue;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Joins conversions into the ops between them. The IR has an op compute in its operands' type, but
 * in StableHLO a product may take narrow integers, and many ops take quantized tensors.
 */
final class ConvertFusion {
  private static final String QUANTIZE = "uniform_quantize";
  private static final String DEQUANTIZE = "uniform_dequantize";
  private static final Set<String> PRODUCTS = Set.of("convolution", "dot_general");

  /** These take any scales, but one storage type. */
  private static final Set<String> ARITHMETIC =
      Set.of(
          "add",
          "subtract",
          "multiply",
          "maximum",
          "minimum",
          "abs",
          "exponential",
          "log",
          "logistic",
          "rsqrt",
          "tanh");

  /** These keep their operands' scales. */
  private static final Set<String> MOVES =
      Set.of(
          "reshape",
          "transpose",
          "slice",
          "concatenate",
          "reverse",
          "pad",
          "broadcast_in_dim",
          "dynamic_reshape",
          "dynamic_broadcast_in_dim");

  private final Map<MlirValue, MlirOp> producers = new HashMap<>();
  private final List<MlirOp> ops = new ArrayList<>();

  private ConvertFusion() {}

  static MlirRegion apply(MlirRegion region) {
    ConvertFusion pass = new ConvertFusion();
    region.ops().forEach(pass::add);
    Set<MlirValue> live = new HashSet<>();
    List<MlirOp> kept = new ArrayList<>();
    for (MlirOp op : pass.ops.reversed()) {
      if (!op.results().isEmpty()
          && !op.name().endsWith("custom_call")
          && op.results().stream().noneMatch(live::contains)) continue;
      kept.add(op);
      use(op, live);
    }
    return new MlirRegion(region.parameters(), kept.reversed());
  }

  private static void use(MlirOp op, Set<MlirValue> live) {
    live.addAll(op.operands());
    op.regions().forEach(region -> region.ops().forEach(inner -> use(inner, live)));
  }

  private void add(MlirOp original) {
    MlirOp op =
        new MlirOp(
            original.name(),
            original.operands(),
            original.results(),
            original.attributes(),
            original.regions().stream().map(ConvertFusion::apply).toList(),
            original.origin());
    if (name(op).equals(QUANTIZE)) op = joinQuantized(op);
    else if (PRODUCTS.contains(name(op))) op = narrowProduct(op);
    ops.add(op);
    for (MlirValue result : op.results()) producers.put(result, op);
  }

  private MlirOp joinQuantized(MlirOp quantize) {
    MlirOp inner = producers.get(quantize.operands().getFirst());
    if (inner == null) return quantize;
    if (name(inner).equals(DEQUANTIZE)) return with(quantize, inner.operands(), quantize.results());
    List<MlirValue> operands =
        inner.operands().stream()
            .map(operand -> Objects.requireNonNullElse(before(operand, DEQUANTIZE), operand))
            .toList();
    List<TensorType> types =
        operands.stream()
            .map(ConvertFusion::type)
            .filter(type -> type.expressed().isFloat())
            .toList();
    boolean joins =
        !types.isEmpty()
            && types.stream().allMatch(TensorType::isQuantized)
            && allows(name(inner), types, type(quantize.results().getFirst()));
    return joins ? with(inner, operands, quantize.results()) : quantize;
  }

  private static boolean allows(String op, List<TensorType> operands, TensorType result) {
    Quantization to = requireNonNull(result.quantization());
    List<Quantization> from =
        operands.stream().map(operand -> requireNonNull(operand.quantization())).toList();
    if (PRODUCTS.contains(op)) {
      return operands.get(0).dtype() == operands.get(1).dtype()
          && from.get(0).axis() < 0
          && (from.get(1).axis() < 0) == (to.axis() < 0)
          && from.get(1).zeroPoints().stream().allMatch(zero -> zero == 0);
    }
    if (operands.stream().anyMatch(operand -> operand.dtype() != result.dtype())) return false;
    if (ARITHMETIC.contains(op))
      return from.stream().allMatch(each -> each.axis() == to.axis())
          && (to.axis() < 0 || op.equals("add"));
    return MOVES.contains(op)
        && (to.axis() < 0 || op.endsWith("broadcast_in_dim"))
        && from.stream()
            .allMatch(
                each ->
                    each.scales().equals(to.scales()) && each.zeroPoints().equals(to.zeroPoints()));
  }

  /** An i32 product of two tensors that were i8. */
  private MlirOp narrowProduct(MlirOp product) {
    if (type(product.results().getFirst()).dtype() != DType.I32) return product;
    List<MlirValue> narrow =
        product.operands().stream().map(this::narrowed).filter(Objects::nonNull).toList();
    return narrow.size() == product.operands().size()
        ? with(product, narrow, product.results())
        : product;
  }

  private @Nullable MlirValue narrowed(MlirValue wide) {
    MlirValue source = before(wide, "convert");
    if (source != null) return type(source).dtype() == DType.I8 ? source : null;
    MlirOp moved = producers.get(wide);
    if (moved != null && name(moved).matches("transpose|.*reshape|.*broadcast_in_dim")) {
      List<MlirValue> operands = new ArrayList<>(moved.operands());
      MlirValue data = narrowed(operands.getFirst());
      if (data == null) return null;
      operands.set(0, data);
      MlirValue narrow = new MlirValue(Shaped.of(type(wide).with(DType.I8)));
      ops.add(with(moved, operands, List.of(narrow)));
      return narrow;
    }
    MlirOp constant = producers.get(wide);
    if (constant == null || !(constant.attributes().get("value") instanceof Dense dense))
      return null;
    Tensor values = dense.tensor().get().resolved();
    if (!values.allMatch(x -> x >= Byte.MIN_VALUE && x <= Byte.MAX_VALUE)) return null;
    Tensor bytes = Tensor.ofLongs(values.type().with(DType.I8), values::getLong);
    MlirValue narrow = new MlirValue(Shaped.of(bytes.type()));
    ops.add(
        new MlirOp(
            constant.name(),
            List.of(),
            List.of(narrow),
            Map.of("value", Dense.of(bytes)),
            List.of(),
            constant.origin()));
    return narrow;
  }

  /** The operand of the conversion that gave a value, if one of this name did. */
  private @Nullable MlirValue before(MlirValue value, String conversion) {
    MlirOp producer = producers.get(value);
    return producer != null && name(producer).equals(conversion)
        ? producer.operands().getFirst()
        : null;
  }

  private static MlirOp with(MlirOp op, List<MlirValue> operands, List<MlirValue> results) {
    return new MlirOp(op.name(), operands, results, op.attributes(), op.regions(), op.origin());
  }

  private static String name(MlirOp op) {
    return op.name().substring(op.name().indexOf('.') + 1);
  }

  private static TensorType type(MlirValue value) {
    return ((Shaped) value.type()).tensorType();
  }
}
