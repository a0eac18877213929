package dev.tenon.compiler;

import dev.tenon.core.ir.Block;
import java.util.function.UnaryOperator;

/**
 * A rewrite that decides for a whole block at once, where a rule sees one op. It is named, traced
 * and disabled as a rule is. Both functions give the same block if they change nothing.
 *
 * @param exactly the rewrite as far as it keeps every bit
 */
public record BlockRule(
    String name, String summary, UnaryOperator<Block> apply, UnaryOperator<Block> exactly) {
  BlockRule exact() {
    return new BlockRule(name, summary, exactly, exactly);
  }
}
