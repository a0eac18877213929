package dev.tenon.formats.stablehlo.read;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.stablehlo.bytecode.BytecodeReader;
import dev.tenon.formats.stablehlo.mlir.Attribute;
import dev.tenon.formats.stablehlo.mlir.Attribute.Fields;
import dev.tenon.formats.stablehlo.mlir.Attribute.Items;
import dev.tenon.formats.stablehlo.mlir.Attribute.Text;
import dev.tenon.formats.stablehlo.mlir.MlirOp;
import dev.tenon.formats.stablehlo.mlir.MlirRegion;
import dev.tenon.formats.stablehlo.mlir.MlirType.Shaped;
import dev.tenon.formats.stablehlo.mlir.MlirValue;
import dev.tenon.formats.stablehlo.text.MlirParser;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.IntStream;

/** A StableHLO module as it is stored, with ops and types that Tenon may not know. */
public record HloModule(MlirOp op, SequencedMap<String, MlirOp> functions) {
  public static final String MAIN = "main";

  /** Reads text or a portable artifact. The file's name is for messages. */
  public static HloModule parse(MemorySegment bytes, String file) {
    boolean binary = BytecodeReader.isBytecode(bytes);

    MlirOp module = binary ? BytecodeReader.read(bytes) : MlirParser.parse(Disk.utf8(bytes), file);
    SequencedMap<String, MlirOp> functions = new LinkedHashMap<>();
    for (MlirRegion region : module.regions()) {
      for (MlirOp op : region.ops()) {
        if (op.name().equals(MlirOp.FUNCTION) && functions.put(op.text("sym_name"), op) != null) {
          throw op.origin()
              .blame(Code.DAMAGED_FILE.refuse("@%s is defined twice", op.text("sym_name")));
        }
      }
    }
    return new HloModule(module, functions);
  }

  /**
   * {@code @main} is the default signature. Any other function is one if it is asked for by name.
   */
  public Program read(ReadOptions options) {
    options.refuseEnds();
    List<String> available =
        functions.keySet().stream()
            .map(name -> name.equals(MAIN) ? Signature.DEFAULT : name)
            .toList();
    if (available.isEmpty()) throw Code.DAMAGED_FILE.refuse("the module has no function");
    if (options.signatures().isEmpty() && available.size() > 1 && !functions.containsKey(MAIN)) {
      throw Code.UNKNOWN_NAME
          .refuse("the module has no function @main")
          .hint("choose one, such as " + available.getFirst() + ", with " + Setting.SIGNATURE);
    }
    List<String> chosen =
        options.signatures().isEmpty() && functions.containsKey(MAIN)
            ? List.of(Signature.DEFAULT)
            : options.choose(available);
    List<Signature> signatures = new ArrayList<>();
    for (String name : chosen) {
      MlirOp function = List.copyOf(functions.values()).get(available.indexOf(name));
      try {
        signatures.add(
            signature(
                options.signatures().isEmpty() ? Signature.DEFAULT : name, function, options));
      } catch (Refusal refusal) {
        throw function.origin().blame(refusal);
      }
    }
    options.checkShapeNames(signatures.stream().flatMap(each -> each.inputs().stream()).toList());
    return new Program(signatures, List.of());
  }

  private Signature signature(String name, MlirOp function, ReadOptions options) {
    HloImporter importer = new HloImporter(functions);
    String symbol = function.text("sym_name");
    MlirRegion body = importer.body(symbol);
    List<Shaped> declared = HloTypes.tensors(MlirValue.types(body.parameters()));
    List<String> inputs = names(function, "arg_attrs", "arg", declared.size());
    Builder b = new Builder();
    List<Value> arguments = new ArrayList<>();
    List<Shape> shapes =
        EqualSizes.apply(
            body,
            IntStream.range(0, declared.size())
                .mapToObj(i -> options.inputShape(i, inputs.get(i), declared.get(i).shape()))
                .toList());
    for (Shaped type : declared) {
      Value parameter =
          b.parameter(new Shaped(shapes.get(arguments.size()), type.element()).tensorType());
      arguments.add(
          parameter.type().isQuantized() ? parameter : HloTypes.store(b, parameter, type));
    }
    List<Value> results = importer.call(symbol, b, arguments);
    return new Signature(
        name, inputs, names(function, "res_attrs", "result", results.size()), b.finish(results));
  }

  private static List<String> names(MlirOp function, String key, String prefix, int count) {
    List<Attribute> given =
        function.attributes().get(key) instanceof Items(var items) && items.size() == count
            ? items
            : List.of();
    List<String> names =
        IntStream.range(0, count)
            .mapToObj(
                i ->
                    !given.isEmpty()
                            && given.get(i) instanceof Fields(var fields)
                            && fields.get(MlirOp.NAME) instanceof Text(var name)
                        ? name
                        : prefix + i)
            .toList();
    Check.that(Set.copyOf(names).size() == count, "the names %s are not distinct", names);
    return names;
  }

  /** How often each op occurs, apart from those that only give the module its structure. */
  public Map<String, Integer> operators() {
    Map<String, Integer> counts = new TreeMap<>();
    op.walk(each -> counts.merge(each.name(), 1, Integer::sum));
    counts
        .keySet()
        .removeAll(
            List.of(
                MlirOp.MODULE,
                MlirOp.FUNCTION,
                "func.return",
                "stablehlo.return",
                "stablehlo.constant"));
    return counts;
  }

  /** Appends {@code @main} to a program that is being built. */
  public List<Value> inline(Builder b, List<Value> arguments) {
    return new HloImporter(functions).call(MAIN, b, arguments);
  }

  /** The types of the tensors that a function takes. */
  public List<Shaped> parameters(String function) {
    return HloTypes.tensors(
        MlirValue.types(new HloImporter(functions).body(function).parameters()));
  }
}
