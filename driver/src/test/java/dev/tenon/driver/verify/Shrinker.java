package dev.tenon.driver.verify;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Dim;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** Cuts a failing graph down until no single step keeps it failing. */
final class Shrinker {
  private Shrinker() {}

  static Block shrink(Block block, Predicate<Block> fails) {
    for (Block smaller = block; smaller != null; ) {
      block = smaller;
      long size = weight(block);
      smaller =
          steps(block).filter(each -> weight(each) < size).filter(fails).findFirst().orElse(null);
    }
    return block;
  }

  private static long weight(Block block) {
    return 4 * block.size() + block.results().size() + block.parameters().size();
  }

  /** Ends the graph early, or puts an input or an operand in the place of one operation. */
  private static Stream<Block> steps(Block block) {
    Stream<Block> ends =
        block.operations().stream()
            .flatMap(each -> each.results().stream())
            .map(
                end ->
                    new Block(block.parameters(), block.operations(), List.of(end))
                        .withoutDeadCode());
    Stream<Block> cuts =
        block.operations().reversed().stream()
            .flatMap(
                each ->
                    Stream.of(true, false)
                        .flatMap(bypass -> without(block, each, bypass).stream()));
    return Stream.concat(ends, cuts).map(Shrinker::withoutIdleInputs);
  }

  private static Optional<Block> without(Block block, Operation gone, boolean bypass) {
    Builder top = new Builder();
    Copier copier =
        new Copier() {
          @Override
          public void copy(Operation operation, Builder b) {
            if (operation != gone) super.copy(operation, b);
            else bind(gone.results(), gone.results().stream().map(this::standIn).toList());
          }

          private Value standIn(Value result) {
            Check.that(!result.shape().dims().contains(Dim.UNKNOWN), "its size is tied to others");
            return gone.operands().stream()
                .filter(operand -> bypass && operand.type().equals(result.type()))
                .findFirst()
                .map(this::copyOf)
                .orElseGet(() -> top.parameter(result.type()));
          }
        };
    try {
      return Optional.of(
          top.finish(copier.inline(block, top, top.parameters(block.parameterTypes()))));
    } catch (Refusal illTyped) {
      return Optional.empty();
    }
  }

  private static Block withoutIdleInputs(Block block) {
    List<Value> used = block.parameters().stream().filter(block.useCounts()::containsKey).toList();
    return new Block(used, block.operations(), block.results());
  }
}
