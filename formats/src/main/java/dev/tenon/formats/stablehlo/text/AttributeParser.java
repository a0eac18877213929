package dev.tenon.formats.stablehlo.text;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Unfolding;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.stablehlo.mlir.Attribute;
import dev.tenon.formats.stablehlo.mlir.Attribute.Choice;
import dev.tenon.formats.stablehlo.mlir.Attribute.Dense;
import dev.tenon.formats.stablehlo.mlir.Attribute.Fields;
import dev.tenon.formats.stablehlo.mlir.Attribute.Flag;
import dev.tenon.formats.stablehlo.mlir.Attribute.Items;
import dev.tenon.formats.stablehlo.mlir.Attribute.Numbers;
import dev.tenon.formats.stablehlo.mlir.Attribute.Opaque;
import dev.tenon.formats.stablehlo.mlir.Attribute.Real;
import dev.tenon.formats.stablehlo.mlir.Attribute.Text;
import dev.tenon.formats.stablehlo.mlir.Attribute.TypeOf;
import dev.tenon.formats.stablehlo.mlir.Attribute.Whole;
import dev.tenon.formats.stablehlo.mlir.ElementTypes;
import dev.tenon.formats.stablehlo.mlir.MlirType;
import dev.tenon.formats.stablehlo.mlir.MlirType.Named;
import dev.tenon.formats.stablehlo.mlir.MlirType.Shaped;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;

/** Reads attributes and locations, with the aliases and resources that they refer to. */
final class AttributeParser {
  private static final Set<String> STRUCTURES =
      Set.of("stablehlo.gather", "stablehlo.scatter", "stablehlo.dot");

  /** A resource begins with its alignment. */
  private static final int RESOURCE_HEADER = 4;

  private final MlirLexer in;
  private final TypeParser types;
  private final Map<String, Unfolding.Shared<Attribute>> aliases = new HashMap<>();
  private final Map<String, MemorySegment> resources = new HashMap<>();

  AttributeParser(MlirLexer in, TypeParser types) {
    this.in = in;
    this.types = types;
  }

  /** Reads {@code #name = attribute}. */
  void alias() {
    in.expect('#');
    String name = in.word();
    in.expect('=');
    aliases.put(
        name, in.unfolding.share(() -> in.sees("loc") ? new Text(location()) : attribute()));
  }

  /**
   * Passes over a location, if one is next. Gives its name, the {@code #alias} it is, or nothing.
   */
  String location() {
    if (!in.accept("loc")) return "";
    if (in.peek() != '(') throw in.expected("'('");
    long open = in.at++;
    String name = in.accept('#') ? "#" + in.word() : in.peek() == '"' ? in.string() : "";
    if (in.peek() == ':') name = ""; // A file's name, with a line and a column.
    in.at = open;
    in.skipBracketed();
    return name;
  }

  /** The name of a location, once all aliases have been read. */
  String nameOf(String location) {
    if (!location.startsWith("#")) return location;
    Unfolding.Shared<Attribute> alias = aliases.get(location.substring(1));
    return alias != null && alias.value() instanceof Text(var name) && !name.startsWith("#")
        ? name
        : "";
  }

  /** Reads the dictionary of resources at the end of a file. Only the innermost keys matter. */
  void resources() {
    int depth = 0;
    do {
      String key = in.name();
      in.expect(':');
      while (in.accept('{')) {
        depth++;
        if (in.peek() == '}') break;
        key = in.name();
        in.expect(':');
      }
      if (in.peek() == '"' && in.get(in.at + 2) == 'x') {
        MemorySegment blob = Literals.hex(in);
        resources.put(key, blob.asSlice(Math.min(RESOURCE_HEADER, blob.byteSize())));
      } else if (in.peek() != '}') {
        in.name();
      }
      while (depth > 0 && in.accept('}')) depth--;
    } while (in.accept(','));
    if (depth > 0) in.expect('}');
  }

  /**
   * Adds a dictionary's entries, if one is next. The fields of dimension numbers become entries.
   */
  void dictionary(Map<String, Attribute> into) {
    if (!in.accept('{')) return;
    fields('}')
        .forEach(
            (key, value) -> {
              if (key.endsWith("dimension_numbers") && value instanceof Fields(var fields))
                into.putAll(fields);
              else into.put(key, value);
            });
  }

  private Map<String, Attribute> fields(char close) {
    Map<String, Attribute> fields = new HashMap<>();
    in.list(close, () -> fields.put(in.name(), in.accept('=') ? attribute() : new Flag(true)));
    return fields;
  }

  /** An attribute with any type that follows it. */
  Attribute attribute() {
    int next = in.peek();
    if (next != '-' && !MlirLexer.isDigit(next)) {
      Attribute attribute = untyped();
      if (next == '"' && in.accept(':')) types.type();
      return attribute;
    }
    boolean hex = Literals.isHex(in);
    Attribute number = untyped();
    MlirType type = in.accept(':') ? types.type() : Named.of(DType.I64);
    if (!(number instanceof Whole(long bits)
        && ElementTypes.isHeld(type)
        && ElementTypes.held(type).isFloat())) return number;
    DType dtype = ElementTypes.held(type);
    return new Real(
        hex
            ? Tensor.wrap(
                    TensorType.of(dtype),
                    Tensor.vector(DType.U64, bits).bytes().asSlice(0, dtype.bytes()))
                .getDouble(0)
            : (double) bits);
  }

  /** An attribute within an op's own syntax, where a colon would begin the op's type. */
  Attribute untyped() {
    in.unfolding.enter();
    return in.unfolding.leave(anyAttribute());
  }

  private Attribute anyAttribute() {
    int next = in.peek();
    if (next == '-' || MlirLexer.isDigit(next)) {
      long end = in.at + 1;
      while (MlirLexer.isDigit(in.get(end))) end++;
      return in.get(end) == '.' ? new Real(Literals.real(in)) : new Whole(Literals.integer(in));
    }
    if (next == '"') return new Text(in.string());
    if (next == '(' || next == '!' || in.sees("tensor") || in.sees("tuple"))
      return new TypeOf(types.type());
    if (in.accept('@')) return new Text(in.name());
    if (in.accept('[')) return new Items(in.list(']', this::attribute));
    if (in.accept('{')) return new Fields(fields('}'));
    if (in.accept('#')) return ofDialect();
    if (next != '<' && !MlirLexer.isWord(next)) throw in.expected("an attribute");
    String word = next == '<' ? "" : in.word();
    return switch (word) {
      case "true", "unit" -> new Flag(true);
      case "false" -> new Flag(false);
      case "dense" -> dense();
      case "dense_resource" -> resource();
      case "array" -> {
        in.expect('<');
        types.type();
        in.accept(':');
        yield new Items(in.list('>', this::untyped));
      }
      default -> {
        if (in.get(in.at) != '<' && !word.equals("loc")) yield new Text(word);
        in.skipBracketed();
        yield new Opaque();
      }
    };
  }

  private Attribute ofDialect() {
    long start = in.at - 1;
    String name = in.word();
    if (in.get(in.at) != '<') {
      if (name.contains(".")) return new Opaque();
      Unfolding.Shared<Attribute> alias = aliases.get(name);
      if (alias == null) throw in.error(start, "#" + name + " is not defined");
      return in.unfolding.reuse(alias);
    }
    if (STRUCTURES.contains(name) && in.accept('<')) return new Fields(fields('>'));
    Attribute attribute;
    if (name.equals("stablehlo.conv") && in.accept('<')) {
      if (in.accept("raw")) return new Fields(fields('>'));
      attribute = new Fields(layout());
    } else if ((name.equals("stablehlo") || name.equals("chlo")) && in.accept('<')) {
      attribute = new Choice(in.word(), in.word());
    } else {
      in.skipBracketed();
      return new Opaque();
    }
    in.expect('>');
    return attribute;
  }

  /** Reads a convolution's {@code [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]}. */
  Map<String, Attribute> layout() {
    Map<String, Attribute> fields = new HashMap<>();
    layout(fields, "input", Map.of("b", "batch", "f", "feature"));
    in.expect('x');
    layout(fields, "kernel", Map.of("i", "input_feature", "o", "output_feature"));
    in.expect("->");
    layout(fields, "output", Map.of("b", "batch", "f", "feature"));
    return fields;
  }

  private void layout(Map<String, Attribute> fields, String tensor, Map<String, String> roles) {
    List<String> labels = in.list('[', ']', in::word);
    roles.forEach(
        (label, role) ->
            fields.put(tensor + "_" + role + "_dimension", new Whole(labels.indexOf(label))));
    fields.put(
        tensor + "_spatial_dimensions",
        new Numbers(
            IntStream.range(0, labels.size() - 2)
                .mapToObj(i -> (long) labels.indexOf(Integer.toString(i)))
                .toList()));
  }

  /** The type comes after the elements, so it is read first. */
  private Attribute dense() {
    in.expect('<');
    long start = in.at;
    long end = start;
    while (end < in.length && in.get(end) != '>') end++;
    in.at = end;
    in.expect('>');
    in.expect(':');
    Shaped type = types.shaped();
    if (!ElementTypes.isHeld(type.element()))
      return new Dense(type, () -> Tensor.zeros(type.tensorType())); // Refuses when used.
    long after = in.at;
    in.at = start;
    Tensor tensor = Literals.tensor(in, type);
    in.expect('>');
    in.at = after;
    return new Dense(type, () -> tensor);
  }

  private Attribute resource() {
    in.expect('<');
    String key = in.name();
    in.expect('>');
    in.expect(':');
    Shaped type = types.shaped();
    return new Dense(
        type,
        () -> {
          MemorySegment data = resources.get(key);
          if (data == null)
            throw Code.DAMAGED_FILE
                .refuse("the resource '%s' is not in the file", key)
                .hint("print the module without eliding large constants");
          return ElementTypes.decode(type, data);
        });
  }
}
