package dev.tenon.driver.device;

import dev.tenon.compiler.Pass;
import dev.tenon.compiler.Passes;
import dev.tenon.compiler.Pipeline;
import dev.tenon.compiler.Unrolling;
import dev.tenon.core.build.Assertions;
import dev.tenon.core.build.Copier;
import dev.tenon.core.build.Inliner;
import dev.tenon.core.device.Hardware;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Diagnostic;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.nn.Foreign.NamedCall;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.verify.Verdict;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tflite.write.LiteTarget;
import dev.tenon.formats.tflite.write.LiteTarget.Leftover;
import dev.tenon.formats.tflite.write.LiteWriter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What a target adds to a conversion, besides the operators that the writer chooses for it. */
public final class Targeting {
  private Targeting() {}

  /** The passes for the hardware. One with no loops has them unrolled, and optimized again. */
  public static Pipeline pipeline(@Nullable Hardware hardware) {
    Pipeline standard = Passes.standard();
    if (hardware == null || hardware.has("WHILE")) return standard;
    List<Pass> passes = new ArrayList<>(standard.passes());
    passes.addAll(List.of(Unrolling.PASS, standard.passes().getLast()));
    return new Pipeline(passes);
  }

  /** A device with static shapes runs one sample at a time. Other open sizes are refused. */
  public static Program withFixedShapes(Program program, WriteOptions options) {
    if (!LiteTarget.of(options).isStandalone()) return program;
    List<Refusal> problems = new ArrayList<>();
    for (Signature signature : program.signatures()) {
      for (int i = 0; i < signature.inputs().size(); i++) {
        Shape shape = signature.body().parameters().get(i).shape();
        if (shape.isStatic() || shape.from(1).isStatic()) continue;
        String name = signature.inputs().get(i);
        problems.add(
            Code.NOT_CONVERTIBLE
                .refuse(
                    "the input '%s' has the shape %s, but the target needs static shapes",
                    name, Arrays.toString(shape.partialSizes()))
                .hint("fix it with " + Setting.INPUT_SHAPE.to(name + "=SIZES")));
      }
    }
    Refusal.throwIfAny(problems);
    UnaryOperator<TensorType> single =
        type -> type.shape().isStatic() ? type : type.with(type.shape().with(0, Dim.ONE));
    return program.mapBodies(
        body -> new Copier().copy(body, body.parameterTypes().stream().map(single).toList()));
  }

  /**
   * One warning for each kind of operator that stays on the CPU, or that loses its quantization.
   */
  public static List<Diagnostic> warnings(Program program, WriteOptions options) {
    LiteTarget target = LiteTarget.of(options);
    if (target.equals(LiteTarget.STOCK)) return List.of();
    Program plain = Assertions.removed(program);
    List<Diagnostic> warnings =
        new ArrayList<>(
            grouped(
                Code.QUANTIZATION,
                target.widened(plain),
                each -> each.operator() + " is written in floats, since " + each.reason(),
                "its weights take more room, and its results differ by rounding"));
    if (!target.hasComposites()) warnings.addAll(inlinedComposites(plain));
    Hardware hardware = options.hardware();
    if (hardware == null || hardware.standalone()) return warnings;
    List<Block> bodies = LiteWriter.legalize(plain, target).bodies();
    boolean open =
        bodies.stream()
            .flatMap(body -> body.parameters().stream())
            .anyMatch(each -> !each.shape().isStatic());
    warnings.addAll(
        grouped(
            Code.LEFT_ON_CPU,
            bodies.stream().flatMap(body -> target.leftovers(body).stream()).toList(),
            each -> hardware.name() + " cannot run " + each.operator() + ": " + each.reason(),
            open
                ? "an input has open sizes; fixing them with " + Setting.INPUT_SHAPE + " may help"
                : null));
    return warnings;
  }

  private static List<Diagnostic> inlinedComposites(Program program) {
    return grouped(
        Code.NOT_CONVERTIBLE,
        program.bodies().stream()
            .flatMap(body -> Inliner.calls(body).stream())
            .map(
                call ->
                    new Leftover(
                        ((NamedCall) call.op()).name(),
                        "the target has no composites",
                        call.location()))
            .toList(),
        each -> each.operator() + " is written as its decomposition, since " + each.reason(),
        "a delegate will not find it by its name");
  }

  private static List<Diagnostic> grouped(
      Code code, List<Leftover> all, Function<Leftover, String> message, @Nullable String hint) {
    return all.stream()
        .collect(
            Collectors.groupingBy(
                message,
                LinkedHashMap::new,
                Collectors.mapping(Leftover::location, Collectors.toList())))
        .entrySet()
        .stream()
        .map(
            each ->
                new Diagnostic(
                    code,
                    each.getKey(),
                    each.getValue().stream()
                        .filter(at -> !at.equals(Location.unknown()))
                        .distinct()
                        .toList(),
                    hint))
        .toList();
  }

  /**
   * The verdict on a file in which quantized operators became float ones. It cannot equal its
   * source, so a difference is reported as a gap, if the check that leaves out that step passes.
   */
  public static Verdict allowingForFloats(Verdict direct, Supplier<Verdict> otherSteps) {
    if (!(direct instanceof Verdict.Differs(var difference))) return direct;
    Verdict rest = otherSteps.get();
    if (!(rest instanceof Verdict.Agrees agrees)) return direct;
    String gap = "the change from quantized to float operators, after which " + difference;
    return new Verdict.Agrees(
        agrees.error(),
        agrees.coverage(),
        Stream.concat(agrees.gaps().stream(), Stream.of(gap)).toList());
  }
}
