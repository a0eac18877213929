package dev.tenon.formats.tflite.write;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.build.Inliner;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.decompose.Alternatives;
import dev.tenon.core.decompose.SpelledBlocks;
import dev.tenon.core.device.Hardware;
import dev.tenon.core.device.Instruction;
import dev.tenon.core.device.OperatorSet;
import dev.tenon.core.device.Release;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Integers.Requantize;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.rewrite.Legalizer;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.rewrite.Trace;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tflite.schema.Builtin;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Where a .tflite must run.
 *
 * @param runtime the oldest release, or null for the stock one
 * @param hardware the device that the operators are chosen for, or null for the CPU
 */
public record LiteTarget(@Nullable Release runtime, @Nullable Hardware hardware)
    implements OperatorSet {
  public static final LiteTarget STOCK = new LiteTarget(null, null);

  /** An operator that the target does not take as it is. */
  public record Leftover(String operator, String reason, Location location) {}

  /** Holds the rules, so that a conversion for the stock runtime never loads them. */
  private static final class Rules {
    static final List<Rule> EXACT = Lists.concat(Alternatives.RULES, Expansions.RULES);
    static final List<Rule> ALL = Lists.concat(EXACT, Alternatives.IN_FLOATS);
  }

  public static LiteTarget of(WriteOptions options) {
    return new LiteTarget(options.minRuntime(), options.hardware());
  }

  /** Whether the whole model must run on the hardware. */
  public boolean isStandalone() {
    return hardware != null && hardware.standalone();
  }

  /**
   * Whether the user has named a runtime with a kernel for weights in blocks. The stock one may be
   * older.
   */
  public boolean promisesBlocks() {
    return hardware == null
        && runtime != null
        && !runtime.isBefore(Release.parse(KernelHistory.BLOCKS_SINCE));
  }

  /** Whether a composite can be written. If not, its decomposition takes its place. */
  public boolean hasComposites() {
    return !isStandalone()
        && (runtime == null
            || !runtime.isBefore(Release.parse(Legality.since(Builtin.STABLEHLO_COMPOSITE, 1))));
  }

  /** Rewrites what the target lacks. An op that cannot be helped stays. */
  public Program legalize(Program program) {
    return legalize(XnnpackGuards.rewriter().apply(program), _ -> false);
  }

  /** For the quantizer, which has a use for some ops as they are, and none for guards on floats. */
  public Program legalize(Program program, Predicate<Op> spared) {
    if (equals(STOCK)) return Expansions.rewriter(spared).apply(program);
    // The stock way to change a scale uses casts that few others have, so the fitter chooses one.
    Program stock =
        Expansions.rewriter(spared.or(op -> op instanceof Requantize))
            .apply(hasComposites() ? program : program.mapBodies(Inliner::apply));
    return stock.mapBodies(
        body -> {
          // Floats are only for what must change; a delegate can leave an operator to the CPU.
          Block legal = new Legalizer(Rules.ALL, spared.or(this::isAllowed)).apply(body);
          return hardware == null
              ? Alternatives.TIDY.apply(legal, Trace.NONE)
              : fit(legal, hardware);
        });
  }

  /** Whether the op can be written, with no change to its arithmetic. The quantizer asks this. */
  public boolean runs(Op op) {
    if (!Encoders.isLegal(op) || mixesUpRows(op)) return false;
    if (equals(STOCK)) return true;
    // Eight bits pay on the CPU too, but sixteen are not worth leaving a delegate for.
    boolean wide =
        op.inferAll().stream().anyMatch(type -> type.isQuantized() && type.dtype() == DType.I16);
    Hardware device = hardware;
    return new Legalizer(
            Rules.EXACT, wide && device != null ? each -> isTaken(each, device) : this::isAllowed)
        .fits(op);
  }

  /** The hybrid BATCH_MATMUL takes another row's scale if an operand has several batch axes. */
  private static boolean mixesUpRows(Op op) {
    return op instanceof Hybrid(MatMul product, _)
        && product.operands().stream()
            .anyMatch(
                x ->
                    x.shape().slice(0, x.rank() - 2).dims().stream()
                            .filter(dim -> !dim.is(1))
                            .count()
                        > 1);
  }

  @Override
  public Block fit(Block block, Hardware device) {
    return Alternatives.TIDY.apply(
        new Legalizer(Rules.EXACT, op -> isTaken(op, device)).apply(block), Trace.NONE);
  }

  private boolean isTaken(Op op, Hardware device) {
    if (!isAllowed(op)) return false;
    Instruction instruction = instruction(op);
    return device.objection(instruction).isEmpty()
        && !device.avoided().contains(instruction.name());
  }

  private boolean isAllowed(Op op) {
    if (!Encoders.isLegal(op)) return false;
    if (runtime == null && !isStandalone()) return true;
    List<TensorType> results = op.inferAll();
    EncodedOperator encoding = Encoders.encode(op, results);
    return tooNew(encoding, results).isEmpty() && lacking(encoding, results).isEmpty();
  }

  /** Why the operator may not be written, given that the stock runtime has it. */
  Optional<Refusal> refusal(Operation operation, EncodedOperator encoding) {
    List<TensorType> results = operation.resultTypes();
    return tooNew(encoding, results)
        .map(
            need -> {
              Release least = leastRuntime(operation.op(), need.since());
              return Code.NOT_CONVERTIBLE
                  .refuse(
                      "%s needs runtime %s, and cannot be rewritten for %s",
                      need.what().replaceFirst(" version 1$", ""), least, requireNonNull(runtime))
                  .hint("use " + Setting.MIN_RUNTIME.to(least) + " or later, or change that part");
            })
        .or(
            () ->
                lacking(encoding, results)
                    .map(
                        why ->
                            Code.NOT_CONVERTIBLE
                                .refuse("%s", why)
                                .hint(
                                    "change that part, or cut it off with "
                                        + Setting.INPUTS
                                        + " or "
                                        + Setting.OUTPUTS)))
        .map(refusal -> refusal.at(operation.location()));
  }

  private Optional<KernelHistory.Need> tooNew(EncodedOperator encoding, List<TensorType> results) {
    if (runtime == null) return Optional.empty();
    KernelHistory.Need need =
        KernelHistory.of(
            encoding.builtin(),
            Legality.version(encoding, results),
            instruction(encoding, results));
    return runtime.isBefore(need.since()) ? Optional.of(need) : Optional.empty();
  }

  /** A rewrite may bring the op within reach of a release before its own. */
  private Release leastRuntime(Op op, Release own) {
    return Stream.iterate(requireNonNull(runtime).next(), each -> each.isBefore(own), Release::next)
        .filter(
            each -> new Legalizer(Rules.ALL, new LiteTarget(each, hardware)::isAllowed).fits(op))
        .findFirst()
        .orElse(own);
  }

  private Optional<String> lacking(EncodedOperator encoding, List<TensorType> results) {
    if (hardware == null || !hardware.standalone()) return Optional.empty();
    Instruction instruction = instruction(encoding, results);
    return hardware
        .objection(instruction)
        .map(why -> hardware.name() + " cannot run " + instruction.name() + ": " + why);
  }

  /**
   * The quantized operators that {@link #legalize} turns into float ones, in a program that can be
   * written.
   */
  public List<Leftover> widened(Program program) {
    List<Leftover> widened = new ArrayList<>();
    if (runtime == null && !isStandalone()) return widened;
    Legalizer exact = new Legalizer(Rules.EXACT, this::isAllowed);
    for (Block body :
        Expansions.rewriter(op -> op instanceof Requantize)
            .apply(RecurrentEncoders.internalize(program.mapBodies(Inliner::apply)))
            .bodies()) {
      body.walk(
          each -> {
            if (each.operands().stream().anyMatch(x -> x.type().isQuantized())
                && !(each.op() instanceof Requantize)
                && !exact.fits(each.op()))
              widened.add(
                  new Leftover(
                      instruction(each.op()).name(),
                      "the target has no such quantized kernel",
                      each.location()));
          });
    }
    return widened;
  }

  @Override
  public Map<Operation, Instruction> instructions(Block block) {
    Map<Value, Operation> clamps = SubgraphWriter.clamps(block);
    Map<Operation, Instruction> instructions = new LinkedHashMap<>();
    Set<Operation> fused = new HashSet<>();
    List<Refusal> problems = new ArrayList<>();
    for (Operation operation : block.operations()) {
      if (fused.contains(operation)) continue;
      EncodedOperator encoding;
      try {
        encoding = Encoders.encode(operation.op(), operation.resultTypes());
        Legality.version(encoding, operation.resultTypes());
        refusal(operation, encoding).ifPresent(problems::add);
      } catch (Refusal refusal) {
        problems.add(refusal.at(operation.location()));
        continue;
      }
      Operation clamp = operation.results().isEmpty() ? null : clamps.get(operation.result());
      if (clamp != null && fuses(encoding)) {
        fused.add(clamp);
        encoding = encoding.clamped((Clamp) clamp.op());
      }
      instructions.put(operation, instruction(encoding, operation.resultTypes()));
    }
    Refusal.throwIfAny(problems);
    return instructions;
  }

  /** The operators of a legal program that stay on the CPU, in order. */
  public List<Leftover> leftovers(Block block) {
    List<Leftover> leftovers = new ArrayList<>();
    if (hardware == null) return leftovers;
    instructions(block)
        .forEach(
            (operation, instruction) -> {
              hardware
                  .objection(instruction)
                  .ifPresent(
                      why ->
                          leftovers.add(
                              new Leftover(instruction.name(), why, operation.location())));
              operation.regions().forEach(region -> leftovers.addAll(leftovers(region)));
            });
    return leftovers;
  }

  private static Instruction instruction(Op op) {
    List<TensorType> results = op.inferAll();
    return instruction(Encoders.encode(op, results), results);
  }

  private static Instruction instruction(EncodedOperator encoding, List<TensorType> results) {
    boolean custom = !encoding.customName().isEmpty();
    return new Instruction(
        custom ? encoding.customName() : encoding.builtin().name(),
        custom,
        encoding.inputs(),
        results,
        encoding.options()::numberIfAny);
  }

  /** Whether the operator applies a clamp itself. Others have the option too, but ignore it. */
  boolean fuses(EncodedOperator encoding) {
    return switch (encoding.builtin()) {
      case ADD, SUB, MUL, DIV, CONV_2D, DEPTHWISE_CONV_2D, MAX_POOL_2D, AVERAGE_POOL_2D -> true;
      case FULLY_CONNECTED -> !SpelledBlocks.hasBlocks(encoding.inputs().get(1).orElseThrow());
      case TRANSPOSE_CONV -> equals(STOCK); // Older runtimes and delegates may not.
      default -> false;
    };
  }
}
