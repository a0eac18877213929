package dev.tenon.api;

import dev.tenon.core.ir.Program;
import dev.tenon.driver.run.Execution;
import dev.tenon.driver.run.Feedback;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.nio.file.Path;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Calls a {@link Model}. It has its own threads and working memory, and its own copy of the model's
 * variables, which last from call to call. Calls from several threads take turns. Outputs belong to
 * the caller, and stay valid after later calls and after closing. A session that is not closed is
 * freed after it has become unreachable.
 */
public final class Session implements AutoCloseable {
  private final Model model;
  private final Object lock = new Object();
  private final Feedback feedback;

  /** Null once this is closed, when the execution may already serve another session. */
  private volatile SessionPool.@Nullable Lease lease;

  Session(Model model, SessionPool.Lease lease) {
    this.model = model;
    this.lease = lease;
    feedback = new Feedback(model.executable.program().signatures());
  }

  Execution execution() {
    SessionPool.Lease held = lease;
    if (held == null) throw new IllegalStateException("the session is closed");
    return held.execution;
  }

  /** Calls a {@link Model#signature() default signature} that has one input and one output. */
  public Tensor run(Tensor input) {
    Signature signature = model.signature();
    if (signature.inputs().size() != 1 || signature.outputs().size() != 1) {
      throw new IllegalStateException(
          "the model has "
              + signature.inputs().size()
              + " inputs and "
              + signature.outputs().size()
              + " outputs; pass a map of names");
    }
    return run(signature.name(), Map.of(signature.inputs().getFirst().name(), input))
        .values()
        .iterator()
        .next();
  }

  /** Calls the {@link Model#signature() default signature}. */
  public Map<String, Tensor> run(Map<String, Tensor> inputs) {
    return run(model.signature().name(), inputs);
  }

  /** Calls a signature with inputs by name, and gives its outputs in the model's order. */
  public Map<String, Tensor> run(String signature, Map<String, Tensor> inputs) {
    Execution execution = execution();
    Program program = model.executable.program();
    var called = program.signatures().get(model.position(signature));
    // A variable may keep an input until a later call.
    boolean stateful = model.hasState();
    Map<String, dev.tenon.core.tensor.Tensor> given = new LinkedHashMap<>();
    inputs.forEach((name, input) -> given.put(name, stateful ? input.owned() : input.stored));
    Map<String, Tensor> outputs = new LinkedHashMap<>();
    inTurn(
        () -> {
          Map<String, dev.tenon.core.tensor.Tensor> kept = new HashMap<>();
          execution
              .call(called, feedback.complete(called, given))
              .forEach(
                  (name, output) ->
                      outputs.put(name, detached(new Tensor(output, false), inputs.values())));
          outputs.forEach((name, output) -> kept.put(name, output.stored));
          feedback.carry(kept);
          return true;
        });
    return Collections.unmodifiableMap(outputs);
  }

  /**
   * From now on, each {@code run} that is not given the input gets what the output last was. If
   * both names have a {@code *}, it stands for the same text in each, as in {@code
   * feed("present.*", "past_key_values.*")}. The input starts as zeros, or as an empty cache if its
   * length is open. A call that fails carries nothing over.
   *
   * @return this session
   */
  public Session feed(String output, String input) {
    withExecution(_ -> feedback.add(output, input));
    return this;
  }

  /** Forgets what {@link #feed} has carried over, and gives the variables their first values. */
  public void reset() {
    withExecution(
        execution -> {
          execution.reset();
          feedback.reset();
        });
  }

  /**
   * Prepares a call to repeat. Each run reads what the {@link Tensor#wrap wrapped} inputs then
   * hold, and fills the outputs' memory. Once warm it allocates nothing, if the model's shapes
   * follow from those of its inputs and every operator has a tuned kernel.
   *
   * @param outputs for every output, writable memory of just its size; none may be a STRING
   */
  public Runnable bind(
      String signature, Map<String, Tensor> inputs, Map<String, MemorySegment> outputs) {
    Execution execution = execution();
    if (inTurn(() -> !feedback.inputs().isEmpty()))
      throw new IllegalStateException("a bound call cannot feed outputs back; use run");
    List<TensorSpec> specs = model.signature(signature).outputs();
    List<String> names = specs.stream().map(TensorSpec::name).toList();
    if (!outputs.keySet().equals(Set.copyOf(names)))
      throw new IllegalArgumentException("the outputs are " + names + ", not " + outputs.keySet());
    if (specs.stream().anyMatch(each -> each.type() == DataType.STRING)
        || outputs.values().stream().anyMatch(MemorySegment::isReadOnly))
      throw new IllegalArgumentException("the outputs must be numbers, and their memory writable");
    Map<String, dev.tenon.core.tensor.Tensor> given = new HashMap<>();
    inputs.forEach((name, input) -> given.put(name, input.stored));
    var called = model.executable.program().signatures().get(model.position(signature));
    Runnable call =
        TenonException.translating(
            () -> execution.bind(called, given, names.stream().map(outputs::get).toList()));
    Supplier<Boolean> work =
        () -> {
          call.run();
          return true;
        };
    return () -> inTurn(work);
  }

  /**
   * The current values of the variables that the model changes, such as the weights that it trains.
   */
  public Map<String, Tensor> variables() {
    Map<String, Tensor> values = new LinkedHashMap<>();
    inTurn(execution()::variables)
        .forEach((name, value) -> values.put(name, detached(new Tensor(value, false), List.of())));
    return Collections.unmodifiableMap(values);
  }

  /** Sets some variables to copies of the tensors. If one does not fit, none is changed. */
  public void setVariables(Map<String, Tensor> values) {
    Map<String, dev.tenon.core.tensor.Tensor> given = new HashMap<>();
    values.forEach((name, value) -> given.put(name, value.stored));
    withExecution(execution -> execution.setVariables(given));
  }

  /** Writes all {@link #variables} to a NumPy .npz file. A failure leaves an older file whole. */
  public void saveVariables(Path file) {
    withExecution(execution -> execution.saveVariables(file));
  }

  /** Sets all variables from a file that {@link #saveVariables} wrote for the same model. */
  public void loadVariables(Path file) {
    withExecution(execution -> execution.loadVariables(file));
  }

  private void withExecution(Consumer<Execution> work) {
    inTurn(
        () -> {
          work.accept(execution());
          return true;
        });
  }

  /** Neither this session nor its model may be closed or reclaimed during a call. */
  private <T> T inTurn(Supplier<T> call) {
    synchronized (lock) {
      SessionPool.Lease held = lease;
      if (held == null) throw new IllegalStateException("the session is closed");
      try {
        return TenonException.translatingWithoutFiles(call);
      } finally {
        Reference.reachabilityFence(held);
        Reference.reachabilityFence(model);
      }
    }
  }

  /** An output may be just another view of an input, as after a reshape. */
  static Tensor detached(Tensor output, Collection<Tensor> inputs) {
    if (output.type() == DataType.STRING || output.stored.source() != null) return output;
    boolean shares =
        output.stored.isSplat()
            || inputs.stream()
                .anyMatch(
                    input ->
                        input.borrowed
                            && input.memory().asOverlappingSlice(output.memory()).isPresent());
    return shares ? new Tensor(new Tensor(output.stored, true).owned(), false) : output;
  }

  /**
   * Waits for a call in progress, and then ends the threads. The working memory goes to the model's
   * next session, or is freed with the model or at a garbage collection.
   */
  @Override
  public void close() {
    synchronized (lock) {
      SessionPool.Lease held = lease;
      lease = null;
      feedback.reset();
      if (held != null) model.sessions.giveBack(held);
    }
  }
}
