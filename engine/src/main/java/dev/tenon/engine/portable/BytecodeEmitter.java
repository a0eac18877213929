package dev.tenon.engine.portable;

import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.Word;
import java.lang.classfile.ClassBuilder;
import java.lang.classfile.ClassFile;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.Label;
import java.lang.classfile.Opcode;
import java.lang.classfile.TypeKind;
import java.lang.constant.ClassDesc;
import java.lang.constant.ConstantDescs;
import java.lang.constant.DynamicConstantDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.ByteOrder;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The words and loops of a kernel as JVM locals and jumps, and the ways to call the JDK. */
abstract class BytecodeEmitter extends Emitter {
  private static final MemorySegment MEMORY = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);
  private static final int ARGUMENTS = 1;
  private static final int SCRATCH = 3;

  private final ClassBuilder type;
  private final ClassDesc name;
  private final List<Object> constants;

  /** The kind of local that holds a vector. */
  private final TypeKind vectors;

  private int parts;

  /** The method at hand. */
  CodeBuilder code;

  private Map<Object, Integer> locals = new HashMap<>();

  /** The class that is being built, with the objects that will be its class data. */
  record Target(ClassBuilder type, ClassDesc name, CodeBuilder code, List<Object> constants) {}

  BytecodeEmitter(Machine machine, Target target, TypeKind vectors) {
    super(machine);
    this.vectors = vectors;
    type = target.type;
    name = target.name;
    code = target.code;
    constants = target.constants;
  }

  /** The JIT gives up on a large method, and compiles one that is called often sooner. */
  @Override
  public final void apart(Runnable body) {
    List<Word> words = liveWords();
    String part = "part" + parts++;
    MethodTypeDesc signature =
        MethodTypeDesc.of(
            ConstantDescs.CD_void, Collections.nCopies(words.size(), ConstantDescs.CD_long));
    words.forEach(word -> code.lload(local(word)));
    CodeBuilder caller = code.invokestatic(name, part, signature);
    Map<Object, Integer> callers = locals;
    type.withMethodBody(
        part,
        signature,
        ClassFile.ACC_STATIC,
        callee -> {
          code = callee;
          locals = new HashMap<>();
          for (int i = 0; i < words.size(); i++) locals.put(words.get(i), callee.parameterSlot(i));
          scope(body);
          callee.return_();
        });
    code = caller;
    locals = callers;
  }

  @Override
  protected final void loadArgument(Word to, int position) {
    for (int half = 0; half < 2; half++) {
      push(MEMORY, MemorySegment.class);
      push(ValueLayout.JAVA_LONG, ValueLayout.OfLong.class);
      code.lload(ARGUMENTS)
          .loadConstant((long) Kernel.ARGUMENT_BYTES * position + 8L * half)
          .ladd();
      call(MemorySegment.class, "get", ValueLayout.OfLong.class, long.class);
    }
    code.lload(SCRATCH).land().ladd().lstore(local(to));
  }

  @Override
  protected final void countDown(Word left, Runnable body) {
    Label top = code.newBoundLabel();
    body.run();
    add(left, -1);
    code.lload(local(left)).lconst_0().lcmp().ifgt(top);
  }

  @Override
  protected final void guard(Word word, int least, boolean repeats, Runnable body) {
    Label top = code.newBoundLabel();
    Label end = code.newLabel();
    code.lload(local(word)).loadConstant((long) least).lcmp().iflt(end);
    body.run();
    if (repeats) code.goto_(top);
    code.labelBinding(end);
  }

  @Override
  public final void assign(Word to, long value) {
    code.loadConstant(value).lstore(local(to));
  }

  @Override
  public final void assign(Word to, Word from) {
    code.lload(local(from)).lstore(local(to));
  }

  @Override
  public final void add(Word to, long value) {
    if (value != 0) code.lload(local(to)).loadConstant(value).ladd().lstore(local(to));
  }

  @Override
  public final void add(Word to, Word word, long factor) {
    if (factor != 0)
      code.lload(local(to)).lload(local(word)).loadConstant(factor).lmul().ladd().lstore(local(to));
  }

  @Override
  public final void add(Word to, Word a, Word b, long factor) {
    code.lload(local(a)).lload(local(b)).lmul().loadConstant(factor).lmul();
    code.lload(local(to)).ladd().lstore(local(to));
  }

  @Override
  public final void add(Word to, Memory offset) {
    pushScalar(offset, ValueLayout.JAVA_INT, ValueLayout.OfInt.class);
    code.i2l().lload(local(to)).ladd().lstore(local(to));
  }

  @Override
  public final void prefetch(Memory address) {}

  final <L extends ValueLayout> void pushScalar(Memory from, L layout, Class<L> kind) {
    push(MEMORY, MemorySegment.class);
    push(layout, kind);
    pushAddress(from);
    call(MemorySegment.class, "get", kind, long.class);
  }

  final <L extends ValueLayout> void storeScalar(
      Memory to, L layout, Class<L> kind, Runnable pushValue) {
    push(MEMORY, MemorySegment.class);
    push(layout, kind);
    pushAddress(to);
    pushValue.run();
    call(MemorySegment.class, "set", kind, long.class, layout.carrier());
  }

  /** Pushes the segment, offset and byte order that a vector load or store takes. */
  final void pushPlace(Memory place) {
    push(MEMORY, MemorySegment.class);
    pushAddress(place);
    push(ByteOrder.nativeOrder(), ByteOrder.class);
  }

  private void pushAddress(Memory place) {
    code.lload(local(place.base()));
    Word index = place.index();
    if (index != null) code.lload(local(index)).ladd();
    if (place.offset() != 0) code.loadConstant(place.offset()).ladd();
  }

  /** Pushes an object as a true constant, which the JIT needs in order to see through it. */
  final void push(Object constant, Class<?> type) {
    if (!constants.contains(constant)) constants.add(constant);
    code.ldc(
        DynamicConstantDesc.ofNamed(
            ConstantDescs.BSM_CLASS_DATA_AT,
            ConstantDescs.DEFAULT_NAME,
            describe(type),
            constants.indexOf(constant)));
  }

  final void call(Class<?> owner, String name, Class<?>... parameters) {
    try {
      Method method = owner.getMethod(name, parameters);
      Opcode how =
          Modifier.isStatic(method.getModifiers())
              ? Opcode.INVOKESTATIC
              : owner.isInterface() ? Opcode.INVOKEINTERFACE : Opcode.INVOKEVIRTUAL;
      MethodType type = MethodType.methodType(method.getReturnType(), parameters);
      code.invoke(
          how, describe(owner), name, type.describeConstable().orElseThrow(), owner.isInterface());
    } catch (NoSuchMethodException e) {
      throw new IllegalStateException("this JDK's Vector API has changed", e);
    }
  }

  /** The local that holds a word, a register or a slot. */
  final int local(Object variable) {
    return locals.computeIfAbsent(
        variable, _ -> code.allocateLocal(variable instanceof Word ? TypeKind.LONG : vectors));
  }

  static IllegalArgumentException lacks(Object what) {
    return new IllegalArgumentException("the portable back end has no " + what);
  }

  static ClassDesc describe(Class<?> type) {
    return type.describeConstable().orElseThrow();
  }
}
