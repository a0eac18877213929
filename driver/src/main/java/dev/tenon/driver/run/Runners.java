package dev.tenon.driver.run;

import dev.tenon.compiler.quantize.calibrate.Host;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.Frame;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.Backends;
import dev.tenon.engine.Engine;
import dev.tenon.engine.emit.Backend;
import dev.tenon.engine.lower.Peaks;
import dev.tenon.engine.run.EngineSession;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Opens sessions on one kind of kernels. They run blocks exactly as they are, and share packed
 * weights.
 */
public final class Runners implements AutoCloseable {
  private static final String ADD_MODULE =
      "the kernels lack the Vector API, so the model runs slowly; start Java with --add-modules"
          + " jdk.incubator.vector";

  /** A session. With no tuned kernels it has no profile. */
  public record Runner(Frame.Runner blocks, @Nullable EngineSession tuned)
      implements Frame.Runner, AutoCloseable {
    @Override
    public List<Tensor> run(Block block, List<Tensor> inputs) {
      return blocks.run(block, inputs);
    }

    @Override
    public void close() {
      if (tuned != null) tuned.close();
    }
  }

  private final Kernels kernels;
  private final @Nullable Engine engine;

  public Runners(Kernels kernels) {
    this(kernels, Engine::new);
  }

  Runners(Kernels kernels, Function<Backend, Engine> newEngine) {
    this.kernels = kernels;
    engine = kernels.backend().map(newEngine).orElse(null);
  }

  public Runner open(State state, int threads) {
    if (engine == null) return new Runner(new Evaluator(state), null);
    EngineSession session = engine.open(state, threads);
    return new Runner(session, session);
  }

  /** Lends sessions that use every processor. */
  public Host host() {
    return (state, work) -> {
      try (Runner runner = open(state, Runtime.getRuntime().availableProcessors())) {
        work.accept(runner);
      }
    };
  }

  /** The back end, such as {@code avx2-vnni}. */
  public String name() {
    return engine == null ? "reference" : engine.machine().name();
  }

  /** Why models will run more slowly than the user may expect, if they will. */
  public Optional<String> warning() {
    if (engine == null) return Optional.empty();
    List<String> reasons = new ArrayList<>();
    if (kernels == Kernels.AUTO)
      Backends.setback()
          .ifPresent(why -> reasons.add(why + ", so the " + name() + " kernels are used"));
    if (Backends.lacksVectors(engine.machine())) reasons.add(ADD_MODULE);
    return reasons.isEmpty() ? Optional.empty() : Optional.of(String.join("; ", reasons));
  }

  Peaks peaks() {
    if (engine == null)
      throw Code.PLATFORM
          .refuse("the reference evaluator has no profile")
          .hint("use " + Setting.KERNELS.to("auto"));
    return engine.peaks();
  }

  /** Also closes the sessions. */
  @Override
  public void close() {
    if (engine != null) engine.close();
  }
}
