package dev.tenon.compiler.quantize;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.quantize.calibrate.Distribution;
import dev.tenon.compiler.quantize.calibrate.Moments;
import dev.tenon.compiler.quantize.calibrate.Patches;
import dev.tenon.compiler.quantize.calibrate.Statistics;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.TensorType;
import java.util.Optional;

/** What is known of a program's values: scales from training, and statistics from calibration. */
record Evidence(Dataflow flow, Statistics statistics) {
  /** A number as large as this stands for infinity. */
  static final double HUGE = 1e30;

  private static final String PEAKS = "~peaks";

  boolean hasRange(Value value, DType storage) {
    return trained(value, storage).isPresent() || seen(value).isPresent();
  }

  Optional<Distribution> seen(Value value) {
    Value origin = Dataflow.origin(value);
    if (origin.isConstant())
      return Optional.of(Distribution.of(origin.tensor())).filter(Distribution::isFinite);
    return statistics
        .tensor(flow.key(origin))
        .filter(seen -> seen.isFinite() && seen.magnitude() < HUGE)
        .or(() -> statistics.assumed().filter(_ -> trained(origin, DType.I8).isEmpty()));
  }

  /** The same, if it tells apart the channels on the value's own last axis. */
  Optional<Distribution> seenByChannel(Value value) {
    for (Value x = value; x != Dataflow.origin(value); ) {
      Op move = requireNonNull(x.producer());
      x = move.operands().getFirst();
      if (!keepsChannels(move, x.rank())) return Optional.empty();
    }
    return seen(value).filter(seen -> seen.channels() > 1 && value.dim(-1).is(seen.channels()));
  }

  private static boolean keepsChannels(Op move, int rank) {
    return move instanceof Reshapes || (move instanceof Gather gather && gather.axis() < rank - 1);
  }

  /** The greatest element of each row of a softmax's input. */
  Optional<Distribution> peaks(Value value) {
    return statistics.tensor(peaksKey(flow, value)).filter(Distribution::isFinite);
  }

  static String peaksKey(Dataflow flow, Value value) {
    return flow.key(value) + PEAKS;
  }

  static boolean isPeaksKey(String key) {
    return key.endsWith(PEAKS);
  }

  Optional<Moments> moments(Operation operation, Patches patches) {
    return statistics.layer(flow.layerKey(operation)).filter(moments -> moments.describe(patches));
  }

  /** The grid that the model itself puts the value on, before it or after it. */
  Optional<Affine> trained(Value value, DType storage) {
    Optional<Affine> before =
        value.producer() instanceof Dequantize(var stored)
            ? inStorage(stored.type(), storage)
            : Optional.empty();
    return before.or(() -> demanded(value, storage));
  }

  /**
   * The grid that the value is rounded to later, if only ops that commute with rounding are
   * between.
   */
  Optional<Affine> demanded(Value value, DType storage) {
    Operation user = value.isConstant() ? null : flow.soleUser(value).orElse(null);
    if (user == null) return Optional.empty();
    if (user.op() instanceof Quantize) return inStorage(user.result().type(), storage);
    boolean commutes =
        switch (user.op()) {
          case Op.Moves _ -> user.results().size() == 1;
          case Clamp _ -> true;
          case Binary binary ->
              binary.kind() == Binary.Kind.MAXIMUM || binary.kind() == Binary.Kind.MINIMUM;
          case Pool pool -> pool.kind() == Pool.Kind.MAX;
          default -> false;
        };
    return commutes ? demanded(user.result(), storage) : Optional.empty();
  }

  /** The same grid as kernels of that storage take it: u8 is i8 less 128, and i16 is symmetric. */
  static Optional<Affine> inStorage(TensorType type, DType storage) {
    Quantization quantization = type.quantization();
    if (quantization == null || quantization.axis() >= 0 || type.dtype().bits() != storage.bits())
      return Optional.empty();
    Affine grid = Affine.of(type);
    int zero = (int) (grid.zero() - type.dtype().min() + storage.min());
    return storage == DType.I16 && zero != 0
        ? Optional.empty()
        : Optional.of(new Affine(storage, grid.scale(), zero));
  }
}
