package dev.tenon.api;

import dev.tenon.core.tensor.Shape;
import dev.tenon.driver.run.LiteGraphs;
import dev.tenon.driver.run.LiteGraphs.Call;
import dev.tenon.driver.run.LiteGraphs.Port;
import java.io.File;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Runs a .tflite through the methods of LiteRT's {@code org.tensorflow.lite.Interpreter}, so that
 * Android code can be tested on a JVM. It is for one thread at a time. New code is better served by
 * {@link Model}.
 *
 * <p>Data is a nested array of primitives or strings, a boxed scalar, or a buffer. An array resizes
 * its input; a buffer must have just the input's size. What cannot be loaded or run is an {@link
 * IllegalArgumentException}, whose cause is the {@link TenonException} if there is one.
 */
public final class Interpreter implements AutoCloseable {
  /** The settings of an interpreter. */
  public static class Options {
    private int threads = -1;

    /** The defaults. */
    public Options() {}

    /** -1 leaves the choice to Tenon, which is one thread. */
    public Options setNumThreads(int count) {
      if (count < -1)
        throw new IllegalArgumentException("the number of threads must be at least -1");
      threads = count;
      return this;
    }

    /** Has no effect: Tenon uses its own kernels. */
    public Options setUseXNNPACK(boolean unused) {
      return this;
    }

    /** Has no effect, as on a device without NNAPI. */
    public Options setUseNNAPI(boolean unused) {
      return this;
    }
  }

  /** Describes an input or an output as it is now. */
  public final class Tensor {
    private final Port port;

    private Tensor(Port port) {
      this.port = port;
    }

    /** With {@code real = scale * (stored - zeroPoint)}. Both are 0 if it is not quantized. */
    public static final class QuantizationParams {
      private final TensorSpec spec;

      private QuantizationParams(TensorSpec spec) {
        this.spec = spec;
      }

      /** The step between neighbouring integers. */
      public float getScale() {
        return (float) spec.scale();
      }

      /** The integer that stands for 0. */
      public int getZeroPoint() {
        return (int) spec.zeroPoint();
      }
    }

    /** The tensor's own name, which is not its key in a signature. */
    public String name() {
      return graphs().name(port);
    }

    /** The position among its subgraph's tensors. */
    public int index() {
      return port.tensor();
    }

    /** The type of the elements. */
    public DataType dataType() {
      return spec().type();
    }

    /** The current size of each axis. */
    public int[] shape() {
      return LongStream.of(asLiteRt(() -> graphs().shape(port)).sizes())
          .mapToInt(Math::toIntExact)
          .toArray();
    }

    /** The shape in the file, with -1 for each size that is open. */
    public int[] shapeSignature() {
      return spec().shape().stream().mapToInt(Math::toIntExact).toArray();
    }

    /** The rank. */
    public int numDimensions() {
      return shape().length;
    }

    /** The product of the current sizes. */
    public int numElements() {
      return IntStream.of(shape()).reduce(1, Math::multiplyExact);
    }

    /** The size of a buffer that holds it, or 0 for strings. */
    public int numBytes() {
      return Math.multiplyExact(numElements(), Math.max(0, dataType().byteSize()));
    }

    /** The scale and the zero point. */
    public QuantizationParams quantizationParams() {
      return new QuantizationParams(spec());
    }

    private TensorSpec spec() {
      return TensorSpec.of(name(), graphs().type(port));
    }
  }

  private final Cleaner.Cleanable cleanable;
  private @Nullable LiteGraphs graphs;
  private @Nullable Long lastNanoseconds;

  /** Loads a .tflite file. */
  public Interpreter(File model) {
    this(model, null);
  }

  /** Loads a .tflite file. Null options are the defaults. */
  public Interpreter(File model, @Nullable Options options) {
    this(threads -> LiteGraphs.of(model.toPath(), threads), options);
  }

  /** Loads a .tflite from a copy of all of a buffer. */
  public Interpreter(ByteBuffer model) {
    this(model, null);
  }

  /** Loads a .tflite from a copy of all of a buffer. */
  public Interpreter(ByteBuffer model, @Nullable Options options) {
    this(
        threads -> LiteGraphs.of(MemorySegment.ofBuffer(model.duplicate().clear()), threads),
        options);
  }

  private Interpreter(IntFunction<LiteGraphs> load, @Nullable Options options) {
    LiteGraphs loaded =
        asLiteRt(() -> load.apply(options == null ? 1 : Math.max(1, options.threads)));
    graphs = loaded;
    cleanable = Reclaimer.register(this, loaded::close);
  }

  /** Runs a model with one input, and fills the first output unless that is null. */
  public void run(Object input, @Nullable Object output) {
    runForMultipleInputsOutputs(new Object[] {input}, Collections.singletonMap(0, output));
  }

  /** Runs the model, and fills the outputs at the given positions. */
  public void runForMultipleInputsOutputs(
      Object[] inputs, Map<Integer, ? extends @Nullable Object> outputs) {
    if (inputs.length != getInputTensorCount())
      throw new IllegalArgumentException(
          "the model takes " + getInputTensorCount() + " inputs, not " + inputs.length);
    Map<Tensor, Object> given = new HashMap<>();
    for (int i = 0; i < inputs.length; i++) given.put(getInputTensor(i), inputs[i]);
    call(0, given, outputs, this::getOutputTensor);
  }

  /** Runs the model's only signature. */
  public void runSignature(
      Map<String, Object> inputs, Map<String, ? extends @Nullable Object> outputs) {
    runSignature(inputs, outputs, null);
  }

  /** Runs a signature, or with a null key the only one, and fills the named outputs. */
  public void runSignature(
      Map<String, Object> inputs,
      Map<String, ? extends @Nullable Object> outputs,
      @Nullable String key) {
    Call signature = signature(key);
    if (!inputs.keySet().equals(signature.inputs().keySet()))
      throw new IllegalArgumentException(
          "the inputs are " + signature.inputs().keySet() + ", not " + inputs.keySet());
    Map<Tensor, Object> given = new HashMap<>();
    inputs.forEach((name, data) -> given.put(getInputTensorFromSignature(name, key), data));
    call(signature.subgraph(), given, outputs, name -> getOutputTensorFromSignature(name, key));
  }

  private <K> void call(
      int subgraph,
      Map<Tensor, Object> inputs,
      Map<K, ? extends @Nullable Object> outputs,
      Function<K, Tensor> find) {
    outputs.keySet().forEach(key -> Objects.requireNonNull(find.apply(key)));
    List<dev.tenon.api.Tensor> read = new ArrayList<>();
    Map<Port, dev.tenon.core.tensor.Tensor> given = new HashMap<>();
    inputs.forEach(
        (input, data) -> {
          if (data == null)
            throw new IllegalArgumentException("the input '" + input.name() + "' is null");
          var tensor =
              data instanceof Buffer buffer
                  ? JavaData.read(buffer, input.dataType(), graphs().shape(input.port).sizes())
                  : JavaData.read(data, input.dataType());
          graphs().resize(input.port, tensor.stored.shape());
          read.add(tensor);
          given.put(input.port, graphs().hasState() ? tensor.owned() : tensor.stored);
        });
    long start = System.nanoTime();
    Map<Port, dev.tenon.api.Tensor> results = new HashMap<>();
    asLiteRt(() -> graphs().run(subgraph, given))
        .forEach(
            (port, result) ->
                results.put(port, Session.detached(new dev.tenon.api.Tensor(result, false), read)));
    lastNanoseconds = System.nanoTime() - start;
    outputs.forEach(
        (key, target) -> {
          var result = Objects.requireNonNull(results.get(find.apply(key).port));
          if (target instanceof Buffer buffer) JavaData.write(result, buffer);
          else if (target != null) JavaData.write(result, target);
        });
  }

  /** Changes the shape of an input. */
  public void resizeInput(int index, int[] shape) {
    resizeInput(index, shape, false);
  }

  /** Changes the shape of an input, and if strict only the sizes that the file leaves open. */
  public void resizeInput(int index, int[] shape, boolean strict) {
    Port input = getInputTensor(index).port;
    Shape wanted = asLiteRt(() -> Shape.of(IntStream.of(shape).asLongStream().toArray()));
    Shape declared = graphs().type(input).shape();
    if (strict && !declared.mayEqual(wanted))
      throw new IllegalArgumentException("the shape " + declared + " cannot become " + wanted);
    graphs().resize(input, wanted);
  }

  /** Adapts the model to resized inputs now, and not in the next call. */
  public void allocateTensors() {
    asLiteRt(
        () -> {
          graphs().prepare(0);
          return true;
        });
  }

  /** Gives the model's variables their first values again. */
  public void resetVariableTensors() {
    graphs().reset();
  }

  /** The number of inputs. */
  public int getInputTensorCount() {
    return graphs().inputs().size();
  }

  /** The number of outputs. */
  public int getOutputTensorCount() {
    return graphs().outputs().size();
  }

  /** The input at a position. */
  public Tensor getInputTensor(int index) {
    return at(graphs().inputs(), index);
  }

  /** The output at a position. */
  public Tensor getOutputTensor(int index) {
    return at(graphs().outputs(), index);
  }

  /** The position of the input with this tensor name. */
  public int getInputIndex(String name) {
    return indexOf(graphs().inputs(), name);
  }

  /** The position of the output with this tensor name. */
  public int getOutputIndex(String name) {
    return indexOf(graphs().outputs(), name);
  }

  /** The names of the signatures. */
  public String[] getSignatureKeys() {
    return graphs().signatures().stream().map(Call::name).toArray(String[]::new);
  }

  /** The names of a signature's inputs. */
  public String[] getSignatureInputs(String key) {
    return signature(key).inputs().keySet().toArray(String[]::new);
  }

  /** The names of a signature's outputs. */
  public String[] getSignatureOutputs(String key) {
    return signature(key).outputs().keySet().toArray(String[]::new);
  }

  /** An input of a signature, or with a null key of the only one. */
  public Tensor getInputTensorFromSignature(String name, @Nullable String key) {
    return named(signature(key).inputs(), name);
  }

  /** An output of a signature, or with a null key of the only one. */
  public Tensor getOutputTensorFromSignature(String name, @Nullable String key) {
    return named(signature(key).outputs(), name);
  }

  /** How long the last call took, or null before the first. */
  public @Nullable Long getLastNativeInferenceDurationNanoseconds() {
    return lastNanoseconds;
  }

  /** Frees the model. */
  @Override
  public void close() {
    cleanable.clean();
    graphs = null;
  }

  private LiteGraphs graphs() {
    if (graphs == null) throw new IllegalStateException("the interpreter is closed");
    return graphs;
  }

  private Tensor at(List<Port> tensors, int index) {
    if (index < 0 || index >= tensors.size())
      throw new IllegalArgumentException(
          "there is no tensor at " + index + ", only " + tensors.size());
    return new Tensor(tensors.get(index));
  }

  private int indexOf(List<Port> tensors, String name) {
    List<String> names = tensors.stream().map(graphs()::name).toList();
    if (!names.contains(name))
      throw new IllegalArgumentException("'" + name + "' is not among " + names);
    return names.indexOf(name);
  }

  private Tensor named(Map<String, Port> tensors, String name) {
    Port port = tensors.get(name);
    if (port == null)
      throw new IllegalArgumentException("'" + name + "' is not among " + tensors.keySet());
    return new Tensor(port);
  }

  private Call signature(@Nullable String key) {
    List<Call> all = graphs().signatures();
    return all.stream()
        .filter(each -> key == null ? all.size() == 1 : each.name().equals(key))
        .findFirst()
        .orElseThrow(
            () ->
                new IllegalArgumentException(
                    "the signature must be one of "
                        + Arrays.toString(getSignatureKeys())
                        + ", not "
                        + key));
  }

  private <T> T asLiteRt(Supplier<T> work) {
    try {
      return TenonException.translating(work);
    } catch (TenonException e) {
      throw new IllegalArgumentException(e.getMessage(), e);
    } finally {
      Reference.reachabilityFence(this);
    }
  }
}
