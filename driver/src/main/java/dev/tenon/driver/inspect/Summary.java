package dev.tenon.driver.inspect;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Diagnostic;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.model.ModelSource;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.tflite.read.LiteReader;
import dev.tenon.formats.tflite.schema.Archive;
import dev.tenon.formats.tflite.schema.Buffers;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Entry;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import dev.tenon.formats.tflite.write.KernelHistory;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * What a model holds. A .tflite's operators are described as stored, so that those which Tenon
 * cannot read are shown too. No weights are read.
 *
 * @param operators how often each occurs
 * @param parameters how many weights there are of each element type
 * @param problem why the model could not be read, so that it has no costs
 */
public record Summary(
    String format,
    List<EntryPoint> signatures,
    Map<String, Integer> operators,
    Map<DType, Long> parameters,
    long constantBytes,
    @Nullable Container container,
    @Nullable String problem) {

  /** The problems of a sound file that Tenon cannot read, at least not without further settings. */
  private static final Set<Code> UNREADABLE =
      Set.of(Code.UNSUPPORTED_OP, Code.UNKNOWN_NAME, Code.BAD_INPUT, Code.PYTHON_FUNCTION);

  public record EntryPoint(
      String name, List<Port> inputs, List<Port> outputs, @Nullable Cost cost) {}

  public record Port(String name, TensorType type) {}

  /**
   * What only a .tflite has.
   *
   * @param leastRuntime the oldest LiteRT that has all the operators
   * @param forcedBy an operator, with its version, that is no older than that
   * @param metadata the size of each entry
   */
  public record Container(
      Map<String, Set<Integer>> versions,
      String leastRuntime,
      String forcedBy,
      Map<String, Long> metadata,
      List<String> files) {}

  public static Summary of(ModelSource model) {
    ModelFile file = model.file();
    ReadOptions options = model.options();
    if (file.isLite()) return ofLite(file, options);
    String format = file.format().id();
    Optional<Map<String, Integer>> stored = file.storedOperators();
    if (stored.isEmpty()) return of(format, file.read(options));
    try {
      Summary read = of(format, read(file, options));
      return new Summary(
          format, read.signatures, stored.get(), read.parameters, read.constantBytes, null, null);
    } catch (Refusal refusal) {
      // A model with no entry point, or with ops that Tenon cannot run, still shows its operators.
      Diagnostic first = refusal.diagnostics().getFirst();
      boolean whole = options.signatures().isEmpty() && !options.changesInterface();
      if (!whole || !UNREADABLE.contains(first.code())) throw refusal.about(file.path());
      return new Summary(format, List.of(), stored.get(), Map.of(), 0, null, first.message());
    }
  }

  /**
   * A problem may end up in a report that is passed around, so it must not name the file's path.
   */
  private static Program read(ModelFile file, ReadOptions options) {
    return options.inChosenLayout(stored -> file.format().read(file.path(), stored));
  }

  private static Summary of(String format, Program program) {
    Map<String, Integer> operators = new TreeMap<>();
    Set<Tensor> constants = new HashSet<>();
    program.globals().forEach(global -> constants.add(global.initial()));
    for (Block body : program.bodies()) {
      body.walk(operation -> operators.merge(operation.op().mnemonic(), 1, Integer::sum));
      body.useCounts().keySet().stream()
          .filter(Value::isConstant)
          .forEach(value -> constants.add(value.tensor()));
    }
    return new Summary(
        format, entries(program), operators, parameters(constants), bytes(constants), null, null);
  }

  private static List<EntryPoint> entries(Program program) {
    return program.signatures().stream()
        .map(
            each ->
                new EntryPoint(
                    each.name(),
                    ports(each.inputs(), each.body().parameterTypes()),
                    ports(each.outputs(), each.body().resultTypes()),
                    Cost.of(each.body())))
        .toList();
  }

  private static Summary ofLite(ModelFile file, ReadOptions options) {
    LiteModel model = file.lite();
    Map<String, Integer> operators = new TreeMap<>();
    Set<Tensor> constants = Collections.newSetFromMap(new IdentityHashMap<>());
    for (Subgraph graph : model.subgraphs()) {
      graph.operators().forEach(operator -> operators.merge(operator.name(), 1, Integer::sum));
      graph.tensors().stream().map(Slot::data).filter(Objects::nonNull).forEach(constants::add);
    }
    List<EntryPoint> entries;
    String problem = null;
    try {
      entries = entries(read(file, options));
    } catch (Refusal refusal) {

      if (options.changesInterface()
          || refusal.diagnostics().getFirst().code() != Code.UNSUPPORTED_OP)
        throw refusal.about(file.path());
      entries = stored(model, options);
      problem = refusal.diagnostics().getFirst().message();
    }
    return new Summary(
        file.format().id(),
        entries,
        operators,
        parameters(constants),
        bytes(constants),
        container(model),
        problem);
  }

  private static List<EntryPoint> stored(LiteModel model, ReadOptions options) {
    List<Entry> all = LiteReader.entries(model);
    List<String> chosen = options.choose(all.stream().map(Entry::name).toList());
    List<EntryPoint> entries = new ArrayList<>();
    for (Entry entry : all) {
      Subgraph graph = model.subgraphs().get(entry.subgraph());
      if (chosen.contains(entry.name()))
        entries.add(
            new EntryPoint(
                entry.name(), ports(entry.inputs(), graph), ports(entry.outputs(), graph), null));
    }
    return entries;
  }

  private static Container container(LiteModel model) {
    KernelHistory.Need need = KernelHistory.newest(model.subgraphs());
    Map<String, Set<Integer>> versions = new TreeMap<>();
    for (Operator operator :
        model.subgraphs().stream().flatMap(graph -> graph.operators().stream()).toList()) {
      versions.computeIfAbsent(operator.name(), _ -> new TreeSet<>()).add(operator.version());
    }
    Map<String, Long> metadata = new LinkedHashMap<>();
    model.metadata().forEach((name, bytes) -> metadata.put(name, bytes.count()));
    return new Container(
        versions, need.since().toString(), need.what(), metadata, Archive.names(model.archive()));
  }

  private static List<Port> ports(List<String> names, List<TensorType> types) {
    return IntStream.range(0, names.size())
        .mapToObj(i -> new Port(names.get(i), types.get(i)))
        .toList();
  }

  private static List<Port> ports(Map<String, Integer> tensors, Subgraph graph) {
    return tensors.entrySet().stream()
        .map(each -> new Port(each.getKey(), graph.tensors().get(each.getValue()).type()))
        .toList();
  }

  /** Plain integers are shapes and indices, not weights. */
  private static Map<DType, Long> parameters(Set<Tensor> constants) {
    Map<DType, Long> counts = new TreeMap<>();
    constants.stream()
        .filter(each -> each.type().expressed().isFloat() && !each.isSplat())
        .forEach(each -> counts.merge(each.dtype(), each.count(), Long::sum));
    return counts;
  }

  private static long bytes(Set<Tensor> constants) {
    return constants.stream().mapToLong(Buffers::byteSize).sum();
  }
}
