package dev.tenon.core.tensor;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.tensor.Atom.Applied;
import dev.tenon.core.tensor.Atom.Applied.Kind;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.LongUnaryOperator;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The extent of an axis: a number, an expression of named run-time sizes such as {@code
 * batch*length} or {@code floordiv(height+1,2)}, or unknown. An expression is a polynomial in one
 * normal form, so equal sizes are usually {@code equals} however a model computed them.
 *
 * <p>Two unknown extents are {@code equals} as types but may differ at run time: proofs need {@link
 * #surelyEquals}.
 *
 * @param terms from the highest degree down, with no two that have the same atoms
 */
public record Dim(long constant, List<Term> terms) {
  /** A number times a sorted list of atoms. */
  public record Term(long coefficient, List<Atom> atoms) {
    @Override
    public String toString() {
      String product = atoms.stream().map(Atom::toString).collect(Collectors.joining("*"));
      return coefficient == 1 ? product : coefficient + "*" + product;
    }
  }

  public static final Dim UNKNOWN = symbol("?");
  public static final Dim ZERO = of(0);
  public static final Dim ONE = of(1);

  /** A larger expression becomes unknown, so that no chain of ops can make one grow without end. */
  private static final int MOST_ATOMS = 48;

  private static final Comparator<Object> BY_TEXT = Comparator.comparing(Object::toString);

  /** A monomial order: multiplying two lists of atoms by a third keeps their order. */
  private static final Comparator<List<Atom>> BY_DEGREE =
      Comparator.<List<Atom>>comparingInt(atoms -> -atoms.size())
          .thenComparing((a, b) -> Arrays.compare(a.toArray(), b.toArray(), BY_TEXT));

  public static Dim of(long size) {
    return new Dim(size, List.of());
  }

  public static Dim symbol(String name) {
    return of(new Atom.Symbol(name));
  }

  private static Dim of(Atom atom) {
    return new Dim(0, List.of(new Term(1, List.of(atom))));
  }

  public boolean isStatic() {
    return terms.isEmpty();
  }

  public boolean isUnknown() {
    return !isStatic() && equals(UNKNOWN);
  }

  public boolean is(long size) {
    return isStatic() && constant == size;
  }

  /** The number, for callers that cannot work without it. */
  public long size() {
    if (!isStatic()) {
      throw Code.UNSUPPORTED_OP
          .refuse("a dimension that must be fixed here is only known at run time")
          .hint("fix the model's input sizes with " + Setting.INPUT_SHAPE);
    }
    return constant;
  }

  /** The names of the run-time sizes that it depends on. */
  public List<String> symbols() {
    return atoms().stream()
        .flatMap(
            atom ->
                atom instanceof Atom.Symbol(var name)
                    ? Stream.of(name)
                    : atom.arguments().stream().flatMap(argument -> argument.symbols().stream()))
        .toList();
  }

  /** Its value, given that of each symbol. An unknown extent counts as the symbol {@code ?}. */
  public long evaluate(ToLongFunction<String> symbols) {
    long sum = constant;
    for (Term term : terms) {
      long product = term.coefficient;
      for (Atom atom : term.atoms) product = multiply(product, atom.evaluate(symbols));
      sum = add(sum, product);
    }
    return sum;
  }

  public boolean surelyEquals(Dim other) {
    return equals(other) && !isUnknown();
  }

  public boolean mayEqual(Dim other) {
    return !isStatic() || !other.isStatic() || constant == other.constant;
  }

  /** Whether it is at least the number, whatever sizes the symbols have. */
  public boolean surelyAtLeast(long least) {
    return isStatic() ? constant >= least : DimBounds.of(this).least() >= (double) least;
  }

  /** Whether it is below 0 for any sizes that are not 0, and so cannot be meant as an extent. */
  public boolean isNegative() {
    if (isStatic()) return constant < 0;
    return constant <= 0
        && terms.stream().allMatch(term -> term.coefficient < 0)
        && DimBounds.of(this).most() <= 0;
  }

  /** Whether each number in it lies in a range, as the numbers of a size in an i32 must. */
  public boolean hasNumbersWithin(long least, long most) {
    return constant >= least
        && constant <= most
        && terms.stream().allMatch(term -> term.coefficient >= least && term.coefficient <= most);
  }

  /** Of two descriptions of the same extent, the one that says more. */
  public Dim refine(Dim other) {
    return isUnknown() || (!other.isUnknown() && other.weight() < weight()) ? other : this;
  }

  /** What holds for an extent that is either this or the other. */
  public Dim join(Dim other) {
    return equals(other) ? this : UNKNOWN;
  }

  public Dim plus(Dim other) {
    if (isStatic() && other.isStatic()) return of(add(constant, other.constant));
    if (isUnknown() || other.isUnknown()) return UNKNOWN;
    return sum(Lists.concat(allTerms(), other.allTerms()));
  }

  public Dim plus(long other) {
    return plus(of(other));
  }

  public Dim minus(Dim other) {
    return plus(other.times(-1));
  }

  public Dim times(Dim other) {
    if (isStatic() && other.isStatic()) return of(multiply(constant, other.constant));
    if (is(0) || other.is(1)) return this;
    if (other.is(0) || is(1)) return other;
    if (isUnknown() || other.isUnknown()) return UNKNOWN;
    List<Term> products = new ArrayList<>();
    for (Term a : allTerms()) {
      for (Term b : other.allTerms()) {
        List<Atom> atoms =
            Stream.concat(a.atoms.stream(), b.atoms.stream()).sorted(BY_TEXT).toList();
        products.add(new Term(multiply(a.coefficient, b.coefficient), atoms));
      }
    }
    return sum(products);
  }

  public Dim times(long other) {
    return times(of(other));
  }

  /**
   * The quotient if the division is sure to be exact, else unknown. It is found by long division.
   */
  public Dim over(Dim other) {
    if (isUnknown() || other.isUnknown() || other.is(0)) return UNKNOWN;
    Term divisor = other.allTerms().getFirst();
    Dim quotient = ZERO;
    Dim rest = this;
    for (int step = 0; !rest.is(0); step++) {
      Term leading = rest.allTerms().getFirst();
      List<Atom> left = new ArrayList<>(leading.atoms);
      if (rest.isUnknown()
          || step > MOST_ATOMS
          || leading.coefficient % divisor.coefficient != 0
          || !divisor.atoms.stream().allMatch(left::remove)) return UNKNOWN;
      Dim part =
          sum(List.of(new Term(leading.coefficient / divisor.coefficient, List.copyOf(left))));
      quotient = quotient.plus(part);
      rest = rest.minus(part.times(other));
    }
    return quotient;
  }

  /** The quotient by a positive number, rounded down. */
  public Dim floorDiv(long divisor) {
    if (isStatic()) return of(Math.floorDiv(constant, divisor));
    if (isUnknown()) return UNKNOWN;
    Map<Boolean, List<Term>> divisible =
        terms.stream().collect(Collectors.partitioningBy(term -> term.coefficient % divisor == 0));
    Dim whole =
        sum(divisible.getOrDefault(true, List.of()))
            .over(of(divisor))
            .plus(Math.floorDiv(constant, divisor));
    Dim rest = sum(divisible.getOrDefault(false, List.of()));
    if (rest.is(0)) return whole;
    long remainder = Math.floorMod(constant, divisor);
    // Halving twice is quartering: floor((floor(x / a) + c) / d) = floor((x + c a) / (a d)).
    if (rest.asAtom() instanceof Applied(var kind, var inner) && kind == Kind.FLOORDIV) {
      long first = inner.getLast().constant;
      if (first < Integer.MAX_VALUE && divisor < Integer.MAX_VALUE)
        return whole.plus(inner.getFirst().plus(remainder * first).floorDiv(first * divisor));
    }
    return whole.plus(applied(Kind.FLOORDIV, List.of(rest.plus(remainder), of(divisor))));
  }

  public Dim ceilDiv(long divisor) {
    return isStatic() ? of(Math.ceilDiv(constant, divisor)) : plus(divisor - 1).floorDiv(divisor);
  }

  public Dim min(Dim other) {
    if (surelyAtMost(other)) return this;
    return other.surelyAtMost(this)
        ? other
        : applied(Kind.MIN, Stream.of(this, other).sorted(BY_TEXT).toList());
  }

  public Dim max(Dim other) {
    if (surelyAtMost(other)) return other;
    return other.surelyAtMost(this)
        ? this
        : applied(Kind.MAX, Stream.of(this, other).sorted(BY_TEXT).toList());
  }

  /** Whether this is not above the other, whatever sizes the symbols have. */
  public boolean surelyAtMost(Dim other) {
    if (isStatic() && other.isStatic()) return constant <= other.constant;
    if (!hasNumbersWithin(-(1L << 52), 1L << 52) || !other.hasNumbersWithin(-(1L << 52), 1L << 52))
      return false;
    return other.minus(this).surelyAtLeast(0)
        || partsOf(Kind.MIN).stream()
            .anyMatch(part -> !part.equals(this) && part.surelyAtMost(other))
        || other.partsOf(Kind.MAX).stream()
            .anyMatch(part -> !part.equals(other) && surelyAtMost(part));
  }

  /** The extent that this and the other broadcast to, given that they do. */
  public Dim broadcast(Dim other) {
    if (is(1) || (other.isStatic() && !other.is(1))) return other;
    if (other.is(1) || isStatic() || equals(other)) return this;
    List<Dim> all = Lists.concat(partsOf(Kind.BROADCAST), other.partsOf(Kind.BROADCAST));
    // The first n rows of a table of positions broadcast against n only if there are n of them.
    List<Dim> deciding =
        all.stream()
            .filter(part -> all.stream().noneMatch(part::isCapped))
            .distinct()
            .sorted(BY_TEXT)
            .toList();
    return deciding.size() == 1 ? deciding.getFirst() : applied(Kind.BROADCAST, deciding);
  }

  /** Whether this is the lesser of the other and a number above 1. */
  private boolean isCapped(Dim other) {
    List<Dim> parts = partsOf(Kind.MIN);
    return parts.size() == 2
        && parts.contains(other)
        && parts.stream().anyMatch(part -> part.isStatic() && part.constant > 1);
  }

  /** Applies any formula to a static extent. Others become unknown. */
  public Dim map(LongUnaryOperator formula) {
    return isStatic() ? of(formula.applyAsLong(constant)) : UNKNOWN;
  }

  /** The function that an atom names, applied to any sizes. */
  public static Dim apply(Kind kind, Dim a, Dim b) {
    return switch (kind) {
      case FLOORDIV -> b.isStatic() && b.constant > 0 ? a.floorDiv(b.constant) : a.over(b);
      case MIN -> a.min(b);
      case MAX -> a.max(b);
      case BROADCAST -> a.broadcast(b);
    };
  }

  /** The atom that this is, with no factor and nothing added. */
  public @Nullable Atom asAtom() {
    boolean bare = constant == 0 && terms.size() == 1 && terms.getFirst().coefficient == 1;
    return bare && terms.getFirst().atoms.size() == 1 ? terms.getFirst().atoms.getFirst() : null;
  }

  private List<Dim> partsOf(Kind wanted) {
    return asAtom() instanceof Applied(var kind, var arguments) && kind == wanted
        ? arguments
        : List.of(this);
  }

  private static Dim applied(Kind kind, List<Dim> arguments) {
    Dim result = of(new Applied(kind, arguments));
    return arguments.contains(UNKNOWN) || result.weight() > MOST_ATOMS ? UNKNOWN : result;
  }

  private List<Atom> atoms() {
    return terms.stream().flatMap(term -> term.atoms.stream()).toList();
  }

  /** How many atoms it has, with those inside others. */
  private int weight() {
    int weight = 0;
    for (Term term : terms) {
      for (Atom atom : term.atoms) {
        weight++;
        for (Dim argument : atom.arguments()) weight += argument.weight();
      }
    }
    return weight;
  }

  /** The terms, and last the constant as one with no atoms. */
  private List<Term> allTerms() {
    return constant == 0 && !isStatic()
        ? terms
        : Lists.concat(terms, List.of(new Term(constant, List.of())));
  }

  private static Dim sum(List<Term> parts) {
    Map<List<Atom>, Long> coefficients = new TreeMap<>(BY_DEGREE);
    for (Term part : parts) coefficients.merge(part.atoms, part.coefficient, Dim::add);
    List<Term> terms = new ArrayList<>();
    coefficients.forEach(
        (atoms, coefficient) -> {
          if (coefficient != 0 && !atoms.isEmpty()) terms.add(new Term(coefficient, atoms));
        });
    Dim result = new Dim(coefficients.getOrDefault(List.of(), 0L), List.copyOf(terms));
    return result.weight() > MOST_ATOMS ? UNKNOWN : result;
  }

  private static long add(long a, long b) {
    long sum = a + b;
    if (((a ^ sum) & (b ^ sum)) < 0)
      throw Code.LIMIT.refuse("a size of %s plus %s does not fit in 64 bits", a, b);
    return sum;
  }

  private static long multiply(long a, long b) {
    if (Math.multiplyHigh(a, b) != (a * b) >> 63)
      throw Code.LIMIT.refuse("a size of %s times %s does not fit in 64 bits", a, b);
    return a * b;
  }

  @Override
  public String toString() {
    if (isStatic()) return Long.toString(constant);
    String sum = terms.stream().map(Term::toString).collect(Collectors.joining("+"));
    return (constant == 0 ? sum : sum + "+" + constant).replace("+-", "-");
  }
}
