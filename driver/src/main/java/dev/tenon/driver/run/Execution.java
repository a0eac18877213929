package dev.tenon.driver.run;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Spelling;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Global;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.model.ModelSource;
import dev.tenon.engine.run.EngineSession;
import dev.tenon.formats.numpy.Npz;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/**
 * A model that is ready to be called, and keeps its state between calls. Methods that take no
 * signature use the first.
 */
public final class Execution implements AutoCloseable {
  private final Executable model;
  private final State state;
  private final Runners.Runner runner;
  private final int threads;
  private final boolean ownsModel;

  public Execution(Executable model, int threads, boolean ownsModel) {
    this.model = model;
    this.state = model.newState();
    this.runner = model.runners().open(state, threads);
    this.threads = threads;
    this.ownsModel = ownsModel;
  }

  /** The only execution of a model, which is closed with it. */
  public static Execution of(ModelSource model, Kernels kernels, int threads) {
    return new Execution(new Executable(model.read(), kernels, Map.of()), threads, true);
  }

  /** Takes over the variables of an execution of the same model for other input shapes. */
  public void continueFrom(Execution earlier) {
    state.continueFrom(earlier.state);
  }

  /** Makes this as new, but for its plans. No call may be in progress. */
  public void reset() {
    state.reset(model.program().globals());
    EngineSession tuned = runner.tuned();
    if (tuned != null) tuned.endThreads();
  }

  /** The variables that the model's signatures change, in the order of their names. */
  public Map<String, Tensor> variables() {
    Map<String, Tensor> values = new TreeMap<>();
    model
        .program()
        .globals()
        .forEach(global -> values.put(global.name(), state.read(global.name()).resolved()));
    return values;
  }

  /** Sets the named variables, or if any does not fit, none of them. */
  public void setVariables(Map<String, Tensor> values) {
    Map<String, TensorType> types = new TreeMap<>();
    model.program().globals().forEach(global -> types.put(global.name(), global.type()));
    Map<String, Tensor> checked = new HashMap<>();
    values.forEach(
        (name, value) -> {
          TensorType type = types.get(name);
          if (type == null) throw Spelling.unknown("variable", name, types.keySet());
          if (!type.mayEqual(value.type()))
            throw Code.BAD_INPUT.refuse(
                "the variable '%s' is %s, but is given %s", name, type, value.type());
          checked.put(name, snapshot(value).as(type.with(value.shape())));
        });
    checked.forEach(state::write);
  }

  /** Sets every variable from a .npz, which must have them all. */
  public void loadVariables(Path file) {
    Map<String, Tensor> values = Npz.read(file);
    try {
      for (Global global : model.program().globals()) {
        if (!values.containsKey(global.name()))
          throw Code.BAD_INPUT
              .refuse("it has no variable '%s'", global.name())
              .hint("load a file that a session of this model saved");
      }
      setVariables(values);
    } catch (Refusal refusal) {
      throw refusal.about(file);
    }
  }

  public void saveVariables(Path file) {
    Npz.write(file, variables());
  }

  public String kernels() {
    return model.runners().name();
  }

  public Optional<String> warning() {
    return model.warning();
  }

  public List<Profile.Line> profile(Map<String, Tensor> inputs, int calls) {
    return Profile.of(model.runners(), runner, threads, calls, () -> call(inputs));
  }

  /** Seeded inputs, with 1 for each size that is open. */
  public Map<String, Tensor> sampleInputs() {
    return Lists.zip(
        first().inputs(),
        first().body().parameterTypes().stream().map(new Samples(0, 1)::next).toList());
  }

  public Map<String, Tensor> call(Map<String, Tensor> inputs) {
    return call(first(), inputs);
  }

  /** The outputs are in the signature's order. */
  public Map<String, Tensor> call(Signature signature, Map<String, Tensor> inputs) {
    return Lists.zip(
        signature.outputs(), runner.run(signature.body(), Inputs.bind(signature, inputs)));
  }

  /**
   * A call that can be repeated. It reads the inputs' memory and fills that of the outputs, which
   * are in the signature's order. Once warm it allocates nothing, if every step is tuned.
   */
  public Runnable bind(
      Signature signature, Map<String, Tensor> inputs, List<MemorySegment> outputs) {
    List<Tensor> bound = Inputs.bind(signature, inputs);
    EngineSession tuned = runner.tuned();
    if (tuned != null) return () -> tuned.runInto(signature.body(), bound, outputs);
    // The reference evaluator may keep an input as a variable's value.
    return () ->
        runner.runInto(signature.body(), bound.stream().map(Execution::snapshot).toList(), outputs);
  }

  private static Tensor snapshot(Tensor tensor) {
    return TensorBuffer.copyOf(tensor).freeze().as(tensor.type());
  }

  public Signature first() {
    return model.program().signatures().getFirst();
  }

  @Override
  public void close() {
    runner.close();
    if (ownsModel) model.close();
  }
}
