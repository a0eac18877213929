package dev.tenon.driver;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.tenon.core.build.Assertions;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.PackedBytes;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tflite.read.LiteReader;
import dev.tenon.formats.tflite.schema.Buffers;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteParser;
import dev.tenon.formats.tflite.schema.LiteSerializer;
import dev.tenon.formats.tflite.write.LiteWriter;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.nio.file.Path;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.Loader;
import org.bytedeco.javacpp.Pointer;
import org.bytedeco.tensorflowlite.BuiltinOpResolver;
import org.bytedeco.tensorflowlite.BuiltinOpResolverWithoutDefaultDelegates;
import org.bytedeco.tensorflowlite.FlatBufferModel;
import org.bytedeco.tensorflowlite.Interpreter;
import org.bytedeco.tensorflowlite.InterpreterBuilder;
import org.bytedeco.tensorflowlite.MutableOpResolver;
import org.bytedeco.tensorflowlite.OpResolver;
import org.bytedeco.tensorflowlite.Subgraph;
import org.bytedeco.tensorflowlite.TfLiteTensor;
import org.bytedeco.tensorflowlite.global.tensorflowlite;

/**
 * A .tflite on the real LiteRT, which keeps its state between calls. Where LiteRT refuses a file or
 * a call it prints why, and this throws {@link IllegalStateException}.
 */
public final class LiteRt implements AutoCloseable {
  /** Which of LiteRT's kernels run. */
  public enum Resolver {
    /** What an application gets: XNNPACK where it applies. */
    STOCK,
    /** The optimized kernels, with no delegate. */
    BUILTIN,
    /** The reference kernels, and the builtin ones for the operator versions that they omit. */
    REFERENCE
  }

  private static final Map<Resolver, OpResolver> RESOLVERS = new EnumMap<>(Resolver.class);

  private final LiteModel parsed;
  private final BytePointer bytes;
  private final FlatBufferModel model;
  private final Interpreter interpreter = new Interpreter((Pointer) null);

  public LiteRt(byte[] file, Resolver resolver) {
    parsed = LiteParser.parse(MemorySegment.ofArray(file));
    bytes = new BytePointer(file);
    model = FlatBufferModel.VerifyAndBuildFromBuffer(bytes, file.length);
    check(model == null || model.isNull() ? 1 : 0, "verify the file");
    try (InterpreterBuilder builder = new InterpreterBuilder(model, resolver(resolver))) {
      check(builder.apply(interpreter, 1), "load the file");
    }
  }

  /** Writes the program as it is, and runs its first signature once on the stock runtime. */
  public static List<Tensor> run(Program program, List<Tensor> inputs) {
    try (LiteRt runtime = new LiteRt(bytes(program), Resolver.STOCK)) {
      return runtime.call(program.signatures().getFirst().name(), inputs);
    }
  }

  public static byte[] bytes(Program program) {
    return bytes(LiteWriter.write(Assertions.removed(program), WriteOptions.DEFAULT));
  }

  public static byte[] bytes(LiteModel model) {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    try {
      LiteSerializer.write(model, out);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return out.toByteArray();
  }

  /** Inputs and outputs are in the signature's order. The outputs carry no scales. */
  public List<Tensor> call(String signature, List<Tensor> inputs) {
    LiteModel.Entry entry =
        LiteReader.entries(parsed).stream()
            .filter(each -> each.name().equals(signature))
            .findFirst()
            .orElseThrow();
    Subgraph graph = interpreter.subgraph(entry.subgraph());
    List<Integer> slots = List.copyOf(entry.inputs().values());
    for (int i = 0; i < slots.size(); i++) {
      int[] sizes =
          LongStream.of(inputs.get(i).shape().sizes()).mapToInt(Math::toIntExact).toArray();
      check(graph.ResizeInputTensor(slots.get(i), sizes), "resize an input");
    }
    check(
        entry.subgraph() == 0 ? interpreter.AllocateTensors() : graph.AllocateTensors(),
        "prepare the operators");
    for (int i = 0; i < slots.size(); i++) write(inputs.get(i), graph.tensor(slots.get(i)));
    check(graph.Invoke(), "run");
    List<Slot> tensors = parsed.subgraphs().get(entry.subgraph()).tensors();
    return entry.outputs().values().stream()
        .map(at -> read(graph.tensor(at), tensors.get(at).type().dtype()))
        .toList();
  }

  private static void write(Tensor input, TfLiteTensor slot) {
    byte[] data = PackedBytes.pack(input).toArray(JAVA_BYTE);
    if (input.dtype() == DType.STRING) tensorflowlite.TfLiteTensorRealloc(data.length, slot);
    check(slot.bytes() == data.length ? 0 : 1, "take an input of " + input.type());
    if (data.length > 0) slot.data().raw().put(data);
  }

  private static Tensor read(TfLiteTensor slot, DType dtype) {
    Shape shape = Shape.generate(slot.dims().size(), axis -> Dim.of(slot.dims().data(axis)));
    byte[] data = new byte[Math.toIntExact(slot.bytes())];
    if (data.length > 0) slot.data().raw().get(data);
    return Buffers.decode(new TensorType(dtype, shape), MemorySegment.ofArray(data));
  }

  private static void check(int status, String step) {
    if (status != 0) throw new IllegalStateException("LiteRT could not " + step);
  }

  private static synchronized OpResolver resolver(Resolver kind) {
    return RESOLVERS.computeIfAbsent(
        kind,
        _ ->
            switch (kind) {
              case STOCK -> new BuiltinOpResolver();
              case BUILTIN -> new BuiltinOpResolverWithoutDefaultDelegates();
              case REFERENCE -> reference();
            });
  }

  /** The native library has this resolver, but JavaCPP has no class for it. */
  @SuppressWarnings("restricted")
  private static OpResolver reference() {
    SymbolLookup library =
        SymbolLookup.libraryLookup(Path.of(Loader.load(tensorflowlite.class)), Arena.global());
    MemorySegment object = Arena.global().allocate(4096, 16);
    try {
      Linker.nativeLinker()
          .downcallHandle(
              library.findOrThrow("_ZN6tflite3ops7builtin20BuiltinRefOpResolverC1Ev"),
              FunctionDescriptor.ofVoid(ADDRESS))
          .invokeExact(object);
    } catch (Throwable e) {
      throw new IllegalStateException(e);
    }
    MutableOpResolver both = new BuiltinOpResolverWithoutDefaultDelegates();
    both.AddAll(
        new MutableOpResolver(
            new Pointer() {
              {
                address = object.address();
              }
            }));
    return both;
  }

  @Override
  public void close() {
    interpreter.close();
    model.close();
    bytes.close();
  }
}
