package dev.tenon.formats.tensorflow.extend;

import com.google.protobuf.ByteString;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Check;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.text.Tokens;
import dev.tenon.formats.tensorflow.data.Protos;
import dev.tenon.formats.tensorflow.extend.Composite.Statement;
import dev.tenon.formats.tensorflow.extend.OpSignature.Argument;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.DataType;

/**
 * Reads the format that docs/reference/composites.md describes. A body becomes the function that
 * runs it.
 */
final class CompositeParser {
  private static final String MAGIC = "tenon.composites";
  private static final int VERSION = 1;

  /** Without a body, it only declares the op's types. */
  record Definition(OpSignature signature, @Nullable Statement body) {}

  private interface Expression {
    CompositeValue value(Expansion scope);
  }

  private final Tokens in;
  private final String file;

  /** The names that the current definition has introduced so far. Any other is an op. */
  private final Set<String> known = new HashSet<>();

  private CompositeParser(String text, String file) {
    this.in = new Tokens(text);
    this.file = file;
  }

  static List<Definition> parse(String text, String file) {
    CompositeParser parser = new CompositeParser(text, file);
    try {
      return parser.definitions();
    } catch (Refusal refusal) {
      throw refusal.at(parser.here()).hint("see docs/reference/composites.md for the format");
    } catch (IllegalArgumentException e) {
      throw Code.DAMAGED_FILE
          .refuse("a literal is malformed (%s)", e.getMessage())
          .at(parser.here());
    }
  }

  private Location here() {
    return new Location.Source(file, in.line());
  }

  private List<Definition> definitions() {
    in.expect(MAGIC);
    int version = Integer.parseInt(in.word());
    if (version != VERSION)
      throw Code.WRONG_FORMAT
          .refuse("version %d of the composites format is not known", version)
          .hint("upgrade Tenon");
    List<Definition> definitions = new ArrayList<>();
    while (!in.atEnd()) {
      in.expect("op");
      definitions.add(new Definition(signature(), in.sees("{") ? block() : null));
    }
    return definitions;
  }

  private OpSignature signature() {
    String name = in.word();
    known.clear();
    Map<String, AttrValue> defaults = new HashMap<>();
    if (in.accept("[")) {
      do {
        String attribute = in.word();
        known.add(attribute);
        if (in.accept("=")) defaults.put(attribute, constant());
      } while (in.accept(","));
      in.expect("]");
    }
    in.expect("(");
    List<Argument> inputs = in.list(")", this::argument);
    inputs.forEach(input -> known.addAll(List.of(input.type(), input.count())));
    in.expect("->");
    in.expect("(");
    List<Argument> outputs = in.list(")", this::argument);
    for (Argument output : outputs) {
      for (String variable : List.of(output.type(), output.count())) {
        Check.that(
            variable.isEmpty() || known.contains(variable),
            "'%s' in the result '%s' is neither an attribute nor bound by an input",
            variable,
            output.name());
      }
    }
    Set<String> attributes = Set.copyOf(known);
    inputs.forEach(input -> known.add(input.name()));
    return new OpSignature(name, inputs, outputs, attributes, defaults);
  }

  private Argument argument() {
    String name = in.word();
    in.expect(":");
    String first = in.word();
    boolean list = in.accept("*");
    String type = list ? in.word() : first;
    Shape shape = null;
    if (in.accept("[")) {
      shape =
          Shape.partial(
              in.list("]", () -> in.accept("?") ? -1 : Long.parseLong(in.word())).stream()
                  .mapToLong(Long::longValue)
                  .toArray());
    }
    Optional<DataType> fixed = elementType(type);
    return new Argument(
        name,
        fixed.isPresent() ? "" : type,
        fixed.orElse(DataType.DT_INVALID),
        list ? first : "",
        shape);
  }

  private static Optional<DataType> elementType(String word) {
    return Stream.of(DType.values())
        .filter(type -> type.toString().equals(word))
        .findFirst()
        .map(Protos::dataType);
  }

  private Statement block() {
    in.expect("{");
    List<Statement> statements = new ArrayList<>();
    while (!in.accept("}")) {
      Location line = here();
      Statement statement = statement();
      statements.add(
          scope -> {
            try {
              statement.run(scope);
            } catch (Refusal refusal) {
              throw refusal.hint("see " + line.describe());
            }
          });
    }
    return scope -> statements.forEach(statement -> statement.run(scope));
  }

  private Statement statement() {
    if (in.accept("if")) return choice();
    if (in.accept("for")) {
      String each = in.word();
      in.expect("in");
      Expression list = expression();
      known.add(each);
      Statement body = block();
      return scope -> {
        for (CompositeValue element : scope.elements(list.value(scope))) {
          scope.set(each, element);
          body.run(scope);
        }
      };
    }
    List<String> targets = in.items(in::word);
    in.expect("=");
    Expression value = expression();
    known.addAll(targets);
    return scope -> scope.assign(targets, value.value(scope));
  }

  private Statement choice() {
    Expression left = expression();
    Expression right =
        in.accept("==")
            ? expression()
            : _ -> new CompositeValue.Attribute(AttrValue.newBuilder().setB(true).build());
    Statement then = block();
    Statement otherwise = !in.accept("else") ? _ -> {} : in.accept("if") ? choice() : block();
    return scope -> {
      AttrValue a = scope.attribute(left.value(scope));
      AttrValue b = scope.attribute(right.value(scope));
      Check.that(
          a.getValueCase() == b.getValueCase(),
          "attributes of the kinds %s and %s are compared",
          a.getValueCase(),
          b.getValueCase());
      (a.equals(b) ? then : otherwise).run(scope);
    };
  }

  private Expression expression() {
    if (in.accept("[")) {
      List<Expression> items = in.list("]", this::expression);
      return scope -> scope.list(values(items, scope));
    }
    String word = in.sees("\"") ? "" : in.word();
    Optional<AttrValue> literal =
        known.contains(word) && !word.isEmpty() ? Optional.empty() : literal(word);
    if (literal.isEmpty() && !known.contains(word)) return call(word);
    Expression head =
        literal.isPresent()
            ? _ -> new CompositeValue.Attribute(literal.get())
            : scope -> scope.get(word);
    if (in.accept("(")) {
      Expression operand = expression();
      in.expect(")");
      return scope -> scope.cast(head.value(scope), operand.value(scope));
    }
    if (!in.accept("[")) return head;
    long from = in.sees(":") ? 0 : Long.parseLong(in.word());
    boolean range = in.accept(":");
    long to = in.sees("]") ? Long.MAX_VALUE : Long.parseLong(in.word());
    in.expect("]");
    return scope ->
        range ? scope.slice(head.value(scope), from, to) : scope.element(head.value(scope), from);
  }

  private Expression call(String op) {
    if (!in.sees("[") && !in.sees("(")) throw Code.DAMAGED_FILE.refuse("'%s' is not defined", op);
    Map<String, Expression> attributes = new HashMap<>();
    if (in.accept("[")) {
      do {
        String name = in.word();
        in.expect("=");
        attributes.put(name, expression());
      } while (in.accept(","));
      in.expect("]");
    }
    in.expect("(");
    List<Expression> arguments = in.list(")", this::expression);
    return scope -> {
      Map<String, AttrValue> given = new HashMap<>();
      attributes.forEach((name, value) -> given.put(name, scope.attribute(value.value(scope))));
      return scope.call(op, given, values(arguments, scope));
    };
  }

  private static List<CompositeValue> values(List<Expression> expressions, Expansion scope) {
    return expressions.stream().map(each -> each.value(scope)).toList();
  }

  private AttrValue constant() {
    if (in.accept("["))
      return CompositeValue.Attribute.listOf(in.list("]", this::constant)).value();
    String word = in.sees("\"") ? "" : in.word();
    return literal(word)
        .orElseThrow(() -> Code.DAMAGED_FILE.refuse("the default '%s' is not a literal", word));
  }

  /** The literal that a word is, or with no word the string that comes next. */
  private Optional<AttrValue> literal(String word) {
    AttrValue.Builder value = AttrValue.newBuilder();
    if (word.isEmpty()) value.setS(ByteString.copyFromUtf8(in.string()));
    else if (word.matches("true|false")) value.setB(word.equals("true"));
    else if (word.matches("-?\\d+")) value.setI(Long.parseLong(word));
    else if (word.matches("-?[\\d.].*")) value.setF(Float.parseFloat(word));
    else return elementType(word).map(type -> value.setType(type).build());
    return Optional.of(value.build());
  }
}
