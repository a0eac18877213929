package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.Selection.Form;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.Variables.ReadVariable;
import dev.tenon.core.nn.Variables.WriteVariable;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.TensorType;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * What a runtime or device can compute in integers. The solver knows nothing else about it.
 *
 * @param kernels by the op's mnemonic, or {@link #MOVES} for any op that only moves elements
 * @param legalize rewrites the float ops that the target lacks into those that it has, but spares
 *     those that the predicate accepts
 * @param runs the last word on an op, with its ranks, attributes and types
 * @param multipliesBlocks whether a dense layer with 4-bit weights should use LiteRT's own kernel
 *     for blocks
 */
public record Target(
    Map<Port, Kernel> kernels,
    BiFunction<Program, Predicate<Op>, Program> legalize,
    Predicate<Op> runs,
    boolean multipliesBlocks) {
  public Target(
      Map<Port, Kernel> kernels,
      BiFunction<Program, Predicate<Op>, Program> legalize,
      Predicate<Op> runs) {
    this(kernels, legalize, runs, false);
  }

  public static final String MOVES = "moves";

  /** A kernel's signature: its op, and the type of its activations. */
  public record Port(String op, DType storage) {}

  /** How the scale of a kernel's result depends on those of its operands. */
  public enum Scales {
    /** Each has its own. */
    FREE,
    /** All have one and the same. */
    SAME,
    /** The same, for a kernel that only compares the stored integers. */
    ORDINAL
  }

  /**
   * One integer kernel.
   *
   * @param fixed the only scale and zero point that the result can have
   * @param clamps whether it can apply a ReLU to its result
   * @param mostMultiplier the greatest factor from the operands' unit to the result's
   */
  public record Kernel(
      Scales scales, @Nullable Affine fixed, boolean clamps, double mostMultiplier) {}

  /** LiteRT's builtin kernels, within the narrower limits that XNNPACK sets on multipliers. */
  public static final Map<Port, Kernel> LITERT = litert();

  /** For a format that can express any op. */
  public static final Target ANY = new Target(LITERT, (program, _) -> program, _ -> true);

  private static Map<Port, Kernel> litert() {
    Map<Port, Kernel> table = new HashMap<>();
    BiConsumer<Kernel, String> narrow = (kernel, ops) -> add(table, DType.I8, kernel, ops);
    BiConsumer<Kernel, String> wide = (kernel, ops) -> add(table, DType.I16, kernel, ops);
    BiConsumer<Kernel, String> both = narrow.andThen(wide);
    Kernel free = new Kernel(Scales.FREE, null, false, Double.POSITIVE_INFINITY);
    Kernel rescaling = new Kernel(Scales.FREE, null, false, 100);
    both.accept(
        new Kernel(Scales.FREE, null, true, 100),
        "conv depthwise_conv fully_connected add sub mul");
    both.accept(rescaling, "transposed_conv matmul reduce_mean abs");
    both.accept(free, "exp log rsqrt");
    narrow.accept(rescaling, "hard_swish prelu reduce_sum");
    narrow.accept(free, "gelu gelu_tanh elu squared_difference");
    both.accept(
        new Kernel(Scales.SAME, null, false, 1),
        MOVES
            + " clamp maximum minimum select max_pool average_pool reduce_max reduce_min "
            + "resize_bilinear resize_nearest space_to_batch if case while read_variable "
            + "write_variable");
    both.accept(new Kernel(Scales.ORDINAL, null, false, 1), "top_k arg_max arg_min");
    narrow.accept(fixed(DType.I8, 1f / 256, -128), "sigmoid softmax");
    narrow.accept(fixed(DType.I8, 1f / 128, 0), "tanh l2_normalize");
    narrow.accept(fixed(DType.I8, 1f / 16, 127), "log_softmax");
    wide.accept(fixed(DType.I16, 1f / 32768, 0), "sigmoid softmax tanh");
    return Map.copyOf(table);
  }

  private static Kernel fixed(DType storage, float scale, int zero) {
    return new Kernel(
        Scales.FREE, new Affine(storage, scale, zero), false, Double.POSITIVE_INFINITY);
  }

  private static void add(Map<Port, Kernel> table, DType storage, Kernel kernel, String ops) {
    for (String op : ops.split(" ", -1)) {
      Kernel old = table.put(new Port(op.equals(MOVES) ? op : "nn." + op, storage), kernel);
      if (old != null) throw new IllegalArgumentException(op + " has two kernels for " + storage);
    }
  }

  Optional<Kernel> kernel(Op op, DType storage) {
    return Optional.ofNullable(
        kernels.get(new Port(op instanceof Op.Moves ? MOVES : op.mnemonic(), storage)));
  }

  /** Whether it lacks the 16-bit arithmetic that repairs what 8 bits cannot hold. */
  public boolean hasOnlyBytes() {
    Value x = Value.parameter(TensorType.of(DType.F32, 1, 8));
    return !takes(new Binary(Binary.Kind.MUL, x, x), DType.I16);
  }

  /** Whether a kernel takes a float op, with its ranks and attributes, once it is quantized. */
  boolean takes(Op op, DType storage) {
    boolean plumbing =
        !op.regions().isEmpty() || op instanceof ReadVariable || op instanceof WriteVariable;
    return kernel(op, storage)
        .filter(
            kernel ->
                plumbing || runs.test(IntegerOps.trial(op, new Form(kernel, storage, null, null))))
        .isPresent();
  }
}
