package dev.tenon.engine.lower;

import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.IntegerLstm;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layout;
import dev.tenon.core.nn.Recurrences.Lstm;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.memory.Buffer;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.PlanBuilder;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.List;
import java.util.function.IntToLongFunction;
import java.util.stream.Stream;

/**
 * The integer LSTM. A rounding error in its state would grow from step to step, so it keeps the
 * reference's arithmetic, and only has its sums, which are exact, made by tuned kernels.
 */
final class LstmSteps {
  /** Floats hold the sum of this many products of bytes exactly. */
  private static final long EXACT_IN_FLOATS = (1 << 24) / (255 * 128);

  private final Lstm op;
  private final PlanSite site;
  private final Encoding centred;
  private final IntegerLstm arithmetic;
  private final int batch;

  /** The step in time that the loop is at. */
  private long time;

  private LstmSteps(Lstm op, PlanSite site, Encoding centred) {
    this.op = op;
    this.site = site;
    this.centred = centred;
    arithmetic = new IntegerLstm(op);
    batch = (int) op.batch().size();
  }

  @Plans
  static boolean lstm(Lstm op, PlanSite site) {
    Encoding centred =
        site.builder.machine().dot() == Machine.Dot.NONE ? Encoding.F32 : Encoding.I16;
    List<Value> changing = List.of(op.input(), op.hidden(), op.cell());
    if (!op.input().type().isQuantized()
        || !op.operands().stream().allMatch(x -> x.isConstant() || changing.contains(x))
        || (centred.equals(Encoding.F32)
            && changing.stream().anyMatch(x -> x.shape().size(-1) > EXACT_IN_FLOATS))) return false;
    new LstmSteps(op, site, centred).add();
    return true;
  }

  private void add() {
    View input = site.copies.dense(site.storage.view(op.input(), centred));
    View inputSums =
        multiply(input.as(input.count() / input.size(-1), input.size(-1)), op.weights());
    long steps = inputSums.size(0) / batch;
    View hidden = site.copies.copy(site.view(op.hidden()), centred);
    View cell = site.copies.copy(site.storage.plain(op.cell()).with(Encoding.I16), Encoding.I16);
    View output = View.allocate(centred, inputSums.size(0), hidden.size(1));
    site.java("lstm", List.of(output.buffer()), () -> time = 0);

    int start = site.builder.position();
    View recurrentSums = multiply(hidden, op.recurrent());
    View inner = op.projection().isEmpty() ? hidden : View.allocate(centred, cell.sizes());
    int zero = Affine.of(op.hidden().type()).zero();
    IntToLongFunction row =
        sequence -> op.timeMajor() ? time * batch + sequence : sequence * steps + time;
    int[] fromInput = new int[(int) inputSums.size(1)];
    int[] fromHidden = new int[fromInput.length];
    int[] state = new int[(int) cell.size(1)];
    int[] gated = new int[state.length];
    site.java(
        "lstm",
        buffers(inputSums, recurrentSums, cell, inner),
        () -> {
          for (int sequence = 0; sequence < batch; sequence++) {
            read(inputSums, row.applyAsLong(sequence), fromInput);
            read(recurrentSums, sequence, fromHidden);
            read(cell, sequence, state);
            arithmetic.update(fromInput, fromHidden, state, gated);
            write(state, 0, cell, sequence);
            write(gated, inner == hidden ? zero : 0, inner, sequence);
          }
        });
    if (inner != hidden) project(inner, hidden, zero);
    site.builder.jump(
        site.info("jump", 0),
        buffers(hidden, output),
        () -> {
          long bytes = hidden.bytes() / batch;
          for (int sequence = 0; sequence < batch; sequence++) {
            MemorySegment.copy(
                hidden.buffer().memory(),
                sequence * bytes,
                output.buffer().memory(),
                row.applyAsLong(sequence) * bytes,
                bytes);
          }
          return ++time < steps ? start : PlanBuilder.NEXT;
        });
    site.builder.closeLoop(site.info("jump", 0), start);

    // The output has the state's stored numbers, whatever zero point it is said to have.
    List<Value> results = site.operation().results();
    Encoding shifted = new Encoding(centred.storage(), Affine.of(op.element()).zero() - zero);
    Encoding declared = Encoding.of(op.element());
    site.storage.bind(
        results.get(0),
        site.copies.copy(output.with(shifted), declared).as(results.get(0).shape().sizes()));
    site.storage.bind(results.get(1), hidden);
    site.storage.bind(results.get(2), cell.with(Encoding.of(op.cell().type())));
  }

  private void project(View inner, View hidden, int zero) {
    View sums = multiply(inner, op.projection().subList(0, 1));
    int[] from = new int[(int) hidden.size(1)];
    int[] to = new int[from.length];
    site.java(
        "lstm",
        buffers(sums, hidden),
        () -> {
          for (int sequence = 0; sequence < batch; sequence++) {
            read(sums, sequence, from);
            arithmetic.project(from, to);
            write(to, zero, hidden, sequence);
          }
        });
  }

  /**
   * The sums of rows with all the matrices, one after another. Integer products leave them as i32.
   */
  private View multiply(View rows, List<Value> matrices) {
    List<Value> stored =
        matrices.stream()
            .map(matrix -> Value.of(matrix.tensor().as(matrix.type().with(DType.I8))))
            .toList();
    Weights filter =
        new Weights(
            Evaluator.fold(new Layout.Concat(stored, 0)).getFirst(), Quantization.perTensor(1, 0));
    long channels = filter.stored().shape().size(0);
    View sums =
        View.allocate(
            centred.equals(Encoding.F32) ? centred : new Encoding(DType.I32, 0),
            rows.size(0),
            channels);
    site.add(
        Gemm.kernel(centred),
        2 * rows.count() * channels,
        Gemm.of(site.builder, GemmInput.of(rows), filter, 0, channels)
            .tasks(BoundEpilogue.plain(sums)));
    return sums;
  }

  private static List<Buffer> buffers(View... views) {
    return Stream.of(views).map(View::buffer).toList();
  }

  private static void read(View matrix, long row, int[] into) {
    MemorySegment memory = matrix.buffer().memory();
    long first = row * into.length;
    switch (matrix.encoding().storage()) {
      case I32 -> MemorySegment.copy(memory, ValueLayout.JAVA_INT, 4 * first, into, 0, into.length);
      case I16 -> {
        for (int i = 0; i < into.length; i++)
          into[i] = memory.getAtIndex(ValueLayout.JAVA_SHORT, first + i);
      }
      default -> {
        for (int i = 0; i < into.length; i++)
          into[i] = (int) memory.getAtIndex(ValueLayout.JAVA_FLOAT, first + i);
      }
    }
  }

  private static void write(int[] values, int zero, View matrix, long row) {
    MemorySegment memory = matrix.buffer().memory();
    long first = row * values.length;
    boolean narrow = matrix.encoding().bytes() == 2;
    for (int i = 0; i < values.length; i++) {
      if (narrow) memory.setAtIndex(ValueLayout.JAVA_SHORT, first + i, (short) (values[i] - zero));
      else memory.setAtIndex(ValueLayout.JAVA_FLOAT, first + i, (float) (values[i] - zero));
    }
  }
}
