package dev.tenon.driver.verify;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.compiler.Passes;
import dev.tenon.compiler.Pipeline;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.rewrite.Rewrite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.rewrite.Trace;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.text.IrPrinter;
import dev.tenon.core.verify.Verifier;
import dev.tenon.driver.LiteRt;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;

/**
 * Optimizes random graphs and compares them with the evaluator and, converted, with the real
 * LiteRT. {@code -Dtenon.graphs=100000} is the long mode, and {@code -Dtenon.seed} the first
 * graph's seed.
 */
final class RandomGraphTest {
  private static final long GRAPHS = Long.getLong("tenon.graphs", 300);
  private static final long FIRST_SEED = Long.getLong("tenon.seed", 0);
  private static final int MOST_REPORTED = 25;

  /** What went wrong, at which stage. */
  private record Fault(String stage, String detail) {}

  private final Set<String> idle =
      Passes.named("optimize").rules().stream()
          .filter(Rule.class::isInstance)
          .map(Rewrite::name)
          .collect(Collectors.toCollection(TreeSet::new));
  private long unchecked;
  private long unconverted;

  @Test
  void optimizedGraphsComputeWhatTheirSourcesDo() {
    List<String> reports = new ArrayList<>();
    for (long seed = FIRST_SEED;
        seed < FIRST_SEED + GRAPHS && reports.size() < MOST_REPORTED;
        seed++) {
      if (seed > FIRST_SEED && seed % 2000 == 0) System.out.println("at seed " + seed);
      Block graph = RandomGraph.of(seed);
      Fault fault = fault(graph);
      if (fault == null) continue;
      Block small =
          Shrinker.shrink(
              graph,
              each -> fault(each) instanceof Fault(var stage, var _) && stage.equals(fault.stage));
      reports.add("seed " + seed + ": " + fault(small) + "\n" + IrPrinter.print(small));
      System.out.println(reports.getLast()); // A long run shows its faults as it goes.
    }
    System.out.printf(
        "%d faults, %d graphs not compared, %d not converted; rules that never fired: %s%n",
        reports.size(), unchecked, unconverted, idle);
    assertThat(reports).isEmpty();
    assertThat(unchecked).as("graphs that could not be compared").isLessThan(GRAPHS / 20 + 2);
    assertThat(unconverted).as("graphs that could not be converted").isLessThan(GRAPHS / 20 + 2);
  }

  private @Nullable Fault fault(Block graph) {
    Program source = Program.of(graph);
    Reference reference = new Reference(source, Map.of(), 1); // More graphs beat more calls.
    String stage = "exact rules";
    try {
      Block exact = optimize(source, Passes.standard().exact()).bodies().getFirst();
      for (RecordedCall call : reference.calls()) {
        List<Tensor> got = new Evaluator(new State(List.of())).run(exact, call.inputs());
        // The source of a large graph has run on tuned kernels, which round differently.
        if (!same(got, call.outputs())) {
          List<Tensor> want = new Evaluator(new State(List.of())).run(graph, call.inputs());
          if (!same(got, want)) return new Fault(stage, got + " is not " + want);
        }
      }
      stage = "all rules";
      Program optimized = optimize(source, Passes.standard());
      Verdict verdict = reference.check(() -> optimized);
      if (verdict instanceof Verdict.Differs(var difference)) return new Fault(stage, difference);
      if (verdict instanceof Verdict.Unchecked) {
        unchecked++;
        return null;
      }
      stage = "LiteRT";
      byte[] file = bytes(optimized);
      if (file == null) {
        unconverted++;
        return bytes(source) == null
            ? null
            : new Fault("conversion", "only the source can be written");
      }
      try (LiteRt runtime = new LiteRt(file, LiteRt.Resolver.STOCK)) {
        List<List<Tensor>> outputs =
            reference.calls().stream()
                .map(call -> runtime.call(Signature.DEFAULT, call.inputs()))
                .toList();
        return reference.compare(outputs) instanceof Verdict.Differs(var difference)
            ? new Fault(stage, difference)
            : null;
      }
    } catch (RuntimeException e) {
      return new Fault(stage + " threw", e + " at " + e.getStackTrace()[0]);
    }
  }

  private static boolean same(List<Tensor> got, List<Tensor> want) {
    return IntStream.range(0, got.size())
        .allMatch(i -> Arrays.equals(got.get(i).toDoubles(), want.get(i).toDoubles()));
  }

  private Program optimize(Program source, Pipeline pipeline) {
    Trace trace =
        event -> {
          if (event.skipped() == null) idle.remove(event.rule());
        };
    return Verifier.verify(pipeline.apply(source, trace, (_, _) -> {}));
  }

  private static byte @Nullable [] bytes(Program program) {
    try {
      return LiteRt.bytes(program);
    } catch (Refusal refusal) {
      if (refusal.diagnostics().getFirst().code() == Code.NOT_CONVERTIBLE) return null;
      throw refusal;
    }
  }

  @Test
  void shrinkingLeavesOnlyTheOpAtFault() {
    Predicate<Block> hasPad =
        block -> block.operations().stream().anyMatch(each -> each.op() instanceof Pad);
    Block graph =
        LongStream.range(0, 1000)
            .mapToObj(RandomGraph::of)
            .filter(
                each ->
                    each.size() > 10
                        && each.parameters().getFirst().shape().isStatic()
                        && hasPad.test(each))
            .findFirst()
            .orElseThrow();
    assertThat(Shrinker.shrink(graph, hasPad).operations()).hasSize(1);
  }
}
