package dev.tenon.driver.run;

import dev.tenon.core.build.Copier;
import dev.tenon.core.ir.Global;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.Snapshot;
import dev.tenon.formats.tflite.read.LiteReader;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Entry;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import dev.tenon.formats.tflite.schema.LiteParser;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * A .tflite as LiteRT presents it: subgraphs whose tensors have positions, and a current shape that
 * the caller may change. Each subgraph that can be called becomes one signature of a program. The
 * interpreters of Java and of Python both stand on this.
 */
public final class LiteGraphs implements AutoCloseable {
  /** A tensor of the file. */
  public record Port(int subgraph, int tensor) {
    private String key() {
      return subgraph + ":" + tensor;
    }
  }

  /** A signature of the file. */
  public record Call(
      String name, int subgraph, Map<String, Port> inputs, Map<String, Port> outputs) {}

  private final LiteModel file;
  private final int threads;
  private final Map<Integer, Entry> entries = new TreeMap<>();
  private final Map<Port, Shape> shapes = new HashMap<>();

  /** The input shapes that the file does not allow for, which it was therefore read again with. */
  private Map<String, Shape> forced = Map.of();

  private Executable model;
  private Execution session;

  /** Loads a private copy of a file. */
  public static LiteGraphs of(Path file, int threads) {
    return new LiteGraphs(Snapshot.during(() -> ModelFile.find(file).lite()), threads);
  }

  /** Loads a private copy of a file's bytes. */
  public static LiteGraphs of(MemorySegment bytes, int threads) {
    return new LiteGraphs(LiteParser.parse(Snapshot.of(bytes)), threads);
  }

  private LiteGraphs(LiteModel file, int threads) {
    this.file = file;
    this.threads = threads;
    entry(0);
    for (Entry signature : file.signatures()) {
      Entry entry = entry(signature.subgraph());
      signature
          .outputs()
          .values()
          .forEach(at -> entry.outputs().put(new Port(signature.subgraph(), at).key(), at));
    }
    model = load(forced, Map.of());
    session = model.open(threads);
  }

  private Entry entry(int subgraph) {
    return entries.computeIfAbsent(
        subgraph,
        _ -> {
          Subgraph graph = file.subgraphs().get(subgraph);
          Entry entry =
              new Entry(
                  "subgraph " + subgraph, subgraph, new LinkedHashMap<>(), new LinkedHashMap<>());
          graph.inputs().forEach(at -> entry.inputs().put(new Port(subgraph, at).key(), at));
          graph.outputs().forEach(at -> entry.outputs().put(new Port(subgraph, at).key(), at));
          return entry;
        });
  }

  private Executable load(Map<String, Shape> inputShapes, Map<String, TensorType> variables) {
    LiteModel renamed =
        new LiteModel(file.subgraphs(), List.copyOf(entries.values()), file.metadata());
    Map<String, Shape> samples = new HashMap<>();
    for (Entry entry : entries.values())
      entry
          .inputs()
          .forEach((key, at) -> samples.put(key, inputShape(new Port(entry.subgraph(), at))));
    ReadOptions options =
        new ReadOptions(List.of(), false, List.of(), List.of(), inputShapes, samples);
    return new Executable(LiteReader.read(renamed, options, variables), Kernels.AUTO, Map.of());
  }

  /** The inputs of the first subgraph. */
  public List<Port> inputs() {
    return file.subgraphs().getFirst().inputs().stream().map(at -> new Port(0, at)).toList();
  }

  /** The outputs of the first subgraph. */
  public List<Port> outputs() {
    return file.subgraphs().getFirst().outputs().stream().map(at -> new Port(0, at)).toList();
  }

  public List<Call> signatures() {
    return file.signatures().stream()
        .map(
            each ->
                new Call(
                    each.name(),
                    each.subgraph(),
                    ports(each, each.inputs()),
                    ports(each, each.outputs())))
        .toList();
  }

  private static Map<String, Port> ports(Entry signature, Map<String, Integer> tensors) {
    Map<String, Port> ports = new LinkedHashMap<>();
    tensors.forEach((name, at) -> ports.put(name, new Port(signature.subgraph(), at)));
    return ports;
  }

  /** Whether a call can change the result of a later one. */
  public boolean hasState() {
    return !model.program().globals().isEmpty();
  }

  public String name(Port port) {
    return slot(port).name();
  }

  /** The type in the file, whose sizes may be open. */
  public TensorType type(Port port) {
    return slot(port).type();
  }

  /** The shape in the file, before anything is resized. */
  public Shape initialShape(Port port) {
    return Objects.requireNonNullElse(slot(port).initial(), Shape.SCALAR);
  }

  private Signature signature(Entry entry) {
    return model.program().signatures().stream()
        .filter(each -> each.name().equals(entry.name()))
        .findFirst()
        .orElseThrow();
  }

  private Slot slot(Port port) {
    return file.subgraphs().get(port.subgraph()).tensors().get(port.tensor());
  }

  private Shape inputShape(Port input) {
    return shapes.getOrDefault(input, initialShape(input));
  }

  /** An output has the shape of the last call, or else what follows from those of the inputs. */
  public Shape shape(Port port) {
    Entry entry = entry(port.subgraph());
    if (shapes.containsKey(port) || entry.inputs().containsKey(port.key())) return inputShape(port);
    prepare(port.subgraph());
    Signature signature = signature(entry);
    List<TensorType> types =
        entry.inputs().values().stream()
            .map(at -> new Port(port.subgraph(), at))
            .map(input -> slot(input).type().with(inputShape(input)))
            .toList();
    Shape inferred =
        new Copier()
            .copy(signature.body(), types)
            .results()
            .get(signature.outputs().indexOf(port.key()))
            .shape();
    shapes.put(port, inferred.isStatic() ? inferred : inputShape(port));
    return inputShape(port);
  }

  public void resize(Port input, Shape shape) {
    if (shape.equals(inputShape(input))) return;
    Entry entry = entry(input.subgraph());
    shapes
        .keySet()
        .removeIf(
            port -> port.subgraph() == input.subgraph() && !entry.inputs().containsKey(port.key()));
    shapes.put(input, shape);
  }

  /** Reads the file again if an input no longer fits it. The variables keep their values. */
  public void prepare(int subgraph) {
    Entry entry = entry(subgraph);
    Map<String, Shape> wanted = new HashMap<>(forced);
    entry
        .inputs()
        .forEach(
            (key, at) -> {
              Port input = new Port(subgraph, at);
              if (slot(input).type().shape().mayEqual(inputShape(input))) wanted.remove(key);
              else wanted.put(key, inputShape(input));
            });
    if (wanted.equals(forced)) return;
    Executable resized =
        load(
            wanted,
            model.program().globals().stream()
                .collect(Collectors.toMap(Global::name, Global::type)));
    Execution continued = resized.open(threads);
    continued.continueFrom(session);
    close();
    forced = wanted;
    model = resized;
    session = continued;
  }

  /**
   * The inputs must have the current shapes. A variable may keep an input, and an output may be
   * one.
   */
  public Map<Port, Tensor> run(int subgraph, Map<Port, Tensor> inputs) {
    prepare(subgraph);
    Map<String, Tensor> named = new HashMap<>();
    inputs.forEach((port, tensor) -> named.put(port.key(), tensor));
    Map<Port, Tensor> outputs = new HashMap<>();
    Entry entry = entry(subgraph);
    session
        .call(signature(entry), named)
        .forEach(
            (key, tensor) ->
                outputs.put(
                    new Port(subgraph, Objects.requireNonNull(entry.outputs().get(key))), tensor));
    outputs.forEach((port, tensor) -> shapes.put(port, tensor.shape()));
    return outputs;
  }

  public void reset() {
    session.reset();
  }

  @Override
  public void close() {
    session.close();
    model.close();
  }
}
