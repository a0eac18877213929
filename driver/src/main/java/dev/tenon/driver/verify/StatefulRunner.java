package dev.tenon.driver.verify;

import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.Frame;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.Backends;
import dev.tenon.engine.Engine;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A program that is being called, exactly as it is, with state that lasts between the calls. */
final class StatefulRunner implements AutoCloseable {
  /** The loop iterations that one call of the source may take. */
  static final long STEP_BUDGET = 10_000;

  private static final int MOST_THREADS = 8;

  /** A second name for a body repeats the first one's call, and its nudged twin. */
  private static final int REMEMBERED = 2;

  private record Answer(Block body, List<Tensor> inputs, List<Tensor> outputs) {}

  private final Deque<Answer> latest = new ArrayDeque<>();
  private final Program program;
  private final long budget;
  private final @Nullable Engine engine;
  private State state;
  private Frame.Runner runner;

  StatefulRunner(Program program, long budget) {
    this.program = program;
    this.budget = budget;
    this.engine = Workload.of(program).needsEngine() ? new Engine(Backends.best()) : null;
    this.state = new State(program.globals());
    this.runner = open(engine, state);
  }

  private static Frame.Runner open(@Nullable Engine engine, State state) {
    return engine == null
        ? new Evaluator(state)
        : engine.open(state, Math.min(MOST_THREADS, Runtime.getRuntime().availableProcessors()));
  }

  List<Tensor> call(Block body, List<Tensor> inputs) {
    State.checkInterrupt();
    for (Answer known : latest) {
      if (known.body == body && known.inputs.equals(inputs)) return known.outputs;
    }
    state.allowSteps(budget);
    List<Tensor> outputs = runner.run(body, inputs);
    if (program.globals().isEmpty())
      latest.addFirst(new Answer(body, List.copyOf(inputs), outputs));
    if (latest.size() > REMEMBERED) latest.removeLast();
    return outputs;
  }

  /** Forgets the state, if there is any. */
  void restart() {
    if (program.globals().isEmpty()) return;
    state = new State(program.globals());
    runner = open(engine, state);
  }

  @Override
  public void close() {
    if (engine != null) engine.close();
  }
}
