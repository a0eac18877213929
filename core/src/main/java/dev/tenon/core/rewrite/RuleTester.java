package dev.tenon.core.rewrite;

import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.core.text.IrParser;
import dev.tenon.core.text.IrPrinter;
import dev.tenon.core.verify.Verifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;

/**
 * Holds rules to their promise: it applies them to IR text, verifies the result, and evaluates the
 * program before and after on seeded inputs, to the last bit if the rules are exact. It lives here
 * because every module's tests need it.
 */
public final class RuleTester {
  private static final double[] EDGES = {
    0.0, -0.0, 1, Double.POSITIVE_INFINITY, -2.5, Double.NaN, Double.NEGATIVE_INFINITY
  };

  private final boolean exact;
  private final Block before;
  private final Block after;
  private final List<Rewriter.Event> events = new ArrayList<>();

  /** The text is one block, such as {@code (%x: f32[2]) { %y = nn.neg %x return %y }}. */
  public RuleTester(Rewriter rewriter, String text) {
    exact = rewriter.rules().stream().allMatch(Rule::isExact);
    before = IrParser.parseBlock(text);
    after = rewriter.apply(before, events::add);
    Verifier.verify(Program.of(after));
    for (int size = 1; size <= 3; size++) {
      Samples samples = new Samples(size, size);
      agreesOn(before.parameterTypes().stream().map(samples::next).toArray(Tensor[]::new));
    }
    if (exact) {
      Samples samples = new Samples(0, 2);
      agreesOn(
          before.parameterTypes().stream()
              .map(type -> withEdges(samples.next(type)))
              .toArray(Tensor[]::new));
    }
  }

  private static Tensor withEdges(Tensor sample) {
    if (!sample.dtype().isFloat()) return sample;
    Random random = new Random(Arrays.hashCode(sample.toDoubles()));
    return Tensor.ofDoubles(sample.type(), _ -> EDGES[random.nextInt(EDGES.length)]);
  }

  /** Compares on chosen inputs too, for extremes that seeded ones do not reach. */
  public RuleTester agreesOn(Tensor... inputs) {

    List<Tensor> expected = new Evaluator(new State(List.of())).run(before, List.of(inputs));
    List<Tensor> actual = new Evaluator(new State(List.of())).run(after, List.of(inputs));
    for (int i = 0; i < expected.size(); i++) {
      if (!exact && withinOneStep(actual.get(i), expected.get(i))) continue;
      Tolerance.F32
          .mismatch(actual.get(i), expected.get(i))
          .ifPresent(why -> fail("the result changed: " + why));
      if (exact
          && expected.get(i).dtype().isFloat()
          && !Arrays.equals(actual.get(i).toDoubles(), expected.get(i).toDoubles()))
        fail("an exact rule turned " + expected.get(i) + " into " + actual.get(i));
    }
    return this;
  }

  private static boolean withinOneStep(Tensor got, Tensor want) {
    return want.type().isQuantized()
        && got.type().equals(want.type())
        && LongStream.range(0, want.count())
            .allMatch(i -> Math.abs(got.getLong(i) - want.getLong(i)) <= 1);
  }

  /** The result is this text, apart from names and locations. */
  public RuleTester gives(String text) {
    String expected = IrPrinter.print(IrParser.parseBlock(text));
    if (!IrPrinter.print(after).equals(expected)) fail("expected\n" + expected);
    return this;
  }

  /** The result has exactly these ops, in order, named without their dialect. */
  public RuleTester leaves(String... ops) {
    List<String> found = new ArrayList<>();
    after.walk(operation -> found.add(operation.op().mnemonic().replaceFirst("^\\w+\\.", "")));
    if (!found.equals(List.of(ops))) fail("expected the ops " + List.of(ops));
    return this;
  }

  public RuleTester fires(String rule) {
    if (events.stream().noneMatch(event -> event.skipped() == null && event.rule().equals(rule)))
      fail(rule + " did not fire");
    return this;
  }

  public RuleTester changesNothing() {
    if (events.stream().anyMatch(event -> event.skipped() == null)) fail("a rule fired");
    return this;
  }

  public RuleTester skipsBecause(String reason) {
    if (events.stream()
        .map(Rewriter.Event::skipped)
        .noneMatch(why -> why != null && why.contains(reason))) {
      fail("no rule skipped because " + reason);
    }
    return this;
  }

  public Block result() {
    return after;
  }

  private void fail(String why) {
    throw new AssertionError(why + "\nrules: " + events + "\nresult:\n" + IrPrinter.print(after));
  }
}
