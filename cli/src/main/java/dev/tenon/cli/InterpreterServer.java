package dev.tenon.cli;

import dev.tenon.core.diagnostic.Exhaustion;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.json.JsonNode;
import dev.tenon.driver.run.LiteGraphs;
import dev.tenon.driver.run.LiteGraphs.Port;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The process behind the Python package's {@code Interpreter}. It reads requests from standard
 * input until that ends. Each model has a thread, so its requests keep their order and wait for no
 * other model. The package ships with this jar, so the protocol has no version.
 */
final class InterpreterServer {
  private record Reply(Map<String, ?> fields, List<MemorySegment> data) {
    Reply(Map<String, ?> fields) {
      this(fields, List.of());
    }
  }

  private final ExecutorService thread =
      Executors.newSingleThreadExecutor(Thread.ofPlatform().daemon().factory());
  private final Frames frames;
  private @Nullable LiteGraphs graphs;

  private InterpreterServer(Frames frames) {
    this.frames = frames;
  }

  public static void main(String[] arguments) {
    try {
      serve(new Frames(System.in, System.out));
    } catch (IOException _) {
      // Python has gone, so nobody waits for the calls that are still running.
      System.exit(0);
    }
  }

  private static void serve(Frames frames) throws IOException {
    Map<Integer, InterpreterServer> models = new HashMap<>();
    while (true) {
      Frames.Frame request = frames.read();
      int key = request.header().get("model").count();
      InterpreterServer model = models.computeIfAbsent(key, _ -> new InterpreterServer(frames));
      model.thread.execute(() -> model.answer(request));
      if (request.header().get("do").text().equals("close")) {
        models.remove(key);
        model.thread.shutdown();
      }
    }
  }

  private void answer(Frames.Frame request) {
    Reply reply;
    try {
      try {
        reply = perform(request.header(), request.data());
      } catch (VirtualMachineError e) {
        throw Exhaustion.explain(e);
      }
    } catch (Refusal refusal) {
      reply = new Reply(Map.of("errors", refusal.diagnostics().stream().map(Json::of).toList()));
    } catch (RuntimeException | Error e) {
      e.printStackTrace();
      reply = new Reply(Map.of("fault", e.toString()));
    }
    try {
      frames.write(
          Map.of("id", request.header().get("id").text(), "reply", reply.fields), reply.data);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private Reply perform(JsonNode request, List<MemorySegment> data) {
    return switch (request.get("do").text()) {
      case "open" -> {
        int threads = request.get("threads").count();
        graphs =
            data.isEmpty()
                ? LiteGraphs.of(Path.of(request.get("path").text()), threads)
                : LiteGraphs.of(data.getFirst(), threads);
        yield new Reply(describe());
      }
      case "allocate" -> {
        resize(request);
        graphs().prepare(request.get("subgraph").count());
        yield new Reply(
            Map.of(
                "shapes",
                ports(request, "outputs").stream()
                    .map(each -> graphs().shape(each).sizes())
                    .toList()));
      }
      case "invoke" -> invoke(request, data);
      case "reset" -> {
        graphs().reset();
        yield new Reply(Map.of());
      }
      case "close" -> {
        if (graphs != null) graphs.close();
        graphs = null;
        // Only a collection unmaps the copy of the file, and an idle process would never make one.
        System.gc();
        yield new Reply(Map.of());
      }
      default -> throw request.get("do").refuse("is no request");
    };
  }

  private LiteGraphs graphs() {
    return Objects.requireNonNull(graphs);
  }

  private static List<Port> ports(JsonNode request, String key) {
    return request.get(key).list(at -> new Port(request.get("subgraph").count(), at.count()));
  }

  /** Gives the inputs the request's shapes. */
  private List<Port> resize(JsonNode request) {
    List<Port> inputs = ports(request, "inputs");
    List<List<Integer>> shapes = request.get("shapes").list(each -> each.list(JsonNode::count));
    for (int i = 0; i < inputs.size(); i++)
      graphs()
          .resize(
              inputs.get(i), Shape.of(shapes.get(i).stream().mapToLong(size -> size).toArray()));
    return inputs;
  }

  private Reply invoke(JsonNode request, List<MemorySegment> data) {
    List<Port> inputs = resize(request);
    Map<Port, Tensor> given = new HashMap<>();
    for (int i = 0; i < inputs.size(); i++) {
      Port input = inputs.get(i);
      TensorType type = new TensorType(graphs().type(input).dtype(), graphs().shape(input));
      given.put(input, Frames.decode(type, data.get(i)));
    }
    Map<Port, Tensor> results = graphs().run(request.get("subgraph").count(), given);
    List<Tensor> outputs =
        ports(request, "outputs").stream()
            .map(each -> Objects.requireNonNull(results.get(each)))
            .toList();
    return new Reply(
        Map.of("shapes", outputs.stream().map(each -> each.shape().sizes()).toList()),
        outputs.stream().map(Frames::encode).toList());
  }

  private Map<String, ?> describe() {
    Map<String, Object> signatures = new LinkedHashMap<>();
    Function<Map<String, Port>, Object> named =
        ports -> {
          Map<String, Object> described = new LinkedHashMap<>();
          ports.forEach((name, port) -> described.put(name, describe(port)));
          return described;
        };
    for (LiteGraphs.Call each : graphs().signatures())
      signatures.put(
          each.name(),
          Map.of(
              "subgraph",
              each.subgraph(),
              "inputs",
              named.apply(each.inputs()),
              "outputs",
              named.apply(each.outputs())));
    return Map.of(
        "inputs", graphs().inputs().stream().map(this::describe).toList(),
        "outputs", graphs().outputs().stream().map(this::describe).toList(),
        "signatures", signatures,
        "has_state", graphs().hasState());
  }

  private Map<String, ?> describe(Port port) {
    TensorType type = graphs().type(port);
    Quantization stored =
        Objects.requireNonNullElse(
            type.quantization(), new Quantization(List.of(), List.of(), 0, 0));
    return Map.of(
        "index", port.tensor(),
        "name", graphs().name(port),
        "type", type.dtype().toString(),
        "shape", graphs().initialShape(port).sizes(),
        "shape_signature", type.shape().partialSizes(),
        "scales", stored.scales(),
        "zero_points", stored.zeroPoints(),
        "axis", Math.max(0, stored.axis()));
  }
}
