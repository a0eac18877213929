package dev.tenon.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.management.ThreadMXBean;
import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Global;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps;
import dev.tenon.core.nn.Integers;
import dev.tenon.core.nn.Layers;
import dev.tenon.core.nn.Reductions;
import dev.tenon.core.nn.Variables;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.core.text.IrParser;
import dev.tenon.engine.run.EngineSession;
import dev.tenon.engine.x86.GuardedMemory;
import dev.tenon.engine.x86.Simulated;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

final class SessionTest {
  private final GuardedMemory memory = new GuardedMemory();
  private final Engine engine = new Engine(Backends.best(), memory);

  @AfterEach
  void everythingIsFreedOnClose() {
    engine.close();
    assertThat(memory.liveRegions()).isZero();
    assertThat(Thread.getAllStackTraces().keySet())
        .noneMatch(thread -> thread.getName().startsWith("tenon-worker"));
  }

  private EngineSession open(int threads) {
    return engine.open(new State(List.of()), threads);
  }

  private static Block dense(long depth) {
    Trial t = new Trial(0);
    Value x = t.b.parameter(new TensorType(DType.F32, Shape.of(Dim.UNKNOWN, Dim.of(depth))));
    return t.b.finish(
        List.of(
            t.b.emit(new Layers.FullyConnected(x, t.weights(0.1, 96, depth), t.weights(1, 96)))));
  }

  private static List<Tensor> data(long... sizes) {
    return List.of(new Trial(1).tensor(TensorType.of(DType.F32, sizes), 1));
  }

  private static void assertRight(EngineSession session, Block block, List<Tensor> inputs) {
    List<Tensor> expected = new Evaluator(new State(List.of())).run(block, inputs);
    List<Tensor> actual = session.run(block, inputs);
    for (int i = 0; i < expected.size(); i++)
      assertThat(Tolerance.F32.mismatch(actual.get(i), expected.get(i))).isEmpty();
  }

  @Test
  void oldPlansAreDroppedAsShapesChange() {
    Block block = dense(8);
    EngineSession session = open(1);
    for (int rows = 0; rows < 20; rows++) assertRight(session, block, data(rows, 8));
    int regions = memory.liveRegions();
    for (int rows = 20; rows < 60; rows++) assertRight(session, block, data(rows, 8));
    assertThat(memory.liveRegions()).isLessThanOrEqualTo(regions + 2);
  }

  @Test
  void aModelsWeightsArePackedOnceForAllItsSessions() {
    Trial t = new Trial(0);
    Tensor weights = t.tensor(TensorType.of(DType.F32, 96, 8), 1);
    AtomicInteger reads = new AtomicInteger();
    Tensor counted =
        Tensor.pending(
            weights.type(),
            "counted",
            List.of(),
            () -> {
              reads.incrementAndGet();
              return weights;
            });
    Value x = t.b.parameter(TensorType.of(DType.F32, 2, 8));
    Block block =
        t.b.finish(
            List.of(t.b.emit(new Layers.FullyConnected(x, Value.of(counted), t.weights(1, 96)))));
    try (Engine model = Engine.forOneModel(Backends.best(), memory)) {
      for (int request = 0; request < 40; request++) {
        reads.set(0);
        try (EngineSession session = model.open(new State(List.of()), 1)) {
          session.run(block, data(2, 8));
          assertThat(reads.get() > 0).isEqualTo(request == 0);
          assertRight(session, block, data(2, 8));
        }
      }
    }
  }

  @Test
  void whatNoSessionAsksForAgainIsFreed() {
    try (Engine model = Engine.forOneModel(Backends.best(), memory)) {
      int regions = 0;
      for (int depth = 1; depth <= 60; depth++) {
        try (EngineSession session = model.open(new State(List.of()), 1)) {
          assertRight(session, dense(depth), data(2, depth));
        }
        if (depth == 20) regions = memory.liveRegions();
      }
      assertThat(memory.liveRegions()).isPositive().isLessThanOrEqualTo(regions + 2);
    }
  }

  @Test
  void anInterruptedWorkerSleepsAndCancelsNothing() throws InterruptedException {
    Block block = IrParser.parseBlock(MAP.replace("SOURCE", "%x"));
    EngineSession session = open(2);
    assertRight(session, block, mapInputs(11, 1));
    Thread worker =
        Thread.getAllStackTraces().keySet().stream()
            .filter(each -> each.getName().startsWith("tenon-worker"))
            .findFirst()
            .orElseThrow();
    worker.interrupt();
    // A thread cannot sleep while its flag is set.
    for (int tries = 0; tries < 1000 && worker.isInterrupted(); tries++) Thread.sleep(10);
    assertThat(worker.isInterrupted()).isFalse();
    assertRight(session, block, mapInputs(11, 1));
  }

  @Test
  void aShapeThatDependsOnDataCutsThePlan() {
    Builder b = new Builder();
    Value x = b.parameter(new TensorType(DType.F32, Shape.of(Dim.UNKNOWN, Dim.of(6))));
    Value rows = b.parameter(TensorType.of(DType.I32));
    Value width = b.extent(x, List.of(0));
    Value flat = b.reshape(b.unary(ElementwiseOps.Unary.Kind.TANH, x), b.vector(rows, b.index(-1)));
    Value sums = b.reduce(Reductions.Reduce.Kind.SUM, flat, List.of(1), true);
    Block block = b.finish(List.of(b.broadcastTo(sums, b.vector(rows, width)), x));
    EngineSession session = open(1);
    for (int[] each : new int[][] {{4, 2}, {4, 3}, {5, 3}, {4, 2}})
      assertRight(
          session, block, List.of(data(each[0], 6).getFirst(), Tensor.scalar(DType.I32, each[1])));
  }

  @Test
  void aLoopMayGrowItsValues() {
    Builder b = new Builder();
    Value x = b.parameter(TensorType.of(DType.F32, 3));
    Block block =
        b.finish(
            Regions.loop(
                b,
                List.of(x),
                List.of(x.type().with(Shape.unknown(1))),
                (inner, carried) ->
                    List.of(
                        inner.less(inner.extent(carried.getFirst(), List.of(0)), inner.index(40))),
                (inner, carried) ->
                    List.of(inner.concat(List.of(inner.mul(carried.getFirst(), 0.5), x), 0))));
    assertRight(open(2), block, data(3));
  }

  @Test
  void stateIsUpdatedInPlaceButNoResultChangesLater() {
    TensorType type = TensorType.of(DType.F32, 3);
    Builder b = new Builder();
    Value before = b.emit(new Variables.ReadVariable("sum", type));
    b.emitAll(new Variables.WriteVariable(b.add(before, b.parameter(type)), "sum"));
    Block block = b.finish(List.of(before));
    EngineSession session =
        engine.open(new State(List.of(new Global("sum", type, Tensor.zeros(type)))), 1);
    List<Tensor> results =
        Stream.generate(
                () -> session.run(block, List.of(Tensor.floats(type.shape(), 1, 2, 3))).getFirst())
            .limit(3)
            .toList();
    assertThat(results.stream().map(Tensor::toFloats))
        .containsExactly(new float[3], new float[] {1, 2, 3}, new float[] {2, 4, 6});
  }

  @Test
  void anIndexOutOfRangeIsRefusedAndTheSessionGoesOn() {
    Block block =
        IrParser.parseBlock(
            "(%x: f32[4,2], %i: i32[2]) { %y = nn.gather %x, %i, axis=0, batchAxes=0 return %y }");
    EngineSession session = open(1);
    for (long bad : new long[] {4, -1, Integer.MAX_VALUE}) {
      assertThatThrownBy(
              () ->
                  session.run(
                      block, List.of(data(4, 2).getFirst(), Tensor.vector(DType.I32, 0, bad))))
          .isInstanceOf(Refusal.class)
          .hasMessageContaining(Long.toString(bad));
    }
    assertRight(session, block, List.of(data(4, 2).getFirst(), Tensor.vector(DType.I32, 3, 0)));
  }

  @Test
  void aTensorThatDoesNotFitTheWeightsNeverReachesAKernel() {
    assertThatThrownBy(() -> open(1).run(dense(8), data(2, 7))).isInstanceOf(Refusal.class);
  }

  @Test
  void sessionsShareWeightsAndRunSideBySide() throws Exception {
    Block block = dense(64);
    List<Tensor> inputs = data(200, 64);
    List<Tensor> expected = open(1).run(block, inputs);
    int first = memory.liveRegions();
    open(1).run(block, inputs);
    assertThat(memory.liveRegions() - first).as("a second session's regions").isEqualTo(first - 2);
    try (ExecutorService pool = Executors.newFixedThreadPool(4)) {
      List<Future<Set<List<Tensor>>>> all = new ArrayList<>();
      for (int threads = 1; threads <= 4; threads++) {
        EngineSession session = open(threads);
        all.add(
            pool.submit(
                () ->
                    Stream.generate(() -> session.run(block, inputs))
                        .limit(200)
                        .collect(Collectors.toSet())));
      }
      for (Future<Set<List<Tensor>>> each : all) assertThat(each.get()).containsExactly(expected);
    }
  }

  @Test
  void closingDuringACallIsSafe() throws Exception {
    Block block = dense(64);
    List<Tensor> inputs = data(200, 64);
    EngineSession session = open(2);
    CountDownLatch running = new CountDownLatch(3);
    try (ExecutorService pool = Executors.newSingleThreadExecutor()) {
      Future<?> caller =
          pool.submit(
              () -> {
                while (true) {
                  session.run(block, inputs);
                  running.countDown();
                }
              });
      running.await();
      engine.close();
      assertThatThrownBy(caller::get).cause().hasMessage("the session is closed");
    }
  }

  @Test
  void sixteenBitResultsAreExact() {
    Trial t = new Trial(0);
    TensorType type = new TensorType(DType.I16, Shape.of(40, 64), t.grid(DType.I16, 0.02));
    Value bias =
        Value.of(
            Tensor.zeros(new TensorType(DType.I64, Shape.of(64), Quantization.perTensor(1, 0))));
    Value x = t.b.parameter(type);
    Value y =
        t.b.emit(
            Integers.Quantized.of(
                new Layers.FullyConnected(x, t.quantizedWeights(DType.I8, 0, 64, 64), bias),
                DType.I16,
                t.grid(DType.I16, 0.04)));
    Block block =
        t.b.finish(
            List.of(
                t.b.emit(
                    Integers.Quantized.of(
                        new ElementwiseOps.Binary(ElementwiseOps.Binary.Kind.ADD, x, y),
                        DType.I16,
                        t.grid(DType.I16, 0.05)))));
    List<Tensor> inputs = List.of(t.tensor(type, 1));
    assertThat(open(1).run(block, inputs).getFirst().toLongs())
        .isEqualTo(new Evaluator(new State(List.of())).run(block, inputs).getFirst().toLongs());
  }

  private static final String MAP =
      """
      (%x: f32[11,64,32], %w: f32[32,48], %n: i32[], %step: i32[]) {
        %i, %a, %b = nn.while initial=[i32[][0], f32[11,64,48][0.0], f32[11,64,1][0.0]],
            condition=(%c: i32[], %ca: f32[11,64,48], %cb: f32[11,64,1]) {
          %go = nn.less %c, %n
          return %go
        }, body=(%k: i32[], %la: f32[11,64,48], %lb: f32[11,64,1]) {
          %row = nn.gather SOURCE, %k, axis=0, batchAxes=0
          %part = nn.slice %row, i32[2][0, 0], i32[2][64, 32]
          %product = nn.matmul %part, %w, transposeLhs=false, transposeRhs=false
          %t = nn.tanh %product
          %y = nn.expand_dims %t, axis=0
          %first = nn.slice %y, i32[3][0, 0, 0], i32[3][1, 64, 1]
          %at = nn.mul %k, %step
          %one = nn.reshape %at, i32[1][1]
          %begin = nn.concat data=[%one, i32[2][0, 0]], axis=0
          %na = nn.update_slice %la, %y, %begin
          %nb = nn.update_slice %lb, %first, %begin
          %next = nn.add %k, i32[][1]
          return %next, %na, %nb
        }
        return %i, %a, %b
      }
      """;

  private static List<Tensor> mapInputs(int iterations, int step) {
    return List.of(
        data(11, 64, 32).getFirst(),
        new Trial(2).tensor(TensorType.of(DType.F32, 32, 48), 0.2),
        Tensor.scalar(DType.I32, iterations),
        Tensor.scalar(DType.I32, step));
  }

  /** With a step of 0 or 3 the writes collide, and the last must win. */
  @ParameterizedTest
  @CsvSource({"0,1", "1,1", "2,1", "7,1", "11,1", "11,0", "10,3"})
  void independentIterationsRunSideBySide(int iterations, int step) {
    Block block = IrParser.parseBlock(MAP.replace("SOURCE", "%x"));
    List<Tensor> inputs = mapInputs(iterations, step);
    assertRight(open(2), block, inputs);
    Rig.Outcome alone = Rig.run(engine, block, inputs, 1, 1);
    try (Engine packed = new Engine(Backends.best())) {
      for (int threads : new int[] {2, 11}) {
        Rig.Outcome shared = Rig.run(packed, block, inputs, threads, 3);
        assertThat(shared.results()).isEqualTo(alone.results());
        assertThat(shared.kernels().contains("parallel loop")).isEqualTo(iterations > 0);
      }
    }
  }

  @Test
  void aLoopThatReadsItsOwnListRunsInTurn() {
    Block block = IrParser.parseBlock(MAP.replace("SOURCE", "%la"));
    assertRight(open(2), block, mapInputs(11, 1));
    assertThat(Rig.run(engine, block, mapInputs(11, 1), 2, 1).kernels())
        .doesNotContain("parallel loop");
  }

  @Test
  void aParallelLoopReportsItsFirstBadIndex() {
    Block block = IrParser.parseBlock(MAP.replace("SOURCE", "%x"));
    EngineSession session = open(11);
    assertThatThrownBy(() -> session.run(block, mapInputs(20, 1)))
        .isInstanceOf(Refusal.class)
        .hasMessageContaining("index 11 ");
    assertRight(session, block, mapInputs(11, 1));
  }

  @Test
  void aWarmCallIntoGivenMemoryAllocatesNothing() {
    Block block = IrParser.parseBlock(MAP.replace("SOURCE", "%x").replace("nn.mul", "nn.add"));
    List<Tensor> inputs = mapInputs(3, 1);
    EngineSession session = open(1);
    List<Tensor> expected = session.run(block, inputs);
    List<MemorySegment> targets =
        expected.stream().map(each -> new TensorBuffer(each.type()).bytes()).toList();
    var threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    long least = Long.MAX_VALUE;
    for (int call = 0; call < 100_000 && least > 0; call++) {
      long before = threads.getCurrentThreadAllocatedBytes();
      session.runInto(block, inputs, targets);
      least = Math.min(least, threads.getCurrentThreadAllocatedBytes() - before);
    }
    assertThat(least).isZero();
    for (int i = 0; i < targets.size(); i++)
      assertThat(targets.get(i).mismatch(expected.get(i).bytes())).isEqualTo(-1);
    assertThatThrownBy(() -> session.runInto(block, inputs, targets.reversed()))
        .hasMessageContaining("does not fit");
  }

  @Test
  void aTableGivesWhatItsFormulaDoes() {
    try (Engine with = new Engine(new Simulated(Simulated.MACHINES.get(1), memory), memory);
        Engine without = new Engine(new Simulated(Simulated.MACHINES.get(2), memory), memory)) {
      assertThat(List.of(with.machine().looksUp(), without.machine().looksUp()))
          .containsExactly(true, false);
      for (int seed = 0; seed < 40; seed++) {
        Trial t = new Trial(seed);
        Subject subject = seed % 2 == 0 ? Subject.QUANTIZED_SWISH : Subject.QUANTIZED_ELEMENTWISE;
        Block block = t.b.finish(List.of(subject.draw.apply(t)));
        assertThat(Rig.run(with, block, t.inputs, 1, 1).results())
            .isEqualTo(Rig.run(without, block, t.inputs, 1, 1).results());
      }
    }
  }
}
