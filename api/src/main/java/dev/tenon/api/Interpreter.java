package dev.tenon.api;

import dev.tenon.api.LiteGraphs.Port;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.Snapshot;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Entry;
import dev.tenon.formats.tflite.schema.LiteParser;
import java.io.File;
import java.lang.foreign.MemorySegment;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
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
      return graphs().slot(port).name();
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
      return TensorSpec.of(name(), graphs().slot(port).type());
    }
  }

  private @Nullable LiteGraphs graphs;
  private @Nullable Long lastNanoseconds;

  /** Loads a .tflite file. */
  public Interpreter(File model) {
    this(model, null);
  }

  /** Loads a .tflite file. Null options are the defaults. */
  public Interpreter(File model, @Nullable Options options) {
    graphs = open(() -> Snapshot.during(() -> ModelFile.find(model.toPath()).lite()), options);
  }

  /** Loads a .tflite from all of a buffer. A mapped one is copied; no other may change. */
  public Interpreter(ByteBuffer model) {
    this(model, null);
  }

  /** Loads a .tflite from all of a buffer. A mapped one is copied; no other may change. */
  public Interpreter(ByteBuffer model, @Nullable Options options) {
    MemorySegment bytes = MemorySegment.ofBuffer(model.duplicate().clear());
    graphs = open(() -> LiteParser.parse(bytes.isMapped() ? Snapshot.of(bytes) : bytes), options);
  }

  private static LiteGraphs open(Supplier<LiteModel> file, @Nullable Options options) {
    return asLiteRt(
        () -> new LiteGraphs(file.get(), options == null ? 1 : Math.max(1, options.threads)));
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
    Entry signature = signature(key);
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
    Map<Port, dev.tenon.api.Tensor> given = new HashMap<>();
    inputs.forEach(
        (input, data) -> {
          if (data == null)
            throw new IllegalArgumentException("the input '" + input.name() + "' is null");
          var tensor =
              data instanceof Buffer buffer
                  ? JavaData.read(buffer, input.dataType(), graphs().shape(input.port).sizes())
                  : JavaData.read(data, input.dataType());
          graphs().resize(input.port, tensor.stored.shape());
          given.put(input.port, tensor);
        });
    long start = System.nanoTime();
    var results = asLiteRt(() -> graphs().run(subgraph, given));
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
    Shape declared = graphs().slot(input).type().shape();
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
    return main().inputs().size();
  }

  /** The number of outputs. */
  public int getOutputTensorCount() {
    return main().outputs().size();
  }

  /** The input at a position. */
  public Tensor getInputTensor(int index) {
    return at(main().inputs(), index);
  }

  /** The output at a position. */
  public Tensor getOutputTensor(int index) {
    return at(main().outputs(), index);
  }

  /** The position of the input with this tensor name. */
  public int getInputIndex(String name) {
    return indexOf(main().inputs(), name);
  }

  /** The position of the output with this tensor name. */
  public int getOutputIndex(String name) {
    return indexOf(main().outputs(), name);
  }

  /** The names of the signatures. */
  public String[] getSignatureKeys() {
    return graphs().file.signatures().stream().map(Entry::name).toArray(String[]::new);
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
    return named(signature(key), signature(key).inputs(), name);
  }

  /** An output of a signature, or with a null key of the only one. */
  public Tensor getOutputTensorFromSignature(String name, @Nullable String key) {
    return named(signature(key), signature(key).outputs(), name);
  }

  /** How long the last call took, or null before the first. */
  public @Nullable Long getLastNativeInferenceDurationNanoseconds() {
    return lastNanoseconds;
  }

  /** Frees the model. */
  @Override
  public void close() {
    if (graphs != null) graphs.close();
    graphs = null;
  }

  private LiteGraphs graphs() {
    if (graphs == null) throw new IllegalStateException("the interpreter is closed");
    return graphs;
  }

  private LiteModel.Subgraph main() {
    return graphs().file.subgraphs().getFirst();
  }

  private Tensor at(List<Integer> tensors, int index) {
    if (index < 0 || index >= tensors.size())
      throw new IllegalArgumentException(
          "there is no tensor at " + index + ", only " + tensors.size());
    return new Tensor(new Port(0, tensors.get(index)));
  }

  private int indexOf(List<Integer> tensors, String name) {
    List<String> names = tensors.stream().map(at -> main().tensors().get(at).name()).toList();
    if (!names.contains(name))
      throw new IllegalArgumentException("'" + name + "' is not among " + names);
    return names.indexOf(name);
  }

  private Tensor named(Entry signature, Map<String, Integer> tensors, String name) {
    Integer at = tensors.get(name);
    if (at == null)
      throw new IllegalArgumentException("'" + name + "' is not among " + tensors.keySet());
    return new Tensor(new Port(signature.subgraph(), at));
  }

  private Entry signature(@Nullable String key) {
    List<Entry> all = graphs().file.signatures();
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

  private static <T> T asLiteRt(Supplier<T> work) {
    try {
      return TenonException.translating(work);
    } catch (TenonException e) {
      throw new IllegalArgumentException(e.getMessage(), e);
    }
  }
}
