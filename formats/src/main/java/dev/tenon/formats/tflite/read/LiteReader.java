package dev.tenon.formats.tflite.read;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.verify.Verifier;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Entry;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.stream.IntStream;

/** Turns a .tflite into a program. Like the importer, it lists every problem before it gives up. */
public final class LiteReader {
  private LiteReader() {}

  /** Reads a model to run or to translate, so each composite becomes its decomposition. */
  public static Program read(LiteModel whole, ReadOptions options) {
    return read(whole, options, Map.of());
  }

  /**
   * The same for a model that has been running.
   *
   * @param held the types of the values that the variables have already, which their types must
   *     allow for
   */
  public static Program read(LiteModel whole, ReadOptions options, Map<String, TensorType> held) {
    return read(whole, options, held, false);
  }

  /** Reads a model that is to become a .tflite again. Refuses one that would then lack a part. */
  public static Program readToRewrite(LiteModel whole, ReadOptions options) {
    Program program = read(whole, options, Map.of(), true);
    Losses.refuse(whole, options);
    return program;
  }

  private static Program read(
      LiteModel whole, ReadOptions options, Map<String, TensorType> held, boolean keepsComposites) {
    LiteModel model = Cut.apply(whole, options);
    List<Entry> chosen = choose(model, options);
    options.checkShapeNames(
        chosen.stream().flatMap(entry -> entry.inputs().keySet().stream()).toList());
    // A variable's type must hold for all that is assigned to it, which shows only on the way.
    Map<String, TensorType> variables = new HashMap<>(held);
    while (true) {
      LiteResources resources = new LiteResources(variables);
      List<Refusal> problems = new ArrayList<>();
      List<Signature> signatures = new ArrayList<>();
      for (Entry entry : chosen) {
        try {
          signatures.add(signature(model, entry, resources, options, keepsComposites));
        } catch (Refusal refusal) {
          problems.add(refusal);
        }
      }
      if (resources.haveWidened()) continue;
      Refusal.throwIfAny(problems);
      return options.withChosenState(
          Verifier.verify(new Program(signatures, resources.globals()).mapBodies(body -> body)));
    }
  }

  static List<Entry> choose(LiteModel model, ReadOptions options) {
    List<Entry> all = entries(model);
    List<String> names = all.stream().map(Entry::name).toList();
    return options.choose(names).stream().map(name -> all.get(names.indexOf(name))).toList();
  }

  /** The signatures, or for a file without any, one that has the first subgraph's tensor names. */
  public static List<Entry> entries(LiteModel model) {
    if (!model.signatures().isEmpty()) return model.signatures();
    Subgraph main = model.subgraphs().getFirst();
    return List.of(
        new Entry(Signature.DEFAULT, 0, byName(main, main.inputs()), byName(main, main.outputs())));
  }

  private static SequencedMap<String, Integer> byName(Subgraph graph, List<Integer> tensors) {
    SequencedMap<String, Integer> named = new LinkedHashMap<>();
    for (int index : tensors) {
      String name = graph.tensors().get(index).name();
      while (name.isEmpty() || named.containsKey(name)) name += "_" + named.size();
      named.put(name, index);
    }
    return named;
  }

  private static Signature signature(
      LiteModel model,
      Entry entry,
      LiteResources resources,
      ReadOptions options,
      boolean keepsComposites) {
    List<Slot> tensors = model.subgraphs().get(entry.subgraph()).tensors();
    Builder b = new Builder();
    List<Value> parameters = new ArrayList<>();
    boolean resized = false;
    for (Map.Entry<String, Integer> input : entry.inputs().entrySet()) {
      Slot slot = tensors.get(input.getValue());
      String name = input.getKey();
      Shape declared = slot.type().shape();
      Shape fixed = options.inputShapes().get(name);
      if (slot.initial() == null) {
        declared =
            options
                .inputShapes()
                .getOrDefault(name, options.sampleShapes().getOrDefault(name, declared));
      } else if (fixed != null && fixed.rank() == declared.rank() && changes(declared, fixed)) {
        resized = true;
        declared = fixed;
      }
      parameters.add(
          b.parameter(slot.type().with(options.inputShape(parameters.size(), name, declared))));
    }
    GraphReader graph =
        new GraphReader(
            model,
            entry.subgraph(),
            resources,
            resized ? new Resizing() : null,
            keepsComposites,
            b);
    try {
      Block body =
          b.finish(
              graph.read(
                  List.copyOf(entry.inputs().values()),
                  parameters,
                  List.copyOf(entry.outputs().values())));
      return new Signature(
          entry.name(),
          List.copyOf(entry.inputs().keySet()),
          List.copyOf(entry.outputs().keySet()),
          body);
    } catch (Refusal refusal) {
      throw resized
          ? refusal.hint("this part of the model depends on the old input size")
          : refusal;
    }
  }

  private static boolean changes(Shape declared, Shape wanted) {
    return IntStream.range(0, declared.rank())
        .anyMatch(
            axis -> declared.dim(axis).isStatic() && !declared.dim(axis).equals(wanted.dim(axis)));
  }
}
