package dev.tenon.formats.tflite.schema;

import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** An operator's options by name. Enums are their numbers, and a missing option has its default. */
public record Options(Builtin builtin, Map<String, Object> values) {
  private static final Map<String, List<String>> ENUMS =
      Map.of(
          "padding",
          List.of("SAME", "VALID"),
          "activation",
          List.of("NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"));

  enum Kind {
    INT,
    BYTE,
    BOOL,
    LONG,
    FLOAT,
    STRING,
    INTS,
    LONGS,
    FLOATS,
    BYTES
  }

  record Field(String name, Kind kind, int otherwise) {
    static Field parse(String spec) {
      String[] sides = spec.split("=", -1);
      String[] parts = sides[0].split(":", -1);
      return new Field(
          parts[0],
          parts.length > 1 ? Kind.valueOf(parts[1].toUpperCase(Locale.ROOT)) : Kind.INT,
          sides.length > 1 ? Integer.parseInt(sides[1]) : 0);
    }
  }

  public static Options of(Builtin builtin) {
    return new Options(builtin, Map.of());
  }

  public Options with(String name, Object value) {
    field(name);
    Map<String, Object> more = new HashMap<>(values);
    more.put(name, value instanceof Boolean flag ? Integer.valueOf(flag ? 1 : 0) : value);
    return new Options(builtin, more);
  }

  public Number number(String name) {
    return (Number) values.getOrDefault(name, field(name).otherwise);
  }

  /** Empty if the operator has no such option, or if it is not a number. */
  public Optional<Number> numberIfAny(String name) {
    return builtin.hasOption(name) && values.getOrDefault(name, 0) instanceof Number
        ? Optional.of(number(name))
        : Optional.empty();
  }

  public int integer(String name) {
    return number(name).intValue();
  }

  public double real(String name) {
    return number(name).doubleValue();
  }

  public boolean flag(String name) {
    return integer(name) != 0;
  }

  public String string(String name) {
    return (String) values.getOrDefault(field(name).name, "");
  }

  public List<Number> numbers(String name) {
    return ((List<?>) values.getOrDefault(field(name).name, List.of()))
        .stream().map(Number.class::cast).toList();
  }

  /** Each option as people read it. The commonest enums have their names. */
  public Map<String, String> spelled() {
    Map<String, String> spelled = new LinkedHashMap<>();
    for (Field field : builtin.fields()) {
      List<String> names =
          field.kind == Kind.BOOL
              ? List.of("false", "true")
              : field.kind == Kind.BYTE ? ENUMS.getOrDefault(field.name, List.of()) : List.of();
      Object value = values.get(field.name);
      int code = value instanceof Integer number ? number : field.otherwise;
      if (code >= 0 && code < names.size()) spelled.put(field.name, names.get(code));
      else if (value != null || field.kind == Kind.INT)
        spelled.put(field.name, String.valueOf(value == null ? code : value));
    }
    return spelled;
  }

  /** The subgraphs that the operator runs. */
  public List<Integer> subgraphs() {
    return builtin.fields().stream()
        .filter(field -> field.name.contains("subgraph") || field.name.equals("branches"))
        .flatMap(
            field ->
                field.kind == Kind.INTS
                    ? numbers(field.name).stream()
                    : Stream.of(number(field.name)))
        .map(Number::intValue)
        .toList();
  }

  private Field field(String name) {
    return builtin.fields().stream()
        .filter(field -> field.name.equals(name))
        .findFirst()
        .orElseThrow(() -> new IllegalArgumentException(builtin + " has no option " + name));
  }

  /** An operator whose options are missing, or are another's, has the defaults. */
  static Options read(Builtin builtin, FlatTable operator) {
    return operator
        .table(builtin.optionsSlot() + 1)
        .filter(_ -> operator.smallInteger(builtin.optionsSlot()) == builtin.optionsTag())
        .map(table -> fields(builtin, table))
        .orElse(of(builtin));
  }

  private static Options fields(Builtin builtin, FlatTable table) {
    Map<String, Object> values = new HashMap<>();
    for (int slot = 0; slot < builtin.fields().size(); slot++) {
      if (!table.has(slot)) continue;
      Field field = builtin.fields().get(slot);
      values.put(
          field.name,
          switch (field.kind) {
            case INT -> table.integer(slot, 0);
            case BYTE, BOOL -> table.smallInteger(slot);
            case LONG -> table.longInteger(slot);
            case FLOAT -> Float.intBitsToFloat(table.integer(slot, 0));
            case STRING -> table.string(slot);
            case INTS -> table.integers(slot);
            case LONGS -> table.longs(slot);
            case BYTES -> table.unsignedBytes(slot);
            case FLOATS -> table.integers(slot).stream().map(Float::intBitsToFloat).toList();
          });
    }
    return new Options(builtin, values);
  }

  int write(FlatBuilder out) {
    FlatBuilder.TableBuilder table = out.table();
    for (int slot = 0; slot < builtin.fields().size(); slot++) {
      Field field = builtin.fields().get(slot);
      String name = field.name;
      if (!values.containsKey(name)) continue;
      switch (field.kind) {
        case INT -> table.integer(slot, integer(name), field.otherwise);
        case BYTE, BOOL -> table.smallInteger(slot, integer(name), field.otherwise);
        case LONG -> table.longInteger(slot, number(name).longValue());
        case FLOAT -> table.integer(slot, Float.floatToIntBits(number(name).floatValue()), 0);
        case STRING -> table.offset(slot, out.createString(string(name)));
        case INTS -> table.offset(slot, out.integers(numbers(name)));
        case LONGS -> table.offset(slot, out.longs(numbers(name)));
        case BYTES -> table.offset(slot, out.bytes(numbers(name)));
        case FLOATS -> table.offset(slot, out.floats(numbers(name)));
      }
    }
    return table.end();
  }
}
