package dev.tenon.engine.portable;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Constant;
import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Operand.Slot;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.Label;
import java.lang.classfile.TypeKind;
import java.lang.foreign.ValueLayout;
import java.util.List;

/** Vectors of one lane, as plain floats. This is what is left for a JVM without the Vector API. */
final class OneLaneEmitter extends BytecodeEmitter {
  OneLaneEmitter(Machine machine, Target target) {
    super(machine, target, TypeKind.FLOAT);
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
    pop(to);
  }

  @Override
  public void broadcast(Register to, Memory from, Element element) {
    load(to, from, element);
  }

  @Override
  public void store(Memory to, Register from, Element element, int lanes) {
    if (lanes == 0) return;
    Runnable rounded =
        () -> {
          push(from);
          code.f2d();
          call(Math.class, "rint", double.class);
          code.d2i();
        };
    switch (element) {
      case F32 ->
          storeScalar(
              to, ValueLayout.JAVA_FLOAT_UNALIGNED, ValueLayout.OfFloat.class, () -> push(from));
      case I16 ->
          storeScalar(to, ValueLayout.JAVA_SHORT_UNALIGNED, ValueLayout.OfShort.class, rounded);
      case I8, U8 -> storeScalar(to, ValueLayout.JAVA_BYTE, ValueLayout.OfByte.class, rounded);
      case F16, BYTE_PAIR -> throw lacks(element);
    }
  }

  /** The most frequent operations are spelled out, and the others call their own definition. */
  @Override
  public void apply(Lanewise op, Register to, Register a, Operand b) {
    switch (op) {
      case ADD -> pushBoth(a, b).fadd();
      case SUB -> pushBoth(a, b).fsub();
      case MUL -> pushBoth(a, b).fmul();
      case DIV -> pushBoth(a, b).fdiv();
      case MIN, MAX -> {
        Label done = code.newLabel();
        push(b);
        if (op == Lanewise.MIN) pushBoth(a, b).fcmpg().ifge(done);
        else pushBoth(a, b).fcmpl().ifle(done);
        code.pop();
        push(a);
        code.labelBinding(done);
      }
      default -> {
        push(op, Lanewise.class);
        pushBoth(a, op.isUnary() ? a : b);
        call(Lanewise.class, "apply", float.class, float.class);
      }
    }
    pop(to);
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
    pushBoth(a, b);
    push(c);
    call(Math.class, "fma", float.class, float.class, float.class);
    pop(to);
  }

  @Override
  public void dotBytes(Register sum, Register a, Register b) {
    throw lacks("dotBytes");
  }

  @Override
  public void swapLanes(Register to, Register from, int distance) {
    throw lacks("second lane");
  }

  @Override
  public void lookUp(Register x, List<Integer> table, Register spare) {
    throw lacks("lookUp");
  }

  private CodeBuilder pushBoth(Operand a, Operand b) {
    push(a);
    push(b);
    return code;
  }

  private void push(Operand operand) {
    switch (operand) {
      case Register _, Slot _ -> code.fload(local(operand));
      case Memory memory -> pushLoaded(memory, Element.F32);
      case Constant constant -> {
        // A float in the constant pool could lose the bits of a NaN, which a mask needs.
        code.loadConstant(constant.lane(0));
        call(Float.class, "intBitsToFloat", int.class);
      }
    }
  }

  private void pushLoaded(Memory from, Element element) {
    switch (element) {
      case F32 -> pushScalar(from, ValueLayout.JAVA_FLOAT_UNALIGNED, ValueLayout.OfFloat.class);
      case F16, I16 ->
          pushScalar(from, ValueLayout.JAVA_SHORT_UNALIGNED, ValueLayout.OfShort.class);
      case I8, U8 -> pushScalar(from, ValueLayout.JAVA_BYTE, ValueLayout.OfByte.class);
      case BYTE_PAIR -> throw lacks(element);
    }
    if (element == Element.F16) call(Float.class, "float16ToFloat", short.class);
    if (element == Element.U8) code.loadConstant(0xff).iand();
    if (element.isInteger()) code.i2f();
  }

  private void pop(Operand variable) {
    code.fstore(local(variable));
  }
}
