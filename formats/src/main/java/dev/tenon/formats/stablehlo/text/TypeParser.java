package dev.tenon.formats.stablehlo.text;

import dev.tenon.core.diagnostic.Unfolding;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.stablehlo.mlir.ElementTypes;
import dev.tenon.formats.stablehlo.mlir.MlirType;
import dev.tenon.formats.stablehlo.mlir.MlirType.Arrow;
import dev.tenon.formats.stablehlo.mlir.MlirType.Named;
import dev.tenon.formats.stablehlo.mlir.MlirType.QuantizedElement;
import dev.tenon.formats.stablehlo.mlir.MlirType.Shaped;
import dev.tenon.formats.stablehlo.mlir.MlirType.Tuple;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.regex.Pattern;

/** Reads types. */
final class TypeParser {
  private static final Pattern SCALAR = Pattern.compile("[su]?i\\d+|(b|t)?f\\d\\w*|index|none");

  private final MlirLexer in;
  private final Map<String, Unfolding.Shared<MlirType>> aliases = new HashMap<>();

  /** A module spells the same few types over and over. */
  private final Map<String, MlirType> seen = new HashMap<>();

  TypeParser(MlirLexer in) {
    this.in = in;
  }

  /** Reads {@code !name = type}. */
  void alias() {
    in.expect('!');
    String name = in.word();
    in.expect('=');
    aliases.put(name, in.unfolding.share(this::type));
  }

  MlirType type() {
    in.unfolding.enter();
    return in.unfolding.leave(anyType());
  }

  private MlirType anyType() {
    if (in.peek() == '(') {
      List<MlirType> inputs = in.list('(', ')', this::type);
      in.expect("->");
      return new Arrow(inputs, results());
    }
    long start = in.at;
    if (in.accept("tensor")) return tensor(start);
    // Nothing runs in the background, so a future is just its values.
    if (in.accept("tuple") || in.accept("!stablehlo.future"))
      return new Tuple(in.list('<', '>', this::type));
    if (in.accept("!quant.uniform")) return quantized();
    if (in.accept("complex"))
      return new Named("complex<" + only(in.list('<', '>', this::type)) + ">");
    boolean foreign = in.accept('!');
    if (!MlirLexer.isWord(in.peek())) throw in.expected("a type");
    String name = in.word();
    if (in.get(in.at) == '<') {
      in.skipBracketed();
    } else if (foreign && aliases.containsKey(name)) {
      return in.unfolding.reuse(aliases.get(name));
    } else if (foreign ? !name.contains(".") : !SCALAR.matcher(name).matches()) {
      throw in.error(start, "there is no type " + in.since(start));
    }
    return new Named(in.since(start));
  }

  /** What follows an arrow. */
  List<MlirType> results() {
    return in.peek() == '(' ? in.list('(', ')', this::type) : List.of(type());
  }

  Shaped shaped() {
    in.peek();
    long start = in.at;
    if (type() instanceof Shaped shaped) return shaped;
    throw in.error(start, "expected a tensor type");
  }

  private MlirType only(List<MlirType> types) {
    if (types.size() != 1) throw in.error(in.at - 1, "expected one type");
    return types.getFirst();
  }

  private MlirType tensor(long start) {
    long open = in.at;
    while (in.get(in.at) != '>' && in.get(in.at) > '\n') in.at++;
    in.at = Math.min(in.at + 1, in.length);
    String spelling = in.since(start);
    MlirType known = seen.get(spelling);
    if (known != null) return known;

    in.at = open;
    in.expect('<');
    boolean unranked = in.accept('*');
    if (unranked) in.expect('x');
    List<Dim> dims = new ArrayList<>();
    while (in.peek() == '?' || MlirLexer.isDigit(in.peek())) {
      dims.add(in.accept('?') ? Dim.UNKNOWN : Dim.of(in.integer()));
      in.expect('x');
    }
    MlirType type = new Shaped(unranked ? null : new Shape(dims), type());
    if (in.accept(',')) { // Upper bounds on the sizes, which Tenon has no need of.
      in.expect('#');
      in.word();
      if (in.peek() == '<') in.skipBracketed();
    }
    in.expect('>');
    // An alias must be counted at each use.
    if (in.at - start == spelling.length() && spelling.indexOf('!') < 0) seen.put(spelling, type);
    return type;
  }

  /**
   * Reads {@code <i8<-127:127>:f32, scale:zero>}, or per axis {@code <i8:f32:0, {scale:zero,
   * ...}>}.
   */
  private MlirType quantized() {
    in.expect('<');
    MlirType storage = new Named(in.word().replaceFirst("^u(?=\\d)", "ui"));
    boolean held = ElementTypes.isHeld(storage);
    long min = held ? ElementTypes.held(storage).min() : 0;
    long max = held ? ElementTypes.held(storage).max() : 0;
    if (in.accept('<')) {
      min = in.integer();
      in.expect(':');
      max = in.integer();
      in.expect('>');
    }
    in.expect(':');
    MlirType expressed = type();
    int axis = in.accept(':') ? Math.clamp(in.integer(), 0, Integer.MAX_VALUE) : -1;
    in.expect(',');
    List<Long> zeroPoints = new ArrayList<>();
    Supplier<Double> pair =
        () -> {
          double scale = Literals.real(in);
          zeroPoints.add(in.accept(':') ? in.integer() : 0);
          return scale;
        };
    List<Double> scales = axis < 0 ? List.of(pair.get()) : in.list('{', '}', pair);
    in.expect('>');
    return new QuantizedElement(
        storage, expressed, new Quantization(scales, zeroPoints, axis, 0), min, max);
  }
}
