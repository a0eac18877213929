package dev.tenon.driver.run;

import dev.tenon.compiler.Passes;
import dev.tenon.core.eval.CustomKernel;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Program;
import dev.tenon.engine.Engine;
import java.util.Map;
import java.util.Optional;

/** A model that is optimized for running. Its executions share code and packed weights. */
public final class Executable implements AutoCloseable {
  private final Program program;
  private final Runners runners;
  private final Map<String, CustomKernel> customKernels;

  public Executable(Program read, Kernels kernels, Map<String, CustomKernel> customKernels) {
    this.program = kernels == Kernels.REFERENCE ? read : Passes.optimize(read);
    this.runners = new Runners(kernels, Engine::forOneModel);
    this.customKernels = Map.copyOf(customKernels);
  }

  public Program program() {
    return program;
  }

  /** Why the model will run more slowly than the user may expect, if it will. */
  public Optional<String> warning() {
    return runners.warning();
  }

  /** With state and threads of its own. */
  public Execution open(int threads) {
    return new Execution(this, threads, false);
  }

  Runners runners() {
    return runners;
  }

  State newState() {
    return new State(program.globals(), customKernels);
  }

  /** Also closes the executions. */
  @Override
  public void close() {
    runners.close();
  }
}
