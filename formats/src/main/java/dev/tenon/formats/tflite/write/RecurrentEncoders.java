package dev.tenon.formats.tflite.write;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Recurrences.Lstm;
import dev.tenon.core.nn.Recurrences.LstmCell;
import dev.tenon.core.nn.Recurrences.Nonlinearity;
import dev.tenon.core.nn.Recurrences.Recurrent;
import dev.tenon.core.nn.Recurrences.Rnn;
import dev.tenon.core.nn.Recurrences.Svdf;
import dev.tenon.core.nn.Variables.ReadVariable;
import dev.tenon.core.nn.Variables.WriteVariable;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.Options;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.stream.Stream;

/** Encoders of recurrent layers, which keep their state in variable tensors of their own. */
final class RecurrentEncoders {

  private RecurrentEncoders() {}

  /** A layer that keeps its state to itself. The state's operands only give its types. */
  @Mnemonic("lite.stateful")
  public record Stateful(Recurrent op) implements Op.Single {
    @Override
    public TensorType infer() {
      return op.inferAll().getFirst();
    }

    @Override
    public Effect effect() {
      return Effect.WRITES;
    }
  }

  /** Hides each global that starts at zero, and that only one layer reads and writes. */
  static Program internalize(Program program) {
    List<Operation> operations = new ArrayList<>();
    program.bodies().forEach(body -> body.walk(operations::add));
    if (operations.stream().noneMatch(each -> each.op() instanceof Recurrent)) return program;
    Map<String, List<Op>> accesses = new HashMap<>();
    for (Operation operation : operations) {
      switch (operation.op()) {
        case ReadVariable read ->
            accesses.computeIfAbsent(read.name(), _ -> new ArrayList<>()).add(read);
        case WriteVariable write ->
            accesses.computeIfAbsent(write.name(), _ -> new ArrayList<>()).add(write);
        default -> {}
      }
    }
    Map<Value, Integer> uses = new HashMap<>();
    program.bodies().forEach(body -> uses.putAll(body.useCounts()));
    Map<String, Tensor> zeros = new HashMap<>();
    program.globals().stream()
        .filter(global -> isZero(global.initial()))
        .forEach(global -> zeros.put(global.name(), global.initial()));
    Set<String> hidden = new HashSet<>();
    for (Operation operation : operations) {
      if (!(operation.op() instanceof Recurrent layer)) continue;
      List<String> own = new ArrayList<>();
      for (int i = 0; i < layer.state().size(); i++) {
        Value before = layer.state().get(i);
        Value after = operation.results().get(i + 1);
        if (before.producer() instanceof ReadVariable read
            && zeros.containsKey(read.name())
            && List.of(read, new WriteVariable(after, read.name()))
                .equals(accesses.get(read.name()))
            && uses.getOrDefault(before, 0) == 1
            && uses.getOrDefault(after, 0) == 1) {
          own.add(read.name());
        }
      }
      if (own.size() == layer.state().size()) hidden.addAll(own);
    }
    zeros.keySet().retainAll(hidden);
    Program copy = program.mapBodies(body -> new Hiding(zeros).copy(body, body.parameterTypes()));
    return new Program(
        copy.signatures(),
        program.globals().stream().filter(global -> !hidden.contains(global.name())).toList());
  }

  /** The runtime starts only an i8 tensor at its zero point. */
  private static boolean isZero(Tensor initial) {
    TensorType type = initial.type();
    int zero = type.isQuantized() && type.dtype() == DType.I8 ? Affine.of(type).zero() : 0;
    return type.dtype().isReal() && initial.allMatch(x -> x == zero);
  }

  private static final class Hiding extends Copier {
    private final Map<String, Tensor> hidden;
    private final Set<Value> standIns = new HashSet<>();

    Hiding(Map<String, Tensor> hidden) {
      this.hidden = hidden;
    }

    @Override
    protected List<Value> emit(Op op, Builder b) {
      if (op instanceof WriteVariable write && hidden.containsKey(write.name())) return List.of();
      if (op instanceof ReadVariable read && hidden.containsKey(read.name())) {
        Value standIn = Value.of(hidden.get(read.name()));
        standIns.add(standIn);
        return List.of(standIn);
      }
      return op instanceof Recurrent layer && standIns.containsAll(layer.state())
          ? Stream.concat(Stream.of(b.emit(new Stateful(layer))), layer.state().stream()).toList()
          : b.emitAll(op);
    }
  }

  @Encodes
  static EncodedOperator stateful(Stateful stateful, List<TensorType> unused) {
    Recurrent op = stateful.op();
    EncodedOperator encoding =
        switch (op) {
          case Lstm lstm -> lstm(lstm);
          case Rnn rnn ->
              options(
                      EncodedOperator.of(
                          op.input().rank() == 2
                              ? Builtin.RNN
                              : Builtin.UNIDIRECTIONAL_SEQUENCE_RNN,
                          rnn.operands()),
                      rnn.activation(),
                      rnn.asymmetric())
                  .versionIf(rnn.weights().dtype() == DType.I8, rnn.asymmetric() ? 3 : 2);
          case Svdf svdf ->
              options(
                      EncodedOperator.of(Builtin.SVDF, svdf.operands()),
                      svdf.activation(),
                      svdf.asymmetric())
                  .with("rank", svdf.rank())
                  .versionIf(
                      svdf.features().dtype() == DType.I8,
                      svdf.input().dtype() == DType.I8 ? 3 : svdf.asymmetric() ? 4 : 2);
          default -> throw new IllegalArgumentException(op.mnemonic());
        };
    if (op.input().rank() == 3) encoding = encoding.with("time_major", op.timeMajor());
    for (Value state : op.state()) encoding = encoding.linked(new Link.Memory(state));
    return encoding;
  }

  private static EncodedOperator lstm(Lstm op) {
    boolean sequence = op.input().rank() == 3;
    List<Optional<Value>> inputs = new ArrayList<>(List.of(Optional.of(op.input())));
    BiConsumer<List<Value>, Integer> gates =
        (values, places) -> {
          inputs.addAll(Collections.nCopies(places - values.size(), Optional.empty()));
          values.forEach(each -> inputs.add(Optional.of(each)));
        };
    gates.accept(op.weights(), 4);
    gates.accept(op.recurrent(), 4);
    gates.accept(op.peepholes(), 3);
    gates.accept(op.biases(), 4);
    gates.accept(op.projection(), op.projection().size());
    gates.accept(op.state(), 4 - op.projection().size());
    gates.accept(op.norms(), 4);
    boolean hybrid = op.input().dtype() == DType.F32 && op.weights().getFirst().dtype() == DType.I8;
    EncodedOperator encoding =
        options(
                new EncodedOperator(
                    Options.of(sequence ? Builtin.UNIDIRECTIONAL_SEQUENCE_LSTM : Builtin.LSTM),
                    inputs,
                    1),
                op.activation(),
                op.asymmetric())
            .with("cell_clip", op.cellClip())
            .with("proj_clip", op.projectionClip())
            .versionIf(hybrid, (sequence ? 2 : 3) + (op.asymmetric() ? 1 : 0));
    if (op.recurrent().stream().anyMatch(each -> each.rank() == 1)) {
      EncodedOperator.require(sequence, "single LSTM step with diagonal weights");
      encoding = encoding.with("diagonal_recurrent_tensors", true).versionIf(true, 4);
    }
    for (TensorType inner : op.inner()) encoding = encoding.linked(new Link.Intermediate(inner));
    return encoding;
  }

  @Encodes
  static EncodedOperator cell(LstmCell op, List<TensorType> unused) {
    // The kernel writes the new state over the old, so that must be a tensor of its own.
    EncodedOperator.require(
        !op.hidden().isConstant() && !op.cell().isConstant(), "basic LSTM with a constant state");
    return options(EncodedOperator.of(Builtin.LSTM, op.operands()), Nonlinearity.TANH, false)
        .with("kernel_type", 1)
        .versionIf(true, 2);
  }

  private static EncodedOperator options(
      EncodedOperator encoding, Nonlinearity activation, boolean asymmetric) {
    return encoding
        .with("activation", activation.ordinal())
        .with("asymmetric_quantize_inputs", asymmetric);
  }
}
