package dev.tenon.core.text;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.util.stream.Collectors.joining;

import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Global;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.ElementList;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.LongStream;

/** Writes the text form that docs/reference/ir.md describes, and that {@link IrParser} reads. */
public final class IrPrinter {
  /** The format's version. Every later release must still read every earlier one. */
  static final int VERSION = 1;

  /** Larger constants are named, so that each is written once and operations stay readable. */
  private static final int MOST_INLINE = 16;

  private final Appendable out;
  private final boolean locations;
  private final Map<Value, String> names = new HashMap<>();
  private final Map<Tensor, String> constants = new HashMap<>();
  private String indent = "";

  private IrPrinter(Appendable out, boolean locations) {
    this.out = out;
    this.locations = locations;
  }

  public static void print(Program program, Appendable out) {
    IrPrinter printer = new IrPrinter(out, true);
    printer.write("tenon.ir " + VERSION + "\n");
    for (Global global : program.globals()) {
      printer.write("\nglobal " + quote(global.name()) + " : " + type(global.type()) + " = ");
      printer.tensor(global.initial());
      printer.write("\n");
    }
    for (Signature signature : program.signatures()) {
      printer.names.clear();
      printer.declareConstants(signature.body());
      printer.write("\nsignature " + quote(signature.name()) + " ");
      printer.part(signature.inputs());
      printer.write(" -> ");
      printer.part(signature.outputs());
      printer.write(" ");
      printer.block(signature.body());
      printer.write("\n");
    }
  }

  /** One block without locations, for tests and messages. */
  public static String print(Block block) {
    StringBuilder text = new StringBuilder();
    new IrPrinter(text, false).block(block);
    return text.toString();
  }

  private void declareConstants(Block body) {
    Consumer<Value> declare =
        value -> {
          if (!value.isConstant()
              || value.tensor().count() <= MOST_INLINE
              || constants.containsKey(value.tensor())) return;
          constants.put(value.tensor(), "%c" + constants.size());
          write("const " + constants.get(value.tensor()) + " = ");
          tensor(value.tensor());
          write("\n");
        };
    body.walk(operation -> operation.operands().forEach(declare));
  }

  private void block(Block block) {
    write(
        block.parameters().stream()
            .map(each -> define(each) + ": " + type(each.type()))
            .collect(joining(", ", "(", ") {\n")));
    String outer = indent;
    indent += "  ";
    block.operations().forEach(this::operation);
    write(indent + (block.results().isEmpty() ? "return" : "return "));
    separated(block.results(), this::part);
    indent = outer;
    write("\n" + indent + "}");
  }

  private void operation(Operation operation) {
    write(indent);
    separated(operation.results(), result -> write(define(result)));
    if (!operation.results().isEmpty()) write(" = ");
    op(operation.op());
    if (!operation.results().isEmpty()) write(" : ");
    separated(operation.resultTypes(), this::part);
    if (locations && !operation.location().equals(Location.unknown())) {
      write(" @ ");
      part(operation.location());
    }
    write("\n");
  }

  private void op(Op op) {
    write(op.mnemonic() + " ");
    components(op, OpSchema.of(op.getClass()).isFamily() ? 1 : 0);
  }

  private void components(Object record, int first) {
    OpSchema schema = OpSchema.of(record.getClass());
    List<Object> parts = schema.parts(record);
    separated(
        Axes.range(first, parts.size()),
        i -> {
          if (!(parts.get(i) instanceof Value)) write(schema.components().get(i).getName() + "=");
          part(parts.get(i));
        });
  }

  private void part(Object part) {
    switch (part) {
      case Value value when value.isConstant() -> {
        String name = constants.get(value.tensor());
        if (name == null) tensor(value.tensor());
        else write(name);
      }
      case Value value -> write(names.getOrDefault(value, "%outer"));
      case Block block -> block(block);
      case Tensor tensor -> tensor(tensor);
      case TensorType type -> write(type(type));
      case Shape shape -> write(shape.toString());
      case String text -> write(quote(text));
      case Enum<?> choice -> write(choice.name().toLowerCase(Locale.ROOT));
      case ElementList<?> list when list.size() > MOST_INLINE -> tensor(list.vector());
      case List<?> list -> {
        write("[");
        separated(list, this::part);
        write("]");
      }
      case Op inner -> {
        write("(");
        op(inner);
        write(")");
      }
      case Record record -> {
        write(
            (record instanceof Location
                    ? record.getClass().getSimpleName().toLowerCase(Locale.ROOT)
                    : "")
                + "{");
        components(record, 0);
        write("}");
      }
      default -> write(part.toString());
    }
  }

  private static String type(TensorType type) {
    StringBuilder text = new StringBuilder(type.dtype().toString()).append(type.shape());
    Quantization quantization = type.quantization();
    if (quantization != null) new IrPrinter(text.append(" quantized"), false).part(quantization);
    return text.toString();
  }

  private void tensor(Tensor pending) {
    Tensor tensor = pending.resolved();
    write(type(tensor.type()));
    if (tensor.count() <= MOST_INLINE || tensor.isSplat() || tensor.dtype() == DType.STRING) {
      long shown = tensor.count() > MOST_INLINE && tensor.isSplat() ? 1 : tensor.count();
      write(
          LongStream.range(0, shown)
              .mapToObj(
                  i ->
                      tensor.dtype() == DType.STRING
                          ? quote(tensor.getString(i))
                          : tensor.format(i))
              .collect(joining(", ", "[", "]")));
      return;
    }
    write(" base64\"");
    MemorySegment bytes = tensor.bytes();
    long chunk = 3 << 16; // A multiple of 3, so that only the last chunk is padded.
    for (long at = 0; at < bytes.byteSize(); at += chunk) {
      write(
          Base64.getEncoder()
              .encodeToString(
                  bytes.asSlice(at, Math.min(chunk, bytes.byteSize() - at)).toArray(JAVA_BYTE)));
    }
    write("\"");
  }

  private static String quote(String text) {
    StringBuilder quoted = new StringBuilder("\"");
    text.chars()
        .forEach(
            c -> {
              if (c == '"' || c == '\\') quoted.append('\\').append((char) c);
              else if (c < ' ' || (c > '~' && c <= 0xff)) quoted.append(String.format("\\%03o", c));
              else quoted.append((char) c);
            });
    return quoted.append('"').toString();
  }

  private String define(Value value) {
    return names.computeIfAbsent(value, _ -> "%" + names.size());
  }

  private <T> void separated(List<T> items, Consumer<T> printer) {
    for (int i = 0; i < items.size(); i++) {
      if (i > 0) write(", ");
      printer.accept(items.get(i));
    }
  }

  private void write(String text) {
    try {
      out.append(text);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
