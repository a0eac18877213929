package dev.tenon.formats.stablehlo.write;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Global;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Variables.ReadVariable;
import dev.tenon.core.nn.Variables.WriteVariable;
import dev.tenon.core.state.StateLifting;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.stablehlo.mlir.Attribute;
import dev.tenon.formats.stablehlo.mlir.Attribute.Fields;
import dev.tenon.formats.stablehlo.mlir.Attribute.Items;
import dev.tenon.formats.stablehlo.mlir.Attribute.Text;
import dev.tenon.formats.stablehlo.mlir.Attribute.TypeOf;
import dev.tenon.formats.stablehlo.mlir.MlirOp;
import dev.tenon.formats.stablehlo.mlir.MlirRegion;
import dev.tenon.formats.stablehlo.mlir.MlirType.Arrow;
import dev.tenon.formats.stablehlo.mlir.MlirValue;
import dev.tenon.formats.stablehlo.mlir.Origin;
import dev.tenon.formats.stablehlo.read.HloModule;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Turns one signature of a program into a StableHLO module, or lists all that prevents it. */
public final class HloWriter {
  private HloWriter() {}

  /** The signature that becomes {@code @main}, alone and with no state. */
  public static Program entryPoint(Program program) {
    return new Program(List.of(stateless(main(program), program.globals())), List.of());
  }

  public static MlirOp write(Program program, WriteOptions.Quantized form) {
    Signature main = entryPoint(program).signatures().getFirst();
    boolean typed =
        form == WriteOptions.Quantized.UNIFORM_TYPES
            || (form == WriteOptions.Quantized.AS_FOUND && computesQuantized(main.body()));
    Block body =
        Primitives.apply(
            typed
                ? UniformTypes.apply(main.body())
                : PlainIntegers.apply(main.body(), form == WriteOptions.Quantized.INTEGER_MATH));
    List<Refusal> problems = new ArrayList<>();
    boolean fixed = body.parameters().stream().allMatch(input -> input.shape().isStatic());
    body.walk(
        operation -> {
          if (!Primitives.has(operation.op())) {
            problems.add(
                Code.NOT_CONVERTIBLE
                    .refuse("%s cannot be written as StableHLO", operation.op().mnemonic())
                    .at(operation.location()));
          }
        });
    Refusal.throwIfAny(problems);
    if (fixed) body.walk(HloWriter::checkSizes);
    MlirRegion region = ConvertFusion.apply(new RegionWriter().write(body, "func.return"));
    Map<String, Attribute> attributes =
        Map.of(
            "sym_name", new Text(HloModule.MAIN),
            "sym_visibility", new Text("public"),
            "function_type",
                new TypeOf(
                    new Arrow(
                        MlirValue.types(region.parameters()),
                        MlirValue.types(region.ops().getLast().operands()))),
            "arg_attrs", names(main.inputs()),
            "res_attrs", names(main.outputs()));
    Origin nowhere = () -> Location.unknown();
    MlirOp function =
        new MlirOp(MlirOp.FUNCTION, List.of(), List.of(), attributes, List.of(region), nowhere);
    return new MlirOp(
        MlirOp.MODULE,
        List.of(),
        List.of(),
        Map.of(),
        List.of(new MlirRegion(List.of(), List.of(function))),
        nowhere);
  }

  private static boolean computesQuantized(Block body) {
    List<Op> ops = new ArrayList<>();
    body.walk(operation -> ops.add(operation.op()));
    return ops.stream().anyMatch(op -> op instanceof Quantized);
  }

  private static Signature main(Program program) {
    List<Signature> all = program.signatures();
    return all.stream()
        .filter(each -> all.size() == 1 || each.name().equals(Signature.DEFAULT))
        .findFirst()
        .orElseThrow(
            () ->
                Code.UNKNOWN_NAME
                    .refuse(
                        "a StableHLO module has one entry point, and there is no '%s'",
                        Signature.DEFAULT)
                    .hint(
                        "choose one of "
                            + all.stream().map(Signature::name).toList()
                            + " with "
                            + Setting.SIGNATURE));
  }

  /** The variables that the signature writes become inputs and outputs, and the rest constants. */
  private static Signature stateless(Signature signature, List<Global> globals) {
    if (globals.isEmpty()) return signature;
    Map<String, Tensor> unwritten = new HashMap<>();
    globals.forEach(global -> unwritten.put(global.name(), global.initial()));
    signature
        .body()
        .walk(
            operation -> {
              if (operation.op() instanceof WriteVariable write) unwritten.remove(write.name());
            });
    Copier freezer =
        new Copier() {
          @Override
          protected List<Value> emit(Op op, Builder b) {
            Tensor frozen = op instanceof ReadVariable read ? unwritten.get(read.name()) : null;
            return frozen == null ? b.emitAll(op) : List.of(Value.of(frozen));
          }
        };
    Signature frozen =
        signature.with(freezer.copy(signature.body(), signature.body().parameterTypes()));
    return StateLifting.explicit(new Program(List.of(frozen), globals)).signatures().getFirst();
  }

  /** XLA compiles for fixed sizes, so each must follow from those of the inputs. */
  private static void checkSizes(Operation operation) {
    if (operation.results().stream().allMatch(result -> result.shape().isStatic())) return;
    throw Code.NOT_CONVERTIBLE
        .refuse("a size depends on the data, which XLA cannot compile")
        .at(operation.location());
  }

  private static Attribute names(List<String> names) {
    return new Items(
        names.stream()
            .<Attribute>map(name -> new Fields(Map.of(MlirOp.NAME, new Text(name))))
            .toList());
  }
}
