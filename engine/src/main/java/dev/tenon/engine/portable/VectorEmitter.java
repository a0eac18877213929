package dev.tenon.engine.portable;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Constant;
import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Operand.Slot;
import java.lang.annotation.Target;
import java.lang.classfile.TypeKind;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteOrder;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import jdk.incubator.vector.ByteVector;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.ShortVector;
import jdk.incubator.vector.Vector;
import jdk.incubator.vector.VectorMask;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorShape;
import jdk.incubator.vector.VectorShuffle;
import jdk.incubator.vector.VectorSpecies;

/**
 * Vector instructions as calls to the Vector API. They are spelled out in the kernel's own method:
 * the JIT would stop inlining methods of ours, and then box every vector.
 */
final class VectorEmitter extends BytecodeEmitter {
  private static final Constant SIGN = Constant.of(-0f);
  private static final Constant ONE = Constant.of(1);

  /** Floats this large have no fraction, so adding it rounds. */
  private static final Constant WHOLE = Constant.of(0x1p23f);

  private static final Register T = new Register(-1);
  private static final Register U = new Register(-2);
  private static final Register V = new Register(-3);

  private final VectorSpecies<Float> floats;
  private final VectorSpecies<Integer> ints;

  VectorEmitter(Machine machine, Target target) {
    super(machine, target, TypeKind.REFERENCE);
    floats = species(float.class, 4);
    ints = species(int.class, 4);
  }

  /** No vector is shorter than 64 bits, so a narrow species may have spare lanes. */
  private <E> VectorSpecies<E> species(Class<E> type, int bytes) {
    return VectorSpecies.of(type, VectorShape.forBitSize(Math.max(64, 8 * bytes * lanes())));
  }

  private VectorSpecies<?> species(Element element) {
    return element == Element.F32
        ? floats
        : element.bytes() == 2 ? species(short.class, 2) : species(byte.class, 1);
  }

  private static Class<?> holder(Element element) {
    return element == Element.F32
        ? FloatVector.class
        : element.bytes() == 2 ? ShortVector.class : ByteVector.class;
  }

  @Override
  public void move(Register to, Operand from) {
    push(from);
    pop(to);
  }

  @Override
  public void spill(Slot to, Register from) {
    push(from);
    pop(to);
  }

  @Override
  public void load(Register to, Memory from, Element element) {
    pushLoaded(from, element);
    switch (element) {
      case F32 -> {}
      case I16, I8, U8 -> {
        convert(
            element == Element.I16 ? VectorOperators.S2I : VectorOperators.B2I,
            ints,
            IntVector.class);
        if (element == Element.U8) withInt(VectorOperators.AND, 0xff);
        convert(VectorOperators.I2F, floats, FloatVector.class);
      }
      case F16 -> {
        convert(VectorOperators.S2I, ints, IntVector.class);
        withInt(VectorOperators.LSHL, 13);
        withInt(VectorOperators.AND, 0x8fff_e000);
        asFloats();
        pop(T);
        // The product moves the exponent, for subnormals too. The largest means infinity or NaN.
        apply(Lanewise.MUL, T, T, Constant.of(0x1p112f));
        apply(Lanewise.OR, U, T, SIGN);
        choose(
            Constant.of(0),
            Constant.of(Float.POSITIVE_INFINITY),
            VectorOperators.LT,
            U,
            Constant.of(-65535));
        pop(U);
        bitwise(VectorOperators.OR, T, U);
      }
      case BYTE_PAIR -> throw lacks(element);
    }
    pop(to);
  }

  @Override
  public void broadcast(Register to, Memory from, Element element) {
    push(ints, VectorSpecies.class);
    switch (element) {
      case F32 -> pushScalar(from, ValueLayout.JAVA_INT_UNALIGNED, ValueLayout.OfInt.class);
      case I16 -> pushScalar(from, ValueLayout.JAVA_SHORT_UNALIGNED, ValueLayout.OfShort.class);
      case I8, U8 -> pushScalar(from, ValueLayout.JAVA_BYTE, ValueLayout.OfByte.class);
      case F16, BYTE_PAIR -> throw lacks(element);
    }
    if (element == Element.U8) code.loadConstant(0xff).iand();
    call(IntVector.class, "broadcast", VectorSpecies.class, int.class);
    if (element.isInteger()) convert(VectorOperators.I2F, floats, FloatVector.class);
    else asFloats();
    pop(to);
  }

  @Override
  public void store(Memory to, Register from, Element element, int lanes) {
    VectorSpecies<?> species = species(element);
    if (lanes == 1 && element == Element.F32) {
      storeScalar(
          to,
          ValueLayout.JAVA_INT_UNALIGNED,
          ValueLayout.OfInt.class,
          () -> {
            push(from);
            asInts();
            code.iconst_0();
            call(IntVector.class, "lane", int.class);
          });
      return;
    }
    push(from);
    if (element.isInteger()) {
      // The sum's low bits are the rounded number, in two's complement.
      push(Constant.of(0x1.8p23f));
      call(FloatVector.class, "add", Vector.class);
      asInts();
      convert(
          element == Element.I16 ? VectorOperators.I2S : VectorOperators.I2B,
          species,
          holder(element));
    }
    pushPlace(to);
    if (lanes == species.length()) {
      call(holder(element), "intoMemorySegment", MemorySegment.class, long.class, ByteOrder.class);
    } else {
      push(species.indexInRange(0, lanes), VectorMask.class);
      call(
          holder(element),
          "intoMemorySegment",
          MemorySegment.class,
          long.class,
          ByteOrder.class,
          VectorMask.class);
    }
  }

  @Override
  public void apply(Lanewise op, Register to, Register a, Operand b) {
    switch (op) {
      case ADD, SUB, MUL, DIV -> {
        push(a);
        push(b);
        call(FloatVector.class, op.name().toLowerCase(Locale.ROOT), Vector.class);
      }
      case MIN -> choose(b, a, VectorOperators.LT, a, b);
      case MAX -> choose(b, a, VectorOperators.GT, a, b);
      case LESS, EQUAL ->
          choose(
              Constant.of(0),
              Constant.mask(1, _ -> true),
              op == Lanewise.LESS ? VectorOperators.LT : VectorOperators.EQ,
              a,
              b);
      case AND -> bitwise(VectorOperators.AND, a, b);
      case AND_NOT -> bitwise(VectorOperators.AND_NOT, b, a);
      case OR -> bitwise(VectorOperators.OR, a, b);
      case XOR -> bitwise(VectorOperators.XOR, a, b);
      case INT_ADD -> bitwise(VectorOperators.ADD, a, b);
      case SQRT -> {
        push(a);
        call(FloatVector.class, "sqrt");
      }
      case ROUND, FLOOR, CEIL -> round(op, a);
      case INT_TO_FLOAT -> {
        push(a);
        asInts();
        convert(VectorOperators.I2F, floats, FloatVector.class);
      }
      case FLOAT_TO_INT -> {
        round(Lanewise.ROUND, a);
        convert(VectorOperators.F2I, ints, IntVector.class);
        asFloats();
      }
      case TO_EXPONENT -> shift(a, VectorOperators.LSHL, 23);
      case FROM_EXPONENT -> shift(a, VectorOperators.LSHR, 23);
      case DROP_NIBBLE -> shift(a, VectorOperators.LSHR, 4);
      case ADD_HALVES, DOT_HALVES, DOT_BYTE_PAIRS -> throw lacks(op);
    }
    pop(to);
  }

  private void shift(Register x, VectorOperators.Binary direction, int bits) {
    push(x);
    asInts();
    withInt(direction, bits);
    asFloats();
  }

  private void round(Lanewise op, Register x) {
    apply(Lanewise.AND, T, x, SIGN);
    apply(Lanewise.XOR, U, x, T);
    apply(Lanewise.ADD, V, U, WHOLE);
    apply(Lanewise.SUB, V, V, WHOLE);
    choose(U, V, VectorOperators.LT, U, WHOLE);
    pop(V);
    apply(Lanewise.OR, V, V, T);
    if (op != Lanewise.ROUND) {
      choose(
          Constant.of(0),
          ONE,
          op == Lanewise.FLOOR ? VectorOperators.GT : VectorOperators.LT,
          V,
          x);
      pop(U);
      apply(op == Lanewise.FLOOR ? Lanewise.SUB : Lanewise.ADD, V, V, U);
    }
    bitwise(VectorOperators.OR, V, T);
  }

  @Override
  public void addProduct(Register sum, Register a, Operand b) {
    fma(sum, a, b, sum);
  }

  @Override
  public void scaleAndAdd(Register x, Register a, Operand b) {
    fma(x, x, a, b);
  }

  private void fma(Register to, Operand a, Operand b, Operand c) {
    push(a);
    push(b);
    push(c);
    call(FloatVector.class, "fma", Vector.class, Vector.class);
    pop(to);
  }

  @Override
  public void dotBytes(Register sum, Register a, Register b) {
    throw lacks("dotBytes");
  }

  @Override
  public void lookUp(Register x, List<Integer> table, Register spare) {
    throw lacks("lookUp");
  }

  @Override
  public void swapLanes(Register to, Register from, int distance) {
    push(from);
    push(VectorShuffle.fromOp(floats, lane -> lane ^ distance), VectorShuffle.class);
    call(FloatVector.class, "rearrange", VectorShuffle.class);
    pop(to);
  }

  /** Pushes {@code a test b ? chosen : otherwise}. */
  private void choose(
      Operand otherwise, Operand chosen, VectorOperators.Comparison test, Operand a, Operand b) {
    push(otherwise);
    push(chosen);
    push(a);
    push(test, VectorOperators.Comparison.class);
    push(b);
    call(FloatVector.class, "compare", VectorOperators.Comparison.class, Vector.class);
    call(FloatVector.class, "blend", Vector.class, VectorMask.class);
  }

  private void bitwise(VectorOperators.Binary op, Operand a, Operand b) {
    push(a);
    asInts();
    push(op, VectorOperators.Binary.class);
    push(b);
    asInts();
    call(IntVector.class, "lanewise", VectorOperators.Binary.class, Vector.class);
    asFloats();
  }

  private void withInt(VectorOperators.Binary op, int value) {
    push(op, VectorOperators.Binary.class);
    code.loadConstant(value);
    call(IntVector.class, "lanewise", VectorOperators.Binary.class, int.class);
  }

  private void convert(VectorOperators.Conversion<?, ?> how, VectorSpecies<?> to, Class<?> holder) {
    push(how, VectorOperators.Conversion.class);
    push(to, VectorSpecies.class);
    code.iconst_0();
    call(
        Vector.class,
        "convertShape",
        VectorOperators.Conversion.class,
        VectorSpecies.class,
        int.class);
    code.checkcast(describe(holder));
  }

  private void asInts() {
    call(FloatVector.class, "reinterpretAsInts");
  }

  private void asFloats() {
    call(IntVector.class, "reinterpretAsFloats");
  }

  private void push(Operand operand) {
    switch (operand) {
      case Register _, Slot _ -> code.aload(local(operand));
      case Memory memory -> pushLoaded(memory, Element.F32);
      case Constant constant -> {
        push(
            IntVector.fromArray(ints, IntStream.range(0, lanes()).map(constant::lane).toArray(), 0),
            IntVector.class);
        asFloats();
      }
    }
  }

  private void pushLoaded(Memory from, Element element) {
    push(species(element), VectorSpecies.class);
    pushPlace(from);
    call(
        holder(element),
        "fromMemorySegment",
        VectorSpecies.class,
        MemorySegment.class,
        long.class,
        ByteOrder.class);
  }

  private void pop(Operand variable) {
    code.astore(local(variable));
  }
}
