package dev.tenon.formats.stablehlo.text;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.formats.stablehlo.mlir.Attribute;
import dev.tenon.formats.stablehlo.mlir.Attribute.Dense;
import dev.tenon.formats.stablehlo.mlir.Attribute.Fields;
import dev.tenon.formats.stablehlo.mlir.Attribute.Items;
import dev.tenon.formats.stablehlo.mlir.Attribute.Numbers;
import dev.tenon.formats.stablehlo.mlir.Attribute.Text;
import dev.tenon.formats.stablehlo.mlir.Attribute.TypeOf;
import dev.tenon.formats.stablehlo.mlir.Attribute.Whole;
import dev.tenon.formats.stablehlo.mlir.MlirOp;
import dev.tenon.formats.stablehlo.mlir.MlirRegion;
import dev.tenon.formats.stablehlo.mlir.MlirType;
import dev.tenon.formats.stablehlo.mlir.MlirType.Arrow;
import dev.tenon.formats.stablehlo.mlir.MlirValue;
import dev.tenon.formats.stablehlo.mlir.Origin;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** Reads what follows an op's name in its pretty form. */
final class PrettyForms {
  private static final Set<String> DIALECTS = Set.of("builtin", "func", "stablehlo", "chlo", "sdy");
  private static final Pattern FORMAT = Pattern.compile("e(\\d{1,4})m(\\d{1,4})");

  private final MlirParser parser;
  private final MlirLexer in;
  private final MlirParser.Draft draft;

  PrettyForms(MlirParser parser, MlirParser.Draft draft) {
    this.parser = parser;
    this.in = parser.in;
    this.draft = draft;
  }

  void read(String name, long start, int results) {
    switch (name) {
      case MlirOp.MODULE -> module();
      case MlirOp.FUNCTION -> function();
      case "func.return", "stablehlo.return" -> {
        if (in.peek() == '%') regular("return", 0);
      }
      case "stablehlo.constant", "chlo.constant" -> constant();
      case "stablehlo.reduce" -> reduce();
      case "stablehlo.while" -> loop();
      case "sdy.mesh" -> in.skipLine();
      default -> {
        int dot = name.indexOf('.');
        if (dot < 0 || !DIALECTS.contains(name.substring(0, dot)))
          throw in.error(start, Code.UNSUPPORTED_OP, name + " is not an op of StableHLO");
        regular(name.substring(dot + 1), results);
      }
    }
  }

  /** Most ops are operands, keywords with values and bare attributes in some order, then a type. */
  private void regular(String op, int results) {
    Iterator<String> bare = Spellings.bare(op).iterator();
    for (int next = in.peek(); next != ':'; next = in.peek()) {
      if (next == ',' || next == '(' || next == ')') in.at++;
      else if (next == '%') draft.operands.add(parser.operand());
      else if (next == '{') parser.attributes.dictionary(draft.attributes);
      else if (next == '[' && op.equals("slice")) ranges();
      else if (bare.hasNext()) draft.attributes.put(bare.next(), parser.attributes.untyped());
      else keyword(op, false);
    }
    in.expect(':');
    parser.signature(draft, results);
  }

  private void keyword(String op, boolean inWindow) {
    long start = in.at;
    String keyword = MlirLexer.isWord(in.peek()) ? in.word() : "";
    if (keyword.isEmpty() || !in.accept('='))
      throw in.error(start, "expected an operand, an attribute, or ':' and a type");
    switch (keyword) {
      case "dim_numbers" -> draft.attributes.putAll(parser.attributes.layout());
      case "window" -> {
        if (inWindow) throw in.error(start, "a window cannot hold a window");
        in.expect('{');
        while (!in.accept('}')) {
          keyword(op, true);
          in.accept(',');
        }
      }
      case "batching_dims", "contracting_dims" -> {
        String key = keyword.replace("dims", "dimensions");
        draft.attributes.put("lhs_" + key, parser.attributes.untyped());
        in.expect('x');
        draft.attributes.put("rhs_" + key, parser.attributes.untyped());
      }
      case "format" -> {
        Matcher format = FORMAT.matcher(in.word());
        if (!format.matches()) throw in.error(start, "expected a format such as e5m10");
        draft.attributes.put("exponent_bits", new Whole(Long.parseLong(format.group(1))));
        draft.attributes.put("mantissa_bits", new Whole(Long.parseLong(format.group(2))));
      }
      default ->
          draft.attributes.put(Spellings.attribute(op, keyword), parser.attributes.untyped());
    }
  }

  /** Reads {@code [start:limit:stride, ...]}. */
  private void ranges() {
    List<Long> limits = new ArrayList<>();
    List<Long> strides = new ArrayList<>();
    List<Long> starts =
        in.list(
            '[',
            ']',
            () -> {
              long start = in.integer();
              in.expect(':');
              limits.add(in.integer());
              strides.add(in.accept(':') ? in.integer() : 1);
              return start;
            });
    draft.attributes.putAll(
        Map.of(
            "start_indices",
            new Numbers(starts),
            "limit_indices",
            new Numbers(limits),
            "strides",
            new Numbers(strides)));
  }

  private void module() {
    if (in.accept('@')) in.name();
    namedDictionary();
    draft.regions.add(parser.region(List.of()));
  }

  private void namedDictionary() {
    if (in.accept("attributes")) parser.attributes.dictionary(draft.attributes);
  }

  private void function() {
    if (in.peek() != '@') draft.attributes.put("sym_visibility", new Text(in.word()));
    in.expect('@');
    draft.attributes.put("sym_name", new Text(in.name()));
    List<Attribute> arguments = new ArrayList<>();
    List<Map.Entry<String, MlirValue>> parameters =
        in.list(
            '(',
            ')',
            () -> {
              if (in.peek() != '%')
                return Map.entry("", new MlirValue(annotated(arguments))); // A declaration.
              Map<String, Attribute> fields = new HashMap<>();
              arguments.add(new Fields(fields));
              return parser.parameter(fields);
            });
    List<Attribute> annotations = new ArrayList<>();
    List<MlirType> results = List.of();
    if (in.accept("->"))
      results =
          in.accept('(')
              ? in.list(')', () -> annotated(annotations))
              : List.of(parser.types.type());
    namedDictionary();
    draft.attributes.put(
        "function_type",
        new TypeOf(
            new Arrow(parameters.stream().map(each -> each.getValue().type()).toList(), results)));
    draft.attributes.put("arg_attrs", new Items(arguments));
    draft.attributes.put("res_attrs", new Items(annotations));
    if (in.peek() == '{') draft.regions.add(parser.region(parameters));
  }

  private MlirType annotated(List<Attribute> annotations) {
    MlirType type = parser.types.type();
    Map<String, Attribute> fields = new HashMap<>();
    parser.attributes.dictionary(fields);
    annotations.add(new Fields(fields));
    return type;
  }

  private void constant() {
    if (in.peek() == '(') { // How a quantized constant is printed.
      parser.generic(draft);
      return;
    }
    parser.attributes.dictionary(draft.attributes);
    in.peek();
    long start = in.at;
    if (!(parser.attributes.attribute() instanceof Dense value))
      throw in.error(start, "expected dense<...> or dense_resource<...>");
    draft.attributes.put("value", value);
    draft.results = List.of(value.type());
  }

  private void reduce() {
    long start = in.at;
    List<MlirValue> initial =
        in.separated(
            () -> {
              in.expect('(');
              draft.operands.add(parser.operand());
              in.expect("init");
              in.expect(':');
              MlirValue value = parser.operand();
              in.expect(')');
              return value;
            });
    draft.operands.addAll(initial);
    String applied = in.accept("applies") ? in.word() : "";
    in.expect("across");
    regular("reduce", initial.size());
    if (!applied.isEmpty()) {
      MlirType element = initial.getFirst().type();
      List<MlirValue> pair = MlirValue.of(List.of(element, element));
      List<MlirValue> total = MlirValue.of(List.of(element));
      Origin origin = parser.origin(start, "");
      draft.regions.add(
          new MlirRegion(
              pair,
              List.of(
                  new MlirOp(applied, pair, total, Map.of(), List.of(), origin),
                  new MlirOp("stablehlo.return", total, List.of(), Map.of(), List.of(), origin))));
      return;
    }
    // The parameters are written in pairs, but the region takes all first ones, then all second.
    in.expect("reducer");
    List<Map.Entry<String, MlirValue>> parameters = new ArrayList<>();
    for (int i = 0; i < initial.size(); i++) {
      in.expect('(');
      parameters.add(i, parser.parameter(new HashMap<>()));
      in.expect(',');
      parameters.add(parser.parameter(new HashMap<>()));
      in.expect(')');
    }
    draft.regions.add(parser.region(parameters));
  }

  private void loop() {
    List<String> names =
        in.list(
            '(',
            ')',
            () -> {
              String name = parser.valueName();
              in.expect('=');
              draft.operands.add(parser.operand());
              return name;
            });
    if (in.accept(':')) parser.signature(draft, names.size());
    if (draft.results.size() != names.size())
      throw in.expected("the types of " + names.size() + " values");
    namedDictionary();
    for (String keyword : List.of("cond", "do")) {
      in.expect(keyword);
      draft.regions.add(
          parser.region(
              IntStream.range(0, names.size())
                  .mapToObj(i -> Map.entry(names.get(i), new MlirValue(draft.results.get(i))))
                  .toList()));
    }
  }
}
