package dev.tenon.driver.convert;

import dev.tenon.compiler.Passes;
import dev.tenon.compiler.Pipeline;
import dev.tenon.compiler.quantize.Boundary;
import dev.tenon.compiler.quantize.Quantizer;
import dev.tenon.compiler.quantize.Recovery;
import dev.tenon.compiler.quantize.Target;
import dev.tenon.compiler.raise.Raising;
import dev.tenon.core.build.Assertions;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Diagnostic;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.nn.Checks.Assert;
import dev.tenon.core.rewrite.Rewriter.Event;
import dev.tenon.core.rewrite.Trace;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.verify.Verifier;
import dev.tenon.driver.device.Targeting;
import dev.tenon.driver.model.ModelSource;
import dev.tenon.driver.quantize.Photos;
import dev.tenon.driver.quantize.QuantizeOptions;
import dev.tenon.driver.quantize.QuantizeReport;
import dev.tenon.driver.quantize.Quantizing;
import dev.tenon.driver.quantize.StatisticsFile;
import dev.tenon.driver.run.Inputs;
import dev.tenon.driver.run.Kernels;
import dev.tenon.driver.run.Runners;
import dev.tenon.driver.verify.Background;
import dev.tenon.driver.verify.Checker;
import dev.tenon.driver.verify.Verdict;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.Format;
import dev.tenon.formats.io.Ledger;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.StagedFile;
import dev.tenon.formats.tflite.LiteFormat;
import dev.tenon.formats.tflite.write.LiteTarget;
import dev.tenon.formats.tflite.write.RuntimeNeeds;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads a model, optimizes it, writes it in the format that the output's name asks for, and checks
 * the written bytes against the source before they replace anything.
 */
public final class Conversion {
  /**
   * What a conversion did.
   *
   * @param events the rules that fired, in order, and then the near misses in the result
   */
  public record Report(
      Verdict verdict,
      List<Diagnostic> diagnostics,
      List<Event> events,
      Optional<QuantizeReport> quantization) {
    /** The diagnostics as the command line prints them. */
    public List<String> warnings() {
      return diagnostics.stream().map(each -> each.format("warning")).toList();
    }
  }

  private static final String UNVERIFIED = Setting.NO_VERIFY + " writes the file without the check";

  private static final Verdict TURNED_OFF = new Verdict.Unchecked("the check was turned off");

  private final ModelFile file;
  private final Program source;
  private final List<Diagnostic> omitted;

  private final Format format;
  private final Path output;
  private final ConvertOptions options;

  private final Consumer<String> stages;
  private final @Nullable Checker checker;

  private Conversion(
      ModelFile file,
      Program read,
      Format format,
      Path output,
      ConvertOptions options,
      Consumer<String> stages) {
    this.stages = stages;
    this.file = file;
    // Assertions go first, so that they neither hinder a rewrite nor reject the seeded inputs.
    // JAX's stay until the file is written, since they say which sizes the model is defined for.
    this.source = Assertions.removed(read, Assert.class);
    this.omitted = OmittedAssertions.warnings(read);

    this.format = format;
    this.output = output;
    this.options = options;
    this.checker = options.verify() ? new Checker(source, bind(source, options.inputs())) : null;
  }

  public static Report convert(Path model, Path output, ConvertOptions options) {
    return convert(model, output, options, _ -> {});
  }

  /** Names each stage as it begins. An interrupt ends the work, and leaves the output as it was. */
  public static Report convert(
      Path model, Path output, ConvertOptions options, Consumer<String> stages) {
    return convert(
        model, output, ModelFile.outputFormat(output), options, program -> program, stages);
  }

  /**
   * Converts to the format whatever the output's name is. The edited model counts as the source.
   */
  public static Report convert(
      Path model,
      Path output,
      Format format,
      ConvertOptions options,
      UnaryOperator<Program> edit,
      Consumer<String> stages) {
    stages.accept("reading");
    ModelFile file = ModelFile.find(model);
    Program read;
    try {
      read = read(file, format, options);
    } catch (Refusal unreadable) {
      return Verbatim.copy(file, output, options, unreadable);
    }
    try {
      Program fixed = Targeting.withFixedShapes(edit.apply(read), options.write());
      Program source =
          options.ioType() == null || options.quantize() != null
              ? fixed
              : Boundary.apply(fixed, options.ioType());
      return new Conversion(file, source, format, output, options, stages).run();
    } catch (Refusal refusal) {
      if (refusal.diagnostics().getFirst().code() == Code.NOT_CONVERTIBLE)
        Obstacles.suggestCut(file, options.read(), read, refusal.about(model));
      throw refusal.diagnostics().getFirst().code() == Code.FILE ? refusal : refusal.about(model);
    }
  }

  /** Opens every file of the model as a conversion would, and does no more. */
  static void onlyRead(Path model, Path output, ConvertOptions options) {
    ModelFile file = ModelFile.find(model);
    // A .tflite names no other file, and may be copied even if it cannot be read.
    if (file.isLite()) file.lite();
    else read(file, ModelFile.outputFormat(output), options);
  }

  private static Program read(ModelFile file, Format format, ConvertOptions options) {
    return format.held(
        Obstacles.read(
            file,
            options.read(),
            format,
            program -> file.encode(format.held(program), format, options.write())));
  }

  /** The data serves each signature that it has all the inputs for, and there must be one. */
  private static Map<String, List<Tensor>> bind(Program program, Map<String, Tensor> data) {
    Map<String, List<Tensor>> bound = new HashMap<>();
    if (data.isEmpty()) return bound;
    Set<String> unused = new HashSet<>(data.keySet());
    for (Signature signature : program.signatures()) {
      if (signature.inputs().isEmpty() || !data.keySet().containsAll(signature.inputs())) continue;
      Map<String, Tensor> own = new HashMap<>(data);
      own.keySet().retainAll(signature.inputs());
      bound.put(signature.name(), Inputs.bind(signature, own));
      unused.removeAll(own.keySet());
    }
    // Binding all of it says which name is wrong.
    if (!unused.isEmpty()) Inputs.bind(program.signatures().getFirst(), data);
    return bound;
  }

  private Report run() {
    try (Checker _ = checker) {
      return convertOrBlame();
    }
  }

  private Report convertOrBlame() {
    Report first = attempt(options.pipeline());
    if (!(first.verdict() instanceof Verdict.Differs(var difference))) return first;
    Event culprit =
        bisect(first.events().stream().filter(event -> event.skipped() == null).toList());
    if (culprit == null) {
      throw Code.VERIFICATION
          .refuse("%s, even with no rewrites; nothing was written", difference)
          .hint("this is a fault in Tenon, please report it; " + UNVERIFIED);
    }
    String blame = "the rule " + culprit.rule() + " changes the result: " + difference;
    Ledger.current().startOver();
    Report second = attempt(options.pipeline().without(List.of(culprit.rule())));
    if (second.verdict() instanceof Verdict.Differs(var remaining)) {
      throw Code.VERIFICATION
          .refuse("%s; and without that rule, %s; nothing was written", blame, remaining)
          .at(culprit.location())
          .hint(
              "this is a fault in Tenon, please report it; try "
                  + Setting.DISABLE_RULE.to(culprit.rule())
                  + ", or "
                  + Setting.EXACT);
    }
    Diagnostic warning =
        new Diagnostic(
            Code.VERIFICATION,
            blame,
            culprit.location().equals(Location.unknown()) ? List.of() : List.of(culprit.location()),
            "the model was converted without that rule; please report this");
    return new Report(
        second.verdict(),
        Stream.concat(second.diagnostics().stream(), Stream.of(warning)).toList(),
        second.events(),
        second.quantization());
  }

  /** Converts, and keeps the file unless it differs from the source. */
  private Report attempt(Pipeline pipeline) {
    begin("optimizing");
    List<Event> events = new ArrayList<>();
    IrDump dump = new IrDump(options.dumpFolder());
    dump.save("read", source);

    Program optimized =
        Verifier.verify(
            pipeline.apply(
                source,
                event -> {
                  State.checkInterrupt();
                  events.add(event);
                },
                (pass, program) -> {
                  // What an earlier pass declined, a later one may still do.
                  if (!pass.equals(pipeline.passes().getLast()))
                    events.removeIf(event -> event.skipped() != null);
                  dump.save(pass.name(), program);
                }));
    if (options.quantize() != null)
      return quantize(optimized, pipeline, options.quantize(), events);
    begin("writing");
    try (StagedFile draft = new StagedFile(output)) {
      Path written = draft.write(file.encode(optimized, format, options.write()));
      Verdict verdict = check(written, optimized);
      State.checkInterrupt();
      if (!(verdict instanceof Verdict.Differs)) draft.commit();
      return new Report(verdict, needs(optimized), events, Optional.empty());
    }
  }

  /**
   * The rewrites are checked in floats, where a wrong one shows; the file is then judged against
   * those.
   */
  private Report quantize(
      Program optimized, Pipeline pipeline, QuantizeOptions quantize, List<Event> events) {
    begin("quantizing");
    Program annotated =
        Recovery.apply(source)
            .map(each -> pipeline.apply(each, Trace.NONE, (_, _) -> {}))
            .orElse(optimized);
    Boundary.Types ioType = options.ioType();
    Function<Program, Disk.Content> encode =
        program ->
            file.encode(
                ioType == null ? program : Boundary.apply(program, ioType),
                format,
                options.write());

    Quantizing.Destination destination =
        new Quantizing.Destination(
            output,
            target(format, LiteTarget.of(options.write())),
            program -> encode.apply(program).size(),
            ioType == null ? new Boundary.Types(DType.F32, DType.F32) : ioType,
            options.verify());
    try (Background<Verdict> inFloats =
            new Background<>(() -> checker == null ? TURNED_OFF : checker.check(() -> optimized));
        Runners runners = new Runners(Kernels.AUTO);
        StagedFile draft = new StagedFile(output)) {
      Quantizing quantizing =
          new Quantizing(
              new Quantizing.Source(source, options.read().declaredOrder()),
              annotated,
              quantize,
              destination,
              runners.host());
      Verdict verdict = inFloats.get();
      if (verdict instanceof Verdict.Differs)
        return new Report(verdict, List.of(), events, Optional.empty());
      begin("writing");
      Program quantized = Verifier.verify(quantizing.program());
      Path written = draft.write(encode.apply(quantized));
      if (options.verify()) begin("verifying");
      QuantizeReport report =
          quantizing.finish(
              options.verify() ? () -> Raising.apply(readBack(written)) : null,
              written.toFile().length());
      State.checkInterrupt();
      draft.commit();

      return new Report(
          verdict,
          Stream.concat(needs(quantized).stream(), quantizing.warnings().stream()).toList(),
          events,
          Optional.of(report));
    }
  }

  private void begin(String stage) {
    State.checkInterrupt();
    stages.accept(stage);
  }

  private List<Diagnostic> needs(Program program) {
    return Stream.of(
            omitted, RuntimeNeeds.of(program), Targeting.warnings(program, options.write()))
        .flatMap(List::stream)
        .toList();
  }

  private static Target target(Format format, LiteTarget lite) {
    return format instanceof LiteFormat
        ? new Target(Target.LITERT, lite::legalize, lite::runs, lite.promisesBlocks())
        : Target.ANY;
  }

  /** Only calibrates, as a conversion to .tflite would, but with no sample held out. */
  public static void calibrate(
      ModelSource model,
      Path samples,
      Photos photos,
      Path statistics,
      QuantizeOptions.Progress progress) {
    Program source =
        Assertions.removed(model.file().read(model.options(), LiteFormat.INSTANCE), Assert.class);
    Quantizer quantizer =
        new Quantizer(Passes.optimize(source), target(LiteFormat.INSTANCE, LiteTarget.STOCK));
    try (Runners runners = new Runners(Kernels.AUTO)) {
      StatisticsFile.gather(
          source, quantizer, samples, photos, runners.host(), progress, statistics);
    }
  }

  private Verdict check(Path written, Program encoded) {
    Verdict direct = check(each -> each.check(() -> readBack(written), encoded));
    boolean widened =
        direct instanceof Verdict.Differs
            && !LiteTarget.of(options.write()).widened(Assertions.removed(encoded)).isEmpty();
    return widened ? Targeting.allowingForFloats(direct, () -> check(encoded)) : direct;
  }

  private Verdict check(Program program) {
    return check(each -> each.check(() -> program));
  }

  private Verdict check(Function<Checker, Verdict> how) {
    if (checker == null) return TURNED_OFF;
    begin("verifying");
    return how.apply(checker);
  }

  private static Program readBack(Path file) {
    return ModelFile.find(file).read(ReadOptions.WHOLE);
  }

  /** The rewrite that turns a right file into a wrong one, or null if it is wrong before any. */
  private @Nullable Event bisect(List<Event> fired) {
    if (fired.isEmpty() || differsAfter(0)) return null;
    int right = 0;
    int wrong = fired.size();
    while (wrong - right > 1) {
      int middle = (right + wrong) / 2;
      if (differsAfter(middle)) wrong = middle;
      else right = middle;
    }
    return fired.get(right);
  }

  /** Goes through a file, since a right rewrite may lead to an op that is written wrongly. */
  private boolean differsAfter(int rewrites) {
    Program partial = options.pipeline().apply(source, Trace.limitedTo(rewrites), (_, _) -> {});
    Disk.Content bytes;
    try {
      bytes = file.encode(partial, format, options.write());
    } catch (Refusal notYetConvertible) {
      return check(partial) instanceof Verdict.Differs;
    }
    try (StagedFile draft = new StagedFile(output)) {
      Path written = draft.write(bytes);
      return check(written, partial) instanceof Verdict.Differs;
    }
  }
}
