package dev.tenon.core.rewrite;

import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A rewrite of one op. Rules stand in lists, and an op is offered to them in the order of the list.
 * The first that gives a replacement wins.
 *
 * @param subject the class or trait of the ops that are offered to the rule
 * @param keepsBits whether every bit of every result is kept, the sign of zero included
 * @param quantized whether the rule is also offered ops with quantized operands or results
 */
// A method's return type picks the overload, so one name serves for one result and for several.
@SuppressWarnings({"overloads", "FunctionalInterfaceClash"})
public record Rule(
    String name,
    String summary,
    Class<? extends Op> subject,
    ManyResults<Op> body,
    boolean keepsBits,
    boolean quantized)
    implements Rewrite {
  /** Gives the value that replaces an op's result, or null where the rule does not apply. */
  public interface OneResult<T extends Op> {
    @Nullable Value apply(T op, RewriteSite site);
  }

  /** Gives the values that replace an op's results, or null where the rule does not apply. */
  public interface ManyResults<T extends Op> {
    @Nullable List<Value> apply(T op, RewriteSite site);
  }

  public static <T extends Op> Rule of(String name, Class<T> subject, ManyResults<T> body) {
    return new Rule(
        name, "", subject, (op, site) -> body.apply(subject.cast(op), site), false, false);
  }

  public static <T extends Op> Rule of(String name, Class<T> subject, OneResult<T> body) {
    ManyResults<T> listed =
        (op, site) -> {
          Value result = body.apply(op, site);
          return result == null ? null : List.of(result);
        };
    return of(name, subject, listed);
  }

  public static <T extends Op> Rule exact(String name, Class<T> subject, ManyResults<T> body) {
    return of(name, subject, body).keepingBits();
  }

  public static <T extends Op> Rule exact(String name, Class<T> subject, OneResult<T> body) {
    return of(name, subject, body).keepingBits();
  }

  private Rule keepingBits() {
    return new Rule(name, summary, subject, body, true, quantized);
  }

  public Rule summary(String text) {
    return new Rule(name, text, subject, body, keepsBits, quantized);
  }

  public Rule alsoQuantized() {
    return new Rule(name, summary, subject, body, keepsBits, true);
  }

  /** The rule for only some of its ops, which lets a target take a part of a shared rule. */
  public Rule when(Predicate<Op> wanted) {
    ManyResults<Op> narrowed = (op, site) -> wanted.test(op) ? body.apply(op, site) : null;
    return new Rule(name, summary, subject, narrowed, keepsBits, quantized);
  }

  @Override
  public Optional<Rewrite> exactPart() {
    return keepsBits ? Optional.of(this) : Optional.empty();
  }

  /** What replaces the op's results, or an empty list if the op stays. */
  List<Value> apply(Op op, RewriteSite site) {
    List<Value> replacement = body.apply(op, site);
    return replacement == null ? List.of() : replacement;
  }
}
