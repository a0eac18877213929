package dev.tenon.api;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Spelling;
import dev.tenon.core.eval.CustomKernel;
import dev.tenon.core.ir.Program;
import dev.tenon.driver.model.ModelSource;
import dev.tenon.driver.model.UserFiles;
import dev.tenon.driver.run.Executable;
import dev.tenon.driver.run.Kernels;
import dev.tenon.driver.run.WarmUp;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.ref.Cleaner;
import java.lang.ref.WeakReference;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * A model that is ready to run. It never changes, and any number of threads may share it, each with
 * its own {@link Session}. Once it is loaded, its files may be changed or deleted. Closing frees
 * its memory at once; otherwise that happens after it and its sessions have become unreachable.
 */
public final class Model implements AutoCloseable {
  final Executable executable;
  private final List<Signature> signatures;
  private final List<Path> files;
  final SessionPool sessions;
  private final Cleaner.Cleanable cleanable;

  /** The executable refers to these weakly, since one may well refer to this model. */
  private final Map<String, CustomOperator> operators;

  Model(Program read, List<Path> files, Map<String, CustomOperator> operators) {
    this.files = files;
    Map<String, CustomKernel> kernels = new HashMap<>();
    this.operators = Map.copyOf(operators);
    this.operators.forEach(
        (name, operator) -> kernels.put(name, kernel(new WeakReference<>(operator))));
    executable = new Executable(read, Kernels.AUTO, kernels);
    signatures = executable.program().signatures().stream().map(Signature::of).toList();
    sessions = new SessionPool(executable);
    cleanable = Reclaimer.register(this, executable::close);
  }

  /** Loads the whole of a SavedModel folder, a GraphDef, ONNX, StableHLO or a .tflite. */
  public static Model load(Path path) {
    return load(Source.of(path));
  }

  /** Loads a part of a model. */
  public static Model load(Source source) {
    return load(source, Map.of());
  }

  /** Loads a model with kernels for its custom operators, by name. */
  public static Model load(Source source, Map<String, CustomOperator> operators) {
    WarmUp.start();
    ModelSource settings = source.settings();
    settings.customOps = !operators.isEmpty();
    return TenonException.translating(
        () -> new Model(settings.readSnapshot(), UserFiles.readSoFar(), operators));
  }

  /** Loads a .tflite from its bytes, such as those of a resource. They are copied. */
  public static Model load(byte[] tflite) {
    MemorySegment bytes = MemorySegment.ofArray(tflite);
    return TenonException.translating(
        () -> new Model(ModelSource.readSnapshot(bytes), List.of(), Map.of()));
  }

  /** Both sides get copies, since either may use its memory again. */
  private static CustomKernel kernel(WeakReference<CustomOperator> operator) {
    return (inputs, options) ->
        Objects.requireNonNull(operator.get())
            .run(
                inputs.stream()
                    .map(each -> new Tensor(new Tensor(each, true).owned(), false))
                    .toList(),
                options.bytes().toArray(ValueLayout.JAVA_BYTE))
            .stream()
            .map(Tensor::owned)
            .toList();
  }

  /** The files that the model was loaded from, such as an ONNX file and the weights beside it. */
  public List<Path> files() {
    return files;
  }

  /** The entry points. */
  public List<Signature> signatures() {
    return signatures;
  }

  /** The only entry point, or else {@code serving_default}. */
  public Signature signature() {
    return signatures.size() == 1
        ? signatures.getFirst()
        : signature(dev.tenon.core.ir.Signature.DEFAULT);
  }

  /** The entry point of that name. */
  public Signature signature(String name) {
    return signatures.get(position(name));
  }

  /** Whether the model has variables, through which one call of a session affects the next. */
  public boolean hasState() {
    return !executable.program().globals().isEmpty();
  }

  int position(String name) {
    for (int i = 0; i < signatures.size(); i++) {
      if (signatures.get(i).name().equals(name)) return i;
    }
    throw TenonException.of(
        Spelling.unknown("signature", name, signatures.stream().map(Signature::name).toList()));
  }

  /**
   * Why the model will run more slowly than it could, such as a missing JVM flag. Most often empty.
   */
  public List<Diagnostic> warnings() {
    return executable.warning().stream()
        .map(each -> new Diagnostic(Code.PLATFORM.toString(), each, List.of(), List.of(), ""))
        .toList();
  }

  /** A session with a thread for each processor. */
  public Session newSession() {
    return newSession(Runtime.getRuntime().availableProcessors());
  }

  /** A session whose calls use this many threads, of which the caller's is one. */
  public Session newSession(int threads) {
    if (threads < 1) throw new IllegalArgumentException("a session needs a thread, not " + threads);
    return new Session(this, sessions.take(threads));
  }

  /** Closes the sessions, each when its call has ended, and frees the code and the weights. */
  @Override
  public void close() {
    sessions.close();
    executable.close();
    cleanable.clean();
  }
}
