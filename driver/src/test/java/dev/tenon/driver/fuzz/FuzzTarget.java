package dev.tenon.driver.fuzz;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.text.IrParser;
import dev.tenon.core.text.IrPrinter;
import dev.tenon.driver.LiteRt;
import dev.tenon.driver.run.Executable;
import dev.tenon.driver.run.Execution;
import dev.tenon.driver.run.Kernels;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.numpy.Npy;
import dev.tenon.formats.onnx.OnnxReader;
import dev.tenon.formats.onnx.proto.OnnxModel;
import dev.tenon.formats.stablehlo.read.HloModule;
import dev.tenon.formats.tflite.read.LiteReader;
import dev.tenon.formats.tflite.schema.Archive;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteParser;
import java.io.Writer;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** What is fuzzed. Given any bytes, each must return or throw a {@link Refusal}. */
enum FuzzTarget {
  TFLITE(Seeds::tflite, file -> print(tflite(file))),
  CHECKPOINT(Checkpoints::seeds, Checkpoints::read),
  MLIR_TEXT(Seeds::mlirText, file -> print(stablehlo(file))),
  MLIR_BYTECODE(Seeds::mlirBytecode, file -> print(stablehlo(file))),
  IR_TEXT(Seeds::irText, file -> print(ir(file))),
  NPY(Seeds::npy, FuzzTarget::npy),
  ONNX(Seeds::onnx, file -> print(onnx(file))),
  /** A model in any of those formats is evaluated, optimized, run on the engine and written. */
  RUN(Seeds::models, file -> run(model(file), Arrays.hashCode(file)));

  /** Low limits, under which a small file has no excuse for taking much memory or time. */
  static final Map<Limit, String> LIMITS =
      Map.of(
          Limit.TENSOR_BYTES,
          "1m",
          Limit.FOLDED_BYTES,
          "1m",
          Limit.ARENA_BYTES,
          "16m",
          Limit.OPERATORS,
          "20k",
          Limit.REPEATED_PARTS,
          "100k");

  /** A model may loop for ever, and then an interrupt must end the call. */
  private static final long LOOP_MILLIS = 500;

  private static final long MOST_ELEMENTS = 50_000;

  final Supplier<List<Supplier<byte[]>>> seeds;
  private final Consumer<byte[]> use;

  FuzzTarget(Supplier<List<Supplier<byte[]>>> seeds, Consumer<byte[]> use) {
    this.seeds = seeds;
    this.use = use;
  }

  /** False if the file is refused. Any exception is a finding. */
  boolean accepts(byte[] file) {
    try {
      use.accept(file);
      return true;
    } catch (Refusal refusal) {
      if (refusal.diagnostics().stream().anyMatch(each -> each.code() == Code.INTERNAL))
        throw refusal;
      return false;
    }
  }

  static Program tflite(byte[] file) {
    LiteModel model = LiteParser.parse(MemorySegment.ofArray(file));
    Archive.names(model.archive());
    return LiteReader.read(model, ReadOptions.WHOLE);
  }

  static Program stablehlo(byte[] file) {
    HloModule module = HloModule.parse(MemorySegment.ofArray(file), "model");
    module.operators();
    return module.read(ReadOptions.WHOLE);
  }

  private static Program onnx(byte[] file) {
    return OnnxReader.read(OnnxModel.read(Scratch.write("model.onnx", file)), ReadOptions.WHOLE);
  }

  private static Program ir(byte[] file) {
    return IrParser.parse(new String(file, UTF_8), "model");
  }

  private static Program model(byte[] file) {
    String start = new String(file, 0, Math.min(file.length, 8), ISO_8859_1);
    if (start.endsWith(LiteParser.MAGIC)) return tflite(file);
    if (start.startsWith("\b")) return onnx(file);
    return start.equals(IrParser.MAGIC) ? ir(file) : stablehlo(file);
  }

  /** Printing reads every constant, of which some are decoded only then. */
  private static void print(Program program) {
    IrPrinter.print(program, Writer.nullWriter());
  }

  private static void npy(byte[] file) {
    Tensor tensor = Npy.read(Scratch.write("array.npy", file)).resolved();
    if (tensor.count() > 0) tensor.format(tensor.count() - 1);
  }

  private static void run(Program program, long seed) {
    List<Value> values = new ArrayList<>();
    for (Block body : program.bodies()) {
      values.addAll(body.parameters());
      body.walk(operation -> values.addAll(operation.results()));
    }
    // A model that is merely large is slow with good reason.
    if (values.stream()
        .anyMatch(each -> each.shape().isStatic() && each.shape().count() > MOST_ELEMENTS)) return;
    // One stage's refusal must not hide the next, least of all the engine, whose code is unchecked.
    List<Refusal> refusals = new ArrayList<>();
    for (Kernels kernels : List.of(Kernels.REFERENCE, Kernels.AUTO)) {
      try (Executable model = new Executable(program, kernels, Map.of());
          Execution execution = model.open(1)) {
        call(execution, seed);
        if (kernels == Kernels.AUTO) LiteRt.bytes(model.program());
      } catch (Refusal refusal) {
        refusals.add(refusal);
      }
    }
    Refusal.throwIfAny(refusals);
  }

  private static void call(Execution execution, long seed) {
    Thread caller = Thread.currentThread();
    AtomicBoolean running = new AtomicBoolean(true);
    Runnable interrupt =
        () -> {
          synchronized (running) {
            if (running.get()) caller.interrupt();
          }
        };
    Future<?> alarm =
        ForkJoinPool.commonPool().schedule(interrupt, LOOP_MILLIS, TimeUnit.MILLISECONDS);
    try {
      Map<String, Tensor> inputs = execution.sampleInputs();
      execution.call(inputs);
      // Integers may be indices, sizes or axes, which no check of the file can foresee.
      Mutator mutator = new Mutator(seed);
      inputs.replaceAll(
          (_, each) ->
              each.dtype().isInteger() ? Tensor.ofLongs(each.type(), _ -> mutator.number()) : each);
      execution.call(inputs);
    } catch (CancellationException e) {
      if (!caller.isInterrupted()) throw e;
    } finally {
      synchronized (running) {
        running.set(false);
      }
      alarm.cancel(false);
      Thread.interrupted();
    }
  }
}
