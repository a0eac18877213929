package dev.tenon.core.rewrite;

import dev.tenon.core.ir.Block;
import java.util.Optional;
import java.util.function.UnaryOperator;

/**
 * A rewrite that decides for a whole block at once, where a {@link Rule} sees one op. Both
 * functions give the same block if they change nothing.
 *
 * @param exactly the rewrite as far as it keeps every bit
 */
public record BlockRule(
    String name, String summary, UnaryOperator<Block> body, UnaryOperator<Block> exactly)
    implements Rewrite {
  public static BlockRule exact(String name, String summary, UnaryOperator<Block> body) {
    return new BlockRule(name, summary, body, body);
  }

  @Override
  public Optional<Rewrite> exactPart() {
    return Optional.of(exact(name, summary, exactly));
  }
}
