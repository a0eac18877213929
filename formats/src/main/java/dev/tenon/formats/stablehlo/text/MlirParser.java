package dev.tenon.formats.stablehlo.text;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Diagnostic;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.formats.stablehlo.mlir.Attribute;
import dev.tenon.formats.stablehlo.mlir.MlirOp;
import dev.tenon.formats.stablehlo.mlir.MlirRegion;
import dev.tenon.formats.stablehlo.mlir.MlirType;
import dev.tenon.formats.stablehlo.mlir.MlirValue;
import dev.tenon.formats.stablehlo.mlir.Origin;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Reads a module in MLIR's text form: the generic form of any op, and the pretty forms of
 * StableHLO.
 */
public final class MlirParser {
  final MlirLexer in;
  final TypeParser types;
  final AttributeParser attributes;
  private final Map<String, List<MlirValue>> values = new HashMap<>();
  private final List<String> defined = new ArrayList<>();

  /**
   * Most ops repeat the attributes of others, and the time for a million ops goes to keeping
   * objects.
   */
  private final Map<Map<String, Attribute>, Map<String, Attribute>> shared = new HashMap<>();

  private final Map<String, String> places = new HashMap<>();

  /** An op as far as it has been read. */
  static final class Draft {
    final List<MlirValue> operands = new ArrayList<>(2);
    final Map<String, Attribute> attributes = new HashMap<>();
    final List<MlirRegion> regions = new ArrayList<>(0);
    List<MlirType> results = List.of();
  }

  private record Place(AttributeParser names, MlirLexer in, long offset, int line, String written)
      implements Origin {
    @Override
    public Location location() {
      String name = names.nameOf(written);
      Location source = new Location.Source(in.file, line);
      return name.isEmpty() ? source : new Location.Layer(name, source);
    }

    @Override
    public Refusal blame(Refusal refusal) {
      Diagnostic first = refusal.diagnostics().getFirst();
      if (first.message().startsWith(in.file + ":")) return refusal;
      Refusal placed = in.error(offset, first.code(), first.message());
      String hint = first.hint();
      return hint == null ? placed : placed.hint(hint);
    }
  }

  private MlirParser(MlirLexer in) {
    this.in = in;
    types = new TypeParser(in);
    attributes = new AttributeParser(in, types);
  }

  /** The module. Functions that are outside any are put into one. */
  public static MlirOp parse(MemorySegment text, String file) {
    MlirParser parser = new MlirParser(new MlirLexer(text, file));
    try {
      return parser.file();
    } catch (Refusal refusal) {
      throw parser.origin(parser.in.at, "").blame(refusal);
    }
  }

  private MlirOp file() {
    List<MlirOp> ops = new ArrayList<>();
    while (in.peek() >= 0) {
      if (in.peek() == '#') {
        attributes.alias();
      } else if (in.peek() == '!') {
        types.alias();
      } else if (in.accept("{-#")) {
        attributes.resources();
        in.expect("#-}");
      } else {
        ops.add(op());
      }
    }
    if (ops.size() == 1 && ops.getFirst().name().equals(MlirOp.MODULE)) return ops.getFirst();
    return new MlirOp(
        MlirOp.MODULE,
        List.of(),
        List.of(),
        Map.of(),
        List.of(new MlirRegion(List.of(), ops)),
        origin(0, ""));
  }

  Origin origin(long offset, String location) {
    return new Place(attributes, in, offset, in.line(Math.min(offset, in.length)), location);
  }

  private MlirOp op() {
    List<Map.Entry<String, Long>> names = List.of();
    if (in.peek() == '%')
      names = in.list('=', () -> Map.entry(valueName(), in.accept(':') ? in.integer() : 1));
    long count = 0;
    for (Map.Entry<String, Long> name : names)
      count += Math.clamp(name.getValue(), 1, Integer.MAX_VALUE);
    boolean generic = in.peek() == '"';
    if (!generic && !MlirLexer.isWord(in.peek())) throw in.expected("an op");
    long start = in.at;
    int line = in.line(start);
    String name =
        switch (in.name()) {
          case String bare when bare.equals("module") -> MlirOp.MODULE;
          case String bare when bare.equals("call") || bare.equals("return") -> "func." + bare;
          case String full -> full.intern();
        };
    Draft draft = new Draft();
    if (generic) generic(draft);
    else new PrettyForms(this, draft).read(name, start, (int) Math.min(count, Integer.MAX_VALUE));
    if (count > 0 && count != draft.results.size())
      throw in.error(
          start,
          "%s has %d results, but %d are named".formatted(name, draft.results.size(), count));
    List<MlirValue> results = MlirValue.of(draft.results);
    int next = 0;
    for (Map.Entry<String, Long> each : names) {
      int length = Math.max(1, each.getValue().intValue());
      define(
          each.getKey(), length == count ? results : results.subList(next, next + length), start);
      next += length;
    }
    return new MlirOp(
        name,
        List.copyOf(draft.operands),
        results,
        shared.computeIfAbsent(Map.copyOf(draft.attributes), same -> same),
        List.copyOf(draft.regions),
        new Place(
            attributes,
            in,
            start,
            line,
            places.computeIfAbsent(attributes.location(), same -> same)));
  }

  void generic(Draft draft) {
    draft.operands.addAll(in.list('(', ')', this::operand));
    if (in.accept('<')) {
      attributes.dictionary(draft.attributes);
      in.expect('>');
    }
    if (in.accept('(')) draft.regions.addAll(in.list(')', () -> region(List.of())));
    attributes.dictionary(draft.attributes);
    in.expect(':');
    if (in.peek() != '(') throw in.expected("the op's type, in parentheses");
    signature(draft, 0);
  }

  /** Reads an op's type. Without an arrow, the last types are those of the results. */
  void signature(Draft draft, int results) {
    in.peek();
    long start = in.at;
    List<MlirType> written =
        in.peek() == '(' ? in.list('(', ')', types::type) : in.separated(types::type);
    boolean arrow = in.accept("->");
    if (arrow) draft.results = types.results();
    else draft.results = written.subList(Math.max(0, written.size() - results), written.size());
    if (arrow && written.size() != draft.operands.size())
      throw in.error(start, "expected the types of " + draft.operands.size() + " operands");
    for (int i = 0; arrow && i < written.size(); i++) {
      MlirType actual = draft.operands.get(i).type();
      if (!actual.equals(written.get(i)))
        throw in.error(
            start,
            Code.INVALID_OP,
            "operand %d is %s, not %s".formatted(i, actual, written.get(i)));
    }
  }

  /** Reads a region. Its parameters come from the op's own syntax, or else from a block's label. */
  MlirRegion region(List<Map.Entry<String, MlirValue>> given) {
    in.expect('{');
    in.unfolding.enter();
    int outer = defined.size();
    List<Map.Entry<String, MlirValue>> parameters = given;
    if (in.accept('^')) {
      in.word();
      if (in.accept('(')) parameters = in.list(')', () -> parameter(new HashMap<>()));
      in.expect(':');
    }
    parameters.forEach(each -> define(each.getKey(), List.of(each.getValue()), in.at));
    List<MlirOp> ops = new ArrayList<>();
    while (!in.accept('}')) ops.add(op());
    while (defined.size() > outer) values.remove(defined.removeLast());
    return in.unfolding.leave(
        new MlirRegion(parameters.stream().map(Map.Entry::getValue).toList(), ops));
  }

  /** Reads {@code %name: type {attributes} location}. */
  Map.Entry<String, MlirValue> parameter(Map<String, Attribute> into) {
    String name = valueName();
    in.expect(':');
    MlirValue value = new MlirValue(types.type());
    attributes.dictionary(into);
    attributes.location();
    return Map.entry(name, value);
  }

  String valueName() {
    in.expect('%');
    long start = in.at;
    while (MlirLexer.isWord(in.get(in.at)) || in.get(in.at) == '-') in.at++;
    return in.since(start);
  }

  MlirValue operand() {
    in.peek();
    long start = in.at;
    List<MlirValue> group = values.get(valueName());
    long index = in.get(in.at) == '#' && in.accept('#') ? in.integer() : 0;
    if (group == null || index < 0 || index >= group.size())
      throw in.error(start, in.since(start) + " is not defined");
    return group.get((int) index);
  }

  private void define(String name, List<MlirValue> group, long position) {
    if (values.put(name, group) != null) throw in.error(position, "%" + name + " is defined twice");
    defined.add(name);
  }
}
