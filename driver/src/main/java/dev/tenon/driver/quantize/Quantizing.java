package dev.tenon.driver.quantize;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.quantize.Boundary;
import dev.tenon.compiler.quantize.Portability;
import dev.tenon.compiler.quantize.Precision;
import dev.tenon.compiler.quantize.Quantizer;
import dev.tenon.compiler.quantize.Recipe;
import dev.tenon.compiler.quantize.Recipe.Choice;
import dev.tenon.compiler.quantize.RecipeLayer;
import dev.tenon.compiler.quantize.Target;
import dev.tenon.compiler.quantize.calibrate.Host;
import dev.tenon.compiler.quantize.calibrate.Sample;
import dev.tenon.compiler.quantize.calibrate.Statistics;
import dev.tenon.compiler.quantize.search.Attribution;
import dev.tenon.compiler.quantize.search.Attribution.Cost;
import dev.tenon.compiler.quantize.search.CandidateEvaluator;
import dev.tenon.compiler.quantize.search.Fidelity;
import dev.tenon.compiler.quantize.search.Search;
import dev.tenon.compiler.quantize.search.Search.Outcome;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Diagnostic;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.Samples;
import dev.tenon.driver.quantize.CalibrationData.Split;
import dev.tenon.driver.verify.Background;
import dev.tenon.formats.numpy.Npz;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The quantization of one conversion: calibrate, choose a recipe, apply it, and judge the file. */
public final class Quantizing {
  private static final int SEEDED_SAMPLES = 4;

  /** Two runtimes differ by about this in floats, so no file can promise less. */
  private static final double LEAST_ERROR = 1e-6;

  /** A model with fewer weights is quick in any mix, so a search makes it small. */
  private static final long MOST_WEIGHTS_FOR_SIZE = 1 << 20;

  /** An error that users should not overlook. */
  private static final double ALARMING = 0.25;

  /**
   * Where the model goes.
   *
   * @param size the bytes of a program's file
   * @param ports the types that its real inputs and outputs are to have
   * @param verified whether the file will be run
   */
  public record Destination(
      Path file,
      Target target,
      ToLongFunction<Program> size,
      Boundary.Types ports,
      boolean verified) {}

  /**
   * The model as it was read, which stored statistics and recipes refer to.
   *
   * @param declaredOrder whether its inputs were put in their declared order
   */
  public record Source(Program program, boolean declaredOrder) {}

  private final QuantizeOptions options;
  private final Destination destination;
  private final Host host;
  private final List<Diagnostic> warnings = new ArrayList<>();
  private final @Nullable CalibrationData data;
  private final Quantizer quantizer;
  private final Recipe recipe;
  private final Quantizer.Result result;
  private @Nullable CandidateEvaluator judge;

  public Quantizing(
      Source source,
      Program optimized,
      QuantizeOptions options,
      Destination destination,
      Host host) {
    this.options = options;
    this.destination = destination;
    this.host = host;
    Quantizer untaught = new Quantizer(optimized, destination.target(), destination.ports());
    Recipe given =
        options.recipe() != null
            ? withoutObsolete(RecipeFile.read(options.recipe()), untaught, source.program())
            : options.searches()
                ? null
                : Recipe.uniform(
                    new Choice(
                        Precision.named(requireNonNull(options.mode())), options.perTensor()));
    if (given != null) given.resolve(untaught.layers());
    // A recipe is calibrated just as the search that may have made it, and so gives the same file.
    boolean mixes = options.searches() || options.recipe() != null;
    Split split =
        !options.statistics().isEmpty() ? Split.ALL : mixes ? Split.FOR_SEARCH : Split.FOR_REPORT;
    data =
        options.calibration() == null
            ? null
            : new CalibrationData(
                options.calibration(),
                options.photos(),
                untaught.model(),
                split,
                this::warn,
                options.progress());
    Set<Precision> needed =
        mixes ? EnumSet.allOf(Precision.class) : requireNonNull(given).precisions();
    quantizer = untaught.with(statistics(source, untaught, needed));
    recipe = given != null ? given : search(options.maxError().orElseThrow());
    // The float model runs on the held-out samples while the weights are rounded.
    List<Sample> held =
        data == null || judge != null || !destination.verified() ? null : data.heldOut();
    try (Background<Optional<CandidateEvaluator>> floats =
        new Background<>(
            () ->
                Optional.ofNullable(held)
                    .map(each -> new CandidateEvaluator(quantizer.model(), each, host)))) {
      result = quantizer.apply(recipe);
      floats.get().ifPresent(ready -> judge = ready);
    }
    checkFallbacks();
  }

  public Program program() {
    return result.program();
  }

  public List<Diagnostic> warnings() {
    return List.copyOf(warnings);
  }

  private void warn(String message) {
    warnings.add(new Diagnostic(Code.QUANTIZATION, message, List.of(), null));
  }

  private Recipe withoutObsolete(Recipe stored, Quantizer model, Program source) {
    List<String> obsolete = stored.obsolete(model.layers(), source);
    if (!obsolete.isEmpty())
      warn(
          "the optimizer leaves no layer for the recipe's "
              + String.join(", ", obsolete)
              + "; such entries are ignored");
    return stored.without(obsolete);
  }

  private List<Precision> ladder() {
    return options.strict() || destination.ports().hasInteger()
        ? Search.FOR_INTEGERS
        : wantsSpeed() ? Search.FOR_SPEED : Search.FOR_SIZE;
  }

  private boolean wantsSpeed() {
    return !options.smallest() && quantizer.weights() > MOST_WEIGHTS_FOR_SIZE;
  }

  private Statistics statistics(Source source, Quantizer model, Set<Precision> needed) {
    Statistics statistics;
    if (options.statistics().isEmpty() && options.saveStatistics() == null) {
      statistics =
          data == null ? new Statistics() : model.calibrate(needed, data::forCalibration, host);
    } else {
      Portability portability = new Portability(source.program(), model, host);
      statistics =
          data != null && options.statistics().isEmpty()
              ? portability.calibrate(data::forCalibration)
              : StatisticsFile.read(options.statistics(), portability, source.declaredOrder());
      if (options.saveStatistics() != null)
        Npz.write(options.saveStatistics(), portability.sign(statistics).toArrays());
    }
    if (!options.assumedRange().isEmpty())
      statistics.assume(options.assumedRange().getFirst(), options.assumedRange().getLast());
    return statistics;
  }

  private Recipe search(double budget) {
    long[] trials = {0};
    Function<List<Precision>, Search> over =
        ladder ->
            new Search(
                quantizer,
                judge(),
                ladder,
                options.perTensor(),
                destination.size(),
                left ->
                    options
                        .progress()
                        .update("trying mixes", ++trials[0], left == 0 ? 0 : trials[0] + left + 1));
    Search search = over.apply(ladder());
    Optional<Outcome> found =
        budget < LEAST_ERROR
            ? Optional.empty()
            : wantsSpeed()
                ? fastest(over.apply(Search.FOR_INTEGERS), search, budget)
                : search.within(budget);
    // Integer layers need no ops that widen their weights, and shrink small constants too.
    long toBeat = found.filter(_ -> !wantsSpeed()).map(each -> bytes(each.recipe())).orElse(0L);
    if (ladder().equals(Search.FOR_SIZE)
        && bytes(Recipe.uniform(new Choice(Precision.INT8, options.perTensor()))) < toBeat) {
      Optional<Outcome> integer =
          over.apply(Search.FOR_INTEGERS)
              .within(budget)
              .filter(each -> bytes(each.recipe()) < toBeat);
      if (integer.isPresent()) found = integer;
    }
    boolean quantized =
        found.isPresent() && !quantizer.apply(found.get().recipe()).noise().isEmpty();
    if (!quantized) {
      Outcome nearest =
          search.uniform().stream()
              .filter(
                  each ->
                      each.recipe().otherwise().precision() != Precision.FLOAT
                          && each.fidelity().bound() > 0)
              .min(Comparator.comparingDouble(each -> each.fidelity().bound()))
              .orElse(null);
      String near =
          nearest == null
              ? "the model has nothing to quantize"
              : String.format(
                  Locale.ROOT,
                  "the nearest, %s, has the error %.3g, and up to %.3g on unseen data",
                  nearest.recipe().otherwise().precision(),
                  nearest.fidelity().error(),
                  nearest.fidelity().bound());
      if (found.isEmpty())
        throw Code.QUANTIZATION
            .refuse("no mix of precisions keeps the error within %s: %s", budget, near)
            .hint("raise " + Setting.MAX_ERROR);
      warn("only floats keep the error within " + budget + ": " + near);
    }
    options.progress().update("trying mixes", trials[0], trials[0]);
    return found.orElseThrow().recipe();
  }

  /** Nothing beats int8 unless parts of it need 16 bits or floats. The ladder's foot comes next. */
  private Optional<Outcome> fastest(Search integers, Search search, double budget) {
    Quantizer.Result bytes =
        quantizer.apply(Recipe.uniform(new Choice(Precision.INT8, options.perTensor())));
    Optional<Outcome> plain =
        bytes.widened() || !bytes.fallbacks().isEmpty()
            ? Optional.empty()
            : integers.lowest(budget);
    return plain.or(() -> search.lowest(budget)).or(() -> search.within(budget));
  }

  private long bytes(Recipe candidate) {
    return destination.size().applyAsLong(quantizer.apply(candidate).program());
  }

  private void checkFallbacks() {
    if (data == null
        && options.statistics().isEmpty()
        && options.assumedRange().isEmpty()
        && recipe.precisions().stream().anyMatch(Precision::isInteger)
        && !quantizer.isTrained()) {
      throw Code.QUANTIZATION
          .refuse("integer activations need ranges, and the model has none from training")
          .hint(
              "give sample inputs with "
                  + Setting.CALIBRATION
                  + ", or use "
                  + Setting.QUANTIZE.to("dynamic")
                  + ", which needs none");
    }
    List<Refusal> problems = new ArrayList<>();
    result
        .fallbacks()
        .forEach(
            (layer, why) ->
                problems.add(
                    Code.QUANTIZATION
                        .refuse("an operator stays in floats: %s", why)
                        .at(new Location.Node(layer.name()))));
    try {
      Refusal.throwIfAny(problems);
    } catch (Refusal grouped) {
      if (options.strict())
        throw grouped.hint("without " + Setting.STRICT + " it runs in floats, between conversions");
      grouped.diagnostics().forEach(warnings::add);
    }
  }

  private CandidateEvaluator judge() {
    if (judge == null)
      judge =
          new CandidateEvaluator(quantizer.model(), data != null ? data.heldOut() : seeded(), host);
    return judge;
  }

  private List<Sample> seeded() {
    Samples random = new Samples(0, 1);
    List<Signature> signatures = CalibrationData.distinct(quantizer.model());
    return Stream.generate(
            () ->
                new Sample(
                    signatures.stream()
                        .collect(
                            Collectors.toMap(
                                Signature::name,
                                each ->
                                    each.body().parameterTypes().stream()
                                        .map(random::next)
                                        .toList()))))
        .limit(SEEDED_SAMPLES)
        .toList();
  }

  /**
   * Judges the written file and saves the recipe. Refuses a file that is over its limit, or that
   * does not compute what was meant to be written.
   *
   * @param written reads the file back; null if it is not to be run
   */
  public QuantizeReport finish(@Nullable Supplier<Program> written, long bytes) {
    Optional<Fidelity> fidelity = written == null ? Optional.empty() : verify(written);
    List<Cost> costs =
        Attribution.of(
            quantizer,
            result,
            fidelity.map(_ -> judge()),
            fidelity.stream().mapToDouble(Fidelity::error).findFirst());
    Map<Precision, Long> mix = new EnumMap<>(Precision.class);
    SequencedMap<String, Choice> listed = new LinkedHashMap<>();
    for (RecipeLayer layer : quantizer.layers()) {
      Choice choice = requireNonNull(result.choices().get(layer));
      if (layer.weights() > 1)
        mix.merge(
            result.noise().containsKey(layer) ? choice.precision() : Precision.FLOAT,
            1L,
            Long::sum);
      if (!choice.equals(recipe.otherwise())
          || (!options.searches() && result.noise().containsKey(layer)))
        listed.put(layer.name(), choice);
    }
    Recipe mixed = new Recipe(recipe.otherwise(), listed);
    Optional<Path> saved = Optional.ofNullable(options.saveRecipe());
    if (saved.isPresent()) RecipeFile.write(saved.get(), mixed);
    else if (options.searches())
      saved = Optional.of(RecipeFile.writeBeside(destination.file(), mixed, this::warn));
    String samples =
        fidelity.map(Fidelity::samples).orElse(0)
            + (data == null
                ? " seeded inputs (" + Setting.CALIBRATION + " gives real ones)"
                : data.isShared() ? " calibration samples" : " held-out samples");
    return new QuantizeReport(
        bytes,
        Float.BYTES * quantizer.weights(),
        mix,
        fidelity,
        samples,
        costs,
        saved,
        options.seeksRemedy()
            ? Remedy.find(recipe, costs, fidelity, this::tried)
            : Optional.empty());
  }

  /** Gives a way to measure the recipe, unless this conversion's settings would refuse it. */
  private Optional<Supplier<Fidelity>> tried(Recipe candidate) {
    Set<Precision> precisions = candidate.precisions();
    if ((options.strict() && !precisions.stream().allMatch(Precision::isInteger))
        || (destination.target().hasOnlyBytes() && !recipe.precisions().containsAll(precisions)))
      return Optional.empty();
    try {
      Quantizer.Result other = quantizer.apply(candidate);
      return other.fallbacks().size() <= result.fallbacks().size()
              && destination.size().applyAsLong(other.program()) > 0
          ? Optional.of(() -> judge().measure(other.program()))
          : Optional.empty();
    } catch (Refusal refused) {
      return Optional.empty();
    }
  }

  private Optional<Fidelity> verify(Supplier<Program> written) {
    Fidelity measured;
    try {
      measured = judge().measure(written.get());
    } catch (Refusal refusal) {
      boolean beyondUs =
          judge == null
              ? data == null
              : refusal.diagnostics().getFirst().code() == Code.UNSUPPORTED_OP;
      if (!beyondUs || options.maxError().isPresent()) throw refusal;
      warn("the error was not measured: " + refusal.diagnostics().getFirst().message());
      return Optional.empty();
    }
    if (measured.equals(Fidelity.ENDLESS)) {
      throw Code.QUANTIZATION
          .refuse(
              "once its numbers are rounded, a loop of the model does not end; nothing was written")
          .hint(
              "keep the loop's layers in floats with "
                  + Setting.RECIPE
                  + ", or use "
                  + Setting.QUANTIZE.to("int16x8")
                  + " or dynamic");
    }
    // Rounding may differ by a step between two spellings of one program, but a fault costs far
    // more.
    double meant =
        measured.first() <= ALARMING / 10
            ? measured.first()
            : judge().limitedTo(1).measure(program()).error();
    if ((Double.isInfinite(measured.error()) && data != null)
        || measured.first() > 2 * meant + ALARMING / 10) {
      throw Code.VERIFICATION
          .refuse(
              "the output '%s' of the written file has the error %.3g, but should have %.3g;"
                  + " nothing was written",
              measured.output(), Math.max(measured.first(), measured.error()), meant)
          .hint(
              "this is a fault in Tenon, please report it; "
                  + Setting.NO_VERIFY
                  + " writes the file without the check");
    }
    if (measured.error() > options.maxError().orElse(Double.POSITIVE_INFINITY)) {
      throw Code.QUANTIZATION
          .refuse(
              "the output %s has the error %.3g, which is above the limit %s; nothing was written",
              measured.subject(), measured.error(), options.maxError().getAsDouble())
          .hint(Setting.QUANTIZE.to("auto") + " finds a mix that keeps the limit");
    }
    if (measured.error() > ALARMING && data != null && options.maxError().isEmpty()) {
      if (recipe.precisions().contains(Precision.INT8) && destination.target().hasOnlyBytes()) {
        throw Code.QUANTIZATION
            .refuse(
                "the target computes only in 8 bits, where the output %s has the error %.3g;"
                    + " nothing was written",
                measured.subject(), measured.error())
            .hint("choose another target or mode, or accept that error with " + Setting.MAX_ERROR);
      }
      warn(
          String.format(
              Locale.ROOT,
              "the error of %s is large (%.3g); try a recipe for the costliest layers, or "
                  + Setting.QUANTIZE.to("auto"),
              measured.subject(),
              measured.error()));
    }
    return Optional.of(measured);
  }
}
