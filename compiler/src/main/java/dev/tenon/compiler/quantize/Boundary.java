package dev.tenon.compiler.quantize;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.Integers.Requantize;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;

/** Changes the element type in which a quantized model takes and gives its real numbers. */
public final class Boundary {
  /** What an i8 tensor's integers and zero point gain when it becomes u8. */
  private static final int OFFSET = 128;

  private Boundary() {}

  /** The type of the real numbers that go in, and of those that come out. */
  public record Types(DType input, DType output) {
    public boolean hasInteger() {
      return input.isInteger() || output.isInteger();
    }
  }

  public static Program apply(Program program, DType type) {
    return apply(program, new Types(type, type));
  }

  /** Integers that are not quantized, such as token ids, stay as they are. */
  public static Program apply(Program program, Types types) {
    return new Program(
            program.signatures().stream()
                .map(each -> apply(each, types.input(), types.output()))
                .toList(),
            program.globals())
        .mapBodies(body -> body);
  }

  private static Signature apply(Signature signature, DType inputType, DType outputType) {
    Block body = signature.body();
    Builder b = new Builder();
    Map<Value, Value> stored = new HashMap<>();
    List<Value> arguments = new ArrayList<>();
    for (int i = 0; i < body.parameters().size(); i++) {
      Value old = body.parameters().get(i);
      if (!needsChange(old, inputType)) {
        arguments.add(b.parameter(old.type()));
        continue;
      }
      TensorType inner = inside(old, body);
      Value given =
          b.parameter(outside(inner, inputType, "input '" + signature.inputs().get(i) + "'"));
      Value core = convert(b, given, inner);
      arguments.add(convert(b, core, old.type()));
      stored.put(arguments.getLast(), core);
    }
    Copier copier =
        new Copier() {
          @Override
          protected List<Value> emit(Op op, Builder into) {
            Value core = op.operands().isEmpty() ? null : stored.get(op.operands().getFirst());
            if (core != null && op instanceof ShapeOf shape)
              return into.emitAll(new ShapeOf(core, shape.indexType()));
            return core != null && converted(op).equals(Optional.of(core.type()))
                ? List.of(core)
                : into.emitAll(op);
          }
        };
    List<Value> results = new ArrayList<>(copier.inline(body, b, arguments));
    for (int i = 0; i < results.size(); i++) {
      Value old = results.get(i);
      if (!needsChange(old, outputType)) continue;
      boolean wrapped =
          old.producer() instanceof Dequantize
              || (old.producer() instanceof Requantize op
                  && isShift(op.input().type(), old.type()));
      Value core = wrapped ? Objects.requireNonNull(old.producer()).operands().getFirst() : old;
      b.at(old.location());
      results.set(
          i,
          convert(
              b,
              core,
              outside(core.type(), outputType, "output '" + signature.outputs().get(i) + "'")));
    }
    return signature.with(b.finish(results));
  }

  private static boolean needsChange(Value port, DType type) {
    return port.type().expressed() == DType.F32 && port.dtype() != type;
  }

  /** The type that the model itself makes of an input, if it makes only one. */
  private static TensorType inside(Value input, Block body) {
    Set<TensorType> types = new HashSet<>();
    body.walk(
        operation -> {
          if (!operation.operands().contains(input) || operation.op() instanceof ShapeOf) return;
          types.add(
              converted(operation.op())
                  .filter(to -> !input.type().isQuantized() || isShift(input.type(), to))
                  .orElse(input.type()));
        });
    return types.size() == 1 ? types.iterator().next() : input.type();
  }

  private static Optional<TensorType> converted(Op op) {
    return op instanceof Quantize || op instanceof Requantize
        ? Optional.of(op.inferAll().getFirst())
        : Optional.empty();
  }

  private static TensorType outside(TensorType inner, DType type, String port) {
    if (type == DType.F32 || type == inner.dtype())
      return type == DType.F32 ? inner.with(type) : inner;
    if (!inner.isQuantized()) {
      throw Code.NOT_CONVERTIBLE
          .refuse("the %s cannot be %s, since the model has no one scale for it", port, type)
          .hint(
              "quantize the model with "
                  + Setting.QUANTIZE.to("int8")
                  + ", or leave out "
                  + Setting.IO_TYPE);
    }
    if (type.bits() != inner.dtype().bits()) {
      throw Code.NOT_CONVERTIBLE
          .refuse(
              "the %s cannot be %s, since the model computes it in %s", port, type, inner.dtype())
          .hint("choose an " + Setting.IO_TYPE + " of the same width, or float32");
    }
    return shifted(inner);
  }

  /** The same numbers in the 8-bit type with the other sign. */
  private static TensorType shifted(TensorType type) {
    Affine q = Affine.of(type);
    boolean signed = type.dtype() == DType.I8;
    return new TensorType(
        signed ? DType.U8 : DType.I8,
        type.shape(),
        Quantization.perTensor(q.scale(), q.zero() + (signed ? OFFSET : -OFFSET)));
  }

  private static boolean isShift(TensorType from, TensorType to) {
    return from.dtype().bits() == Byte.SIZE && shifted(from).equals(to);
  }

  private static Value convert(Builder b, Value x, TensorType to) {
    Quantization q = to.quantization();
    if (x.type().equals(to)) return x;
    if (q == null) return b.emit(new Dequantize(x));
    return b.emit(
        x.type().isQuantized() ? new Requantize(x, to.dtype(), q) : new Quantize(x, to.dtype(), q));
  }
}
