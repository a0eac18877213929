package dev.tenon.core.text;

import dev.tenon.core.build.DimTracking;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Unfolding;
import dev.tenon.core.hlo.HloDialect;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Global;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Dialect;
import dev.tenon.core.tensor.Atom;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.ElementList;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.verify.Verifier;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.RecordComponent;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Reads what {@link IrPrinter} writes, exactly as written: it neither folds nor merges. */
public final class IrParser {
  /** How a file in the text form begins. */
  public static final String MAGIC = "tenon.ir";

  /** An op's record, and for a member of a family its kind. */
  private record Spelling(Class<?> type, List<Object> kind) {}

  private static final Map<String, Spelling> OPS = new HashMap<>();

  static {
    for (Class<?> type :
        Stream.concat(Dialect.ops().stream(), HloDialect.ops().stream()).toList()) {
      OpSchema schema = OpSchema.of(type);
      if (!schema.isFamily()) OPS.put(schema.mnemonicOfKind(""), new Spelling(type, List.of()));
      schema
          .kinds()
          .forEach(kind -> OPS.put(schema.mnemonicOfKind(kind), new Spelling(type, List.of(kind))));
    }
  }

  private final Tokens in;
  private final Unfolding unfolding;
  private final Map<String, Value> values = new HashMap<>();

  private int sizeDepth;

  private IrParser(String text) {
    in = new Tokens(text);
    unfolding = new Unfolding(text.length());
  }

  public static Program parse(String text, String file) {
    return Verifier.verify(new IrParser(text).whole(file, IrParser::program));
  }

  /** A lone block, as tests write them. */
  public static Block parseBlock(String text) {
    Block block = new IrParser(text).whole("text", IrParser::block);
    Verifier.verify(Program.of(block));
    return block;
  }

  private <T> T whole(String file, Function<IrParser, T> part) {
    try {
      T parsed = part.apply(this);
      if (!in.atEnd()) throw in.expected("the end");
      return parsed;
    } catch (IllegalArgumentException | ArithmeticException e) {
      throw Code.DAMAGED_FILE
          .refuse("a literal is malformed (%s)", e.getMessage())
          .at(new Location.Source(file, in.line()));
    } catch (Refusal refusal) {
      throw refusal.at(new Location.Source(file, in.line()));
    }
  }

  private Program program() {
    in.expect(MAGIC);
    int version = Integer.parseInt(in.word());
    if (version < 1 || version > IrPrinter.VERSION) {
      throw Code.WRONG_FORMAT
          .refuse("version %d of the IR text is not known", version)
          .hint("upgrade Tenon");
    }
    List<Global> globals = new ArrayList<>();
    List<Signature> signatures = new ArrayList<>();
    while (!in.atEnd()) {
      if (in.accept("global")) {
        globals.add(new Global(in.string(), after(":", this::type), after("=", this::tensor)));
      } else if (in.accept("const")) {
        values.put(in.word(), Value.of(after("=", this::tensor)));
      } else {
        in.expect("signature");
        signatures.add(
            new Signature(
                in.string(),
                bracketed(in::string),
                after("->", () -> bracketed(in::string)),
                block()));
      }
    }
    if (signatures.isEmpty()) throw in.expected("a signature");
    return new Program(signatures, globals).mapBodies(body -> body);
  }

  private Block block() {
    in.expect("(");
    List<Value> parameters =
        in.list(
            ")",
            () -> {
              String name = in.word();
              Value parameter = Value.parameter(after(":", this::type));
              values.put(name, parameter);
              return parameter;
            });
    in.expect("{");
    List<Operation> operations = new ArrayList<>();
    while (!in.accept("return")) operations.add(operation());
    return new Block(parameters, operations, in.list("}", this::value));
  }

  private Operation operation() {
    List<String> names = in.sees("%") ? in.list("=", in::word) : List.of();
    Op op = op();
    List<TensorType> types = Check.infer(op);
    // Types are written for the reader. Inference decides, and may know more in a later release.
    List<TensorType> declared = in.accept(":") ? in.items(this::type) : types;
    Check.that(
        names.size() == types.size()
            && declared.size() == types.size()
            && IntStream.range(0, types.size())
                .allMatch(i -> types.get(i).mayEqual(declared.get(i))),
        "%s gives %s, not %s named %s",
        op.mnemonic(),
        types,
        declared,
        names);
    Location location = in.accept("@") ? location() : Location.unknown();
    Operation operation = new Operation(op, types, DimTracking.contents(op, types), location);
    for (int i = 0; i < names.size(); i++) values.put(names.get(i), operation.results().get(i));
    return operation;
  }

  private Op op() {
    String mnemonic = in.word();
    Spelling spelling = OPS.get(mnemonic);
    if (spelling == null) throw Code.UNSUPPORTED_OP.refuse("there is no op %s", mnemonic);
    return (Op) components(spelling.type, spelling.kind);
  }

  private Op innerOp(Class<?> type) {
    Op op = after("(", this::op);
    Check.that(type.isInstance(op), "%s cannot be wrapped here", op.mnemonic());
    in.expect(")");
    return op;
  }

  private Object components(Class<?> type, List<Object> given) {
    unfolding.enter();
    OpSchema schema = OpSchema.of(type);
    List<Object> parts = new ArrayList<>(given);
    for (RecordComponent component :
        schema.components().subList(given.size(), schema.components().size())) {
      if (parts.size() > given.size()) in.expect(",");
      if (component.getType() != Value.class) {
        in.expect(component.getName());
        in.expect("=");
      }
      parts.add(part(component.getGenericType()));
    }
    return unfolding.leave(schema.create(parts));
  }

  private Object part(Type generic) {
    if (generic instanceof ParameterizedType list) return list(list.getActualTypeArguments()[0]);
    Class<?> type = (Class<?>) generic;
    if (type == Value.class) return value();
    if (type == Block.class) return block();
    if (Op.class.isAssignableFrom(type)) return innerOp(type);
    if (type == Tensor.class) return tensor();
    if (type == TensorType.class) return type();
    if (type == Shape.class) return shape();
    if (type == Location.class) return location();
    if (type == String.class) return in.string();
    if (type == int.class || type == Integer.class) return Integer.valueOf(in.word());
    if (type == long.class || type == Long.class) return Long.valueOf(in.word());
    if (type == double.class || type == Double.class) return Double.valueOf(in.word());
    if (type == boolean.class || type == Boolean.class) return bool();
    return type.isEnum()
        ? choice(type.getEnumConstants(), each -> ((Enum<?>) each).name())
        : braced(type);
  }

  /** A list of numbers may be written as a tensor, as the scales of blocks are. */
  private List<?> list(Type element) {
    if (in.sees("[") || (element != Double.class && element != Long.class))
      return bracketed(() -> part(element));
    Tensor numbers = tensor();
    Check.type(element == Long.class ? DType::isInteger : DType::isFloat, Value.of(numbers));
    return element == Long.class ? ElementList.longs(numbers) : ElementList.doubles(numbers);
  }

  private Object braced(Class<?> record) {
    Object parsed = after("{", () -> components(record, List.of()));
    in.expect("}");
    return parsed;
  }

  private Location location() {
    return (Location) braced(choice(Location.class.getPermittedSubclasses(), Class::getSimpleName));
  }

  private boolean bool() {
    return choice(new Boolean[] {true, false}, String::valueOf);
  }

  private <T> T choice(T[] options, Function<T, String> name) {
    List<String> names =
        Stream.of(options).map(each -> name.apply(each).toLowerCase(Locale.ROOT)).toList();
    for (int i = 0; i < options.length; i++) {
      if (in.accept(names.get(i))) return options[i];
    }
    throw in.expected("one of " + names);
  }

  private Value value() {
    if (!in.sees("%")) return Value.of(tensor());
    String name = in.word();
    Value value = values.get(name);
    if (value == null) throw Code.DAMAGED_FILE.refuse("%s is not defined", name);
    return value;
  }

  private TensorType type() {
    DType dtype = choice(DType.values(), DType::name);
    return new TensorType(
        dtype, shape(), in.accept("quantized") ? (Quantization) braced(Quantization.class) : null);
  }

  private Shape shape() {
    return new Shape(bracketed(this::dim));
  }

  /** A sum of products, in which a minus sign belongs to the number after it. */
  private Dim dim() {
    Dim sum = Dim.ZERO;
    do {
      Dim product = Dim.ONE;
      do {
        product = product.times(factor());
      } while (in.accept("*"));
      sum = sum.plus(product);
    } while (in.accept("+") || in.sees("-"));
    return sum;
  }

  private Dim factor() {
    String word = in.word();
    if (word.matches("-?\\d+")) return Dim.of(Long.parseLong(word));
    if (word.startsWith("-")) return Dim.symbol(word.substring(1)).times(-1);
    if (!in.accept("(")) return Dim.symbol(word);
    Atom.Applied.Kind kind =
        Stream.of(Atom.Applied.Kind.values())
            .filter(each -> each.name().equalsIgnoreCase(word))
            .findFirst()
            .orElseThrow(() -> Code.DAMAGED_FILE.refuse("'%s' is not a function of sizes", word));
    Limit.NESTING.check(++sizeDepth, "a size");
    List<Dim> arguments = in.items(this::dim);
    sizeDepth--;
    in.expect(")");
    return arguments.stream().reduce((a, b) -> Dim.apply(kind, a, b)).orElseThrow();
  }

  private Tensor tensor() {
    TensorType type = type();
    if (in.accept("base64"))
      return Tensor.wrap(type, MemorySegment.ofArray(Base64.getDecoder().decode(in.string())));
    List<Tensor> elements = bracketed(() -> element(type.dtype()));
    if (elements.size() == 1 && type.shape().count() != 1)
      return elements.getFirst().splat(type.shape()).as(type);
    Check.that(
        elements.size() == type.shape().count(),
        "%d elements do not fill %s",
        elements.size(),
        type);
    TensorBuffer out = new TensorBuffer(type);
    for (int i = 0; i < elements.size(); i++) out.copy(i, elements.get(i), 0);
    return out.freeze();
  }

  private Tensor element(DType type) {
    TensorBuffer out = new TensorBuffer(TensorType.of(type));
    switch (type) {
      case STRING -> out.setString(0, in.string());
      case BOOL -> out.setLong(0, bool() ? 1 : 0);
      case F16, BF16, F32 -> out.setDouble(0, Float.parseFloat(in.word()));
      case F64 -> out.setDouble(0, Double.parseDouble(in.word()));
      case C64, C128 -> {
        out.setComplex(
            0, Double.parseDouble(after("(", in::word)), Double.parseDouble(after(",", in::word)));
        in.expect(")");
      }
      default -> {
        long value =
            type == DType.U64 ? Long.parseUnsignedLong(in.word()) : Long.parseLong(in.word());
        out.setLong(0, value);
        Check.that(out.getLong(0) == value, "%d does not fit in %s", value, type);
      }
    }
    return out.freeze();
  }

  private <T> List<T> bracketed(Supplier<T> item) {
    return after("[", () -> in.list("]", item));
  }

  private <T> T after(String token, Supplier<T> item) {
    in.expect(token);
    return item.get();
  }
}
