package dev.tenon.formats.stablehlo.read;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.table.AnnotatedMethod;
import dev.tenon.core.tensor.Axes;
import dev.tenon.formats.io.InlinedSize;
import dev.tenon.formats.stablehlo.mlir.Attribute;
import dev.tenon.formats.stablehlo.mlir.Attribute.TypeOf;
import dev.tenon.formats.stablehlo.mlir.MlirOp;
import dev.tenon.formats.stablehlo.mlir.MlirRegion;
import dev.tenon.formats.stablehlo.mlir.MlirType;
import dev.tenon.formats.stablehlo.mlir.MlirType.Arrow;
import dev.tenon.formats.stablehlo.mlir.MlirType.Shaped;
import dev.tenon.formats.stablehlo.mlir.MlirValue;
import java.lang.invoke.MethodHandles;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.IntStream;

/** Turns one call of a function into IR. The functions that it calls are inlined. */
final class HloImporter {
  private static final Map<String, AnnotatedMethod<Imports>> TABLE = new HashMap<>();

  static {
    for (AnnotatedMethod<Imports> row :
        AnnotatedMethod.scan(
            MethodHandles.lookup(),
            Imports.class,
            ElementwiseImports.class,
            LayoutImports.class,
            LinearImports.class,
            RegionImports.class,
            StructureImports.class,
            ChloImports.class,
            CustomCallImports.class,
            OpenWindowImports.class,
            LapackImports.class)) {
      for (String name : row.annotation().value()) TABLE.put(name, row);
    }
  }

  /** Ops that only say where or when to compute. Their types may be of other dialects. */
  private static final Set<String> TRANSPARENT =
      Set.of("builtin.unrealized_conversion_cast", "sdy.sharding_constraint", "sdy.reshard");

  private static final String SHAPE_OPERANDS = "indices_of_shape_operands";

  private final Map<String, MlirOp> functions;
  private final Set<String> callers;
  private final Map<MlirValue, List<Value>> values = new HashMap<>();

  private HloImporter(Map<String, MlirOp> functions, Set<String> callers) {
    this.functions = functions;
    this.callers = callers;
  }

  /** An importer that can call the functions, which are given by name. */
  HloImporter(Map<String, MlirOp> functions) {
    this(functions, Set.of());
  }

  /** Appends the function's ops, and gives its results. */
  List<Value> call(String name, Builder b, List<Value> arguments) {
    if (callers.contains(name)) throw Code.UNSUPPORTED_OP.refuse("@%s calls itself", name);
    if (callers.isEmpty()) new InlinedSize(this::calls).check(name);
    Set<String> longer = new HashSet<>(callers);
    longer.add(name);
    List<Value> results = new HloImporter(functions, longer).region(body(name), b, arguments);
    if (requireNonNull(functions.get(name)).attributes().get("function_type")
        instanceof TypeOf(Arrow type)) {
      try {
        check(results, type.results());
      } catch (Refusal refusal) {
        throw body(name).ops().getLast().origin().blame(refusal.about("@" + name));
      }
    }
    return results;
  }

  private InlinedSize.Body calls(String function) {
    List<MlirOp> ops = new ArrayList<>();
    MlirOp found = functions.get(function);
    if (found != null) found.walk(ops::add);
    List<String> callees = new ArrayList<>();
    for (MlirOp op : ops) {
      for (String key : List.of("callee", "decomposition")) {
        if (op.attributes().get(key) instanceof Attribute.Text(var callee)) callees.add(callee);
      }
    }
    return new InlinedSize.Body(ops.size(), callees);
  }

  MlirRegion body(String function) {
    MlirOp found = functions.get(function);
    if (found == null || found.regions().isEmpty())
      throw Code.UNKNOWN_NAME.refuse("the module does not define @%s", function);
    return found.regions().getFirst();
  }

  /** Appends a region's ops, and gives what it returns. */
  List<Value> region(MlirRegion region, Builder b, List<Value> arguments) {
    Check.that(
        !region.ops().isEmpty() && region.ops().getLast().name().endsWith(".return"),
        "a region does not end with a return");
    Location outside = b.location();
    bind(region.parameters(), arguments);
    for (MlirOp op : region.ops().subList(0, region.ops().size() - 1)) {
      b.at(Location.unknown().equals(op.origin().location()) ? outside : op.origin().location());
      try {
        op(op, b);
      } catch (Refusal refusal) {
        throw op.origin().blame(refusal);
      }
    }
    b.at(outside);
    return flattened(region.ops().getLast().operands());
  }

  private void op(MlirOp op, Builder b) {
    // A custom call with results of open size is also given their shapes, which Tenon infers.
    List<MlirValue> given =
        op.has(SHAPE_OPERANDS)
            ? Axes.others(op.integers(SHAPE_OPERANDS), op.operands().size()).stream()
                .map(op.operands()::get)
                .toList()
            : op.operands();
    List<Value> operands = flattened(given);
    if (TRANSPARENT.contains(op.name()) && op.results().size() == 1) {
      values.put(op.results().getFirst(), operands);
      return;
    }
    String name = nameOf(op);
    AnnotatedMethod<Imports> row = TABLE.get(name);
    if (row == null) throw unknown(name);
    boolean stored = row.annotation().stored();
    List<Value> results =
        row.callForAll(
            new HloNode(name, op, stored ? operands : HloTypes.load(b, operands, given), this),
            b,
            Value.class);
    List<Shaped> declared = HloTypes.tensors(MlirValue.types(op.results()));
    bind(
        op.results(),
        stored || results.size() != declared.size()
            ? results
            : IntStream.range(0, results.size())
                .mapToObj(i -> HloTypes.store(b, results.get(i), declared.get(i)))
                .toList());
  }

  /**
   * JAX wraps the ops of CHLO in custom calls or composites, since an artifact cannot hold them.
   */
  private static String nameOf(MlirOp op) {
    if (op.name().equals("stablehlo.custom_call")) {
      String target = op.text("call_target_name");
      String wrapped = target.replaceFirst("^mhlo\\.", "chlo.");
      return wrapped.startsWith("chlo.") && TABLE.containsKey(wrapped) ? wrapped : "@" + target;
    }
    if (op.name().equals("stablehlo.composite")
        && op.text("name").startsWith("chlo.")
        && TABLE.containsKey(op.text("name"))) return op.text("name");
    return op.name().startsWith("stablehlo.")
        ? op.name().substring("stablehlo.".length())
        : op.name();
  }

  private List<Value> flattened(List<MlirValue> operands) {
    List<Value> flat = new ArrayList<>(operands.size());
    for (MlirValue operand : operands) {
      List<Value> parts = values.get(operand);
      if (parts == null) throw Code.INVALID_OP.refuse("an operand is defined outside the function");
      flat.addAll(parts);
    }
    return flat;
  }

  private void bind(List<MlirValue> names, List<Value> tensors) {
    check(tensors, MlirValue.types(names));
    int next = 0;
    for (MlirValue name : names) {
      int count = name.type() instanceof Shaped ? 1 : HloTypes.tensors(List.of(name.type())).size();
      values.put(name, List.copyOf(tensors.subList(next, next + count)));
      next += count;
    }
  }

  private static void check(List<Value> tensors, List<MlirType> types) {
    List<Shaped> declared = HloTypes.tensors(types);
    Check.that(
        declared.size() == tensors.size(), "the values %s are declared as %s", tensors, types);
    for (int i = 0; i < tensors.size(); i++) HloTypes.check(tensors.get(i), declared.get(i));
  }

  /** Also names the module's other unknown ops, so that one run shows them all. */
  private Refusal unknown(String name) {
    Set<String> others = new TreeSet<>();
    functions
        .values()
        .forEach(
            function ->
                function.walk(
                    op -> {
                      if (!op.name().equals(function.name())
                          && !op.name().endsWith(".return")
                          && !TRANSPARENT.contains(op.name())) others.add(nameOf(op));
                    }));
    others.removeIf(other -> other.equals(name) || TABLE.containsKey(other));
    String rest = others.isEmpty() ? "" : ", nor " + String.join(", ", others);
    return name.startsWith("@")
        ? Code.UNSUPPORTED_OP
            .refuse("the custom call %s is not known%s", name, rest)
            .hint(
                "it runs code outside the model; compute that part before or after the exported function")
        : Code.UNSUPPORTED_OP.refuse("the op %s is not supported%s", name, rest);
  }
}
