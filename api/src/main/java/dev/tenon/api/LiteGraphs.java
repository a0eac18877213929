package dev.tenon.api;

import dev.tenon.core.build.Copier;
import dev.tenon.core.ir.Global;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.tflite.read.LiteReader;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Entry;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * A .tflite as LiteRT presents it: subgraphs whose tensors have positions, and a current shape that
 * the caller may change. Each subgraph that can be called becomes one signature of a {@link Model}.
 */
final class LiteGraphs implements AutoCloseable {
  /** A tensor of the file. */
  record Port(int subgraph, int tensor) {
    private String key() {
      return subgraph + ":" + tensor;
    }
  }

  final LiteModel file;
  private final int threads;
  private final Map<Integer, Entry> entries = new TreeMap<>();
  private final Map<Port, Shape> shapes = new HashMap<>();

  /** The input shapes that the file does not allow for, which it was therefore read again with. */
  private Map<String, Shape> forced = Map.of();

  private Model model;
  private Session session;

  LiteGraphs(LiteModel file, int threads) {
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
    session = model.newSession(threads);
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

  private Model load(Map<String, Shape> inputShapes, Map<String, TensorType> variables) {
    LiteModel renamed =
        new LiteModel(file.subgraphs(), List.copyOf(entries.values()), file.metadata());
    Map<String, Shape> samples = new HashMap<>();
    for (Entry entry : entries.values())
      entry
          .inputs()
          .forEach((key, at) -> samples.put(key, inputShape(new Port(entry.subgraph(), at))));
    ReadOptions options =
        new ReadOptions(List.of(), false, List.of(), List.of(), inputShapes, samples);
    return TenonException.translating(
        () -> new Model(LiteReader.read(renamed, options, variables), List.of(), Map.of()));
  }

  Slot slot(Port port) {
    return file.subgraphs().get(port.subgraph()).tensors().get(port.tensor());
  }

  private Shape inputShape(Port input) {
    return shapes.getOrDefault(
        input, Objects.requireNonNullElse(slot(input).initial(), Shape.SCALAR));
  }

  /** An output has the shape of the last call, or else what follows from those of the inputs. */
  Shape shape(Port port) {
    Entry entry = entry(port.subgraph());
    if (shapes.containsKey(port) || entry.inputs().containsKey(port.key())) return inputShape(port);
    prepare(port.subgraph());
    var signature = model.executable.program().signatures().get(model.position(entry.name()));
    List<TensorType> types =
        entry.inputs().values().stream()
            .map(at -> new Port(port.subgraph(), at))
            .map(input -> slot(input).type().with(inputShape(input)))
            .toList();
    Shape inferred =
        TenonException.translating(() -> new Copier().copy(signature.body(), types))
            .results()
            .get(signature.outputs().indexOf(port.key()))
            .shape();
    shapes.put(port, inferred.isStatic() ? inferred : inputShape(port));
    return inputShape(port);
  }

  void resize(Port input, Shape shape) {
    if (shape.equals(inputShape(input))) return;
    Entry entry = entry(input.subgraph());
    shapes
        .keySet()
        .removeIf(
            port -> port.subgraph() == input.subgraph() && !entry.inputs().containsKey(port.key()));
    shapes.put(input, shape);
  }

  /** Reads the file again if an input no longer fits it. The variables keep their values. */
  void prepare(int subgraph) {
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
    Model resized =
        load(
            wanted,
            model.executable.program().globals().stream()
                .collect(Collectors.toMap(Global::name, Global::type)));
    Session continued = resized.newSession(threads);
    continued.execution().continueFrom(session.execution());
    close();
    forced = wanted;
    model = resized;
    session = continued;
  }

  /** The inputs must have the current shapes. */
  Map<Port, Tensor> run(int subgraph, Map<Port, Tensor> inputs) {
    prepare(subgraph);
    Map<String, Tensor> named = new HashMap<>();
    inputs.forEach((port, tensor) -> named.put(port.key(), tensor));
    Map<Port, Tensor> outputs = new HashMap<>();
    Entry entry = entry(subgraph);
    session
        .run(entry.name(), named)
        .forEach(
            (key, tensor) ->
                outputs.put(
                    new Port(subgraph, Objects.requireNonNull(entry.outputs().get(key))), tensor));
    outputs.forEach((port, tensor) -> shapes.put(port, tensor.stored.shape()));
    return outputs;
  }

  void reset() {
    session.close();
    session = model.newSession(threads);
  }

  @Override
  public void close() {
    session.close();
    model.close();
  }
}
