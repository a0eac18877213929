package dev.tenon.engine.portable;

import static dev.tenon.engine.portable.InterpretedKernel.ONE;
import static dev.tenon.engine.portable.InterpretedKernel.ZERO;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Constant;
import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Operand.Slot;
import dev.tenon.engine.emit.ProductLoop;
import dev.tenon.engine.emit.Word;
import dev.tenon.engine.portable.PortableOp.Address;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Gives each word and vector a position in an array, and collects the instructions on those. */
final class PortableEmitter extends Emitter {
  /** Where each slot and constant is, counted from the end of the registers. */
  private final Map<Operand, Integer> vectors = new HashMap<>();

  private List<PortableOp> code = new ArrayList<>();

  PortableEmitter(Machine machine) {
    super(machine);
  }

  Kernel finish(Lanes lanes) {
    float[] start = new float[Lanes.COUNT * vectors.size()];
    vectors.forEach(
        (operand, at) -> {
          for (int i = 0; operand instanceof Constant constant && i < Lanes.COUNT; i++)
            start[at + i] = Float.intBitsToFloat(constant.lane(i));
        });
    return new InterpretedKernel(lanes, code.toArray(PortableOp[]::new), start);
  }

  private PortableOp[] collect(Runnable body) {
    List<PortableOp> outer = code;
    code = new ArrayList<>();
    body.run();
    PortableOp[] inner = code.toArray(PortableOp[]::new);
    code = outer;
    return inner;
  }

  private static int at(Word word) {
    return InterpretedKernel.RESERVED + (word.inRegister() ? 0 : POINTERS) + word.id();
  }

  /** An operand in memory is loaded first. */
  private int at(Operand operand) {
    return switch (operand) {
      case Register(int id) -> Lanes.COUNT * id;
      case Slot _, Constant _ ->
          InterpretedKernel.AFTER_REGISTERS
              + vectors.computeIfAbsent(operand, _ -> Lanes.COUNT * vectors.size());
      case Memory memory -> {
        Register loaded = new Register(machine().registers());
        load(loaded, memory, Element.F32);
        yield at(loaded);
      }
    };
  }

  private static Address address(Memory memory) {
    Word index = memory.index();
    return new Address(at(memory.base()), index == null ? ZERO : at(index), memory.offset());
  }

  @Override
  protected void loadArgument(Word to, int position) {
    code.add(new PortableOp.LoadArgument(at(to), position));
  }

  @Override
  protected void countDown(Word left, Runnable body) {
    PortableOp[] inner = collect(body);
    code.add(new PortableOp.CountDown(at(left), inner));
  }

  @Override
  protected void guard(Word word, int least, boolean repeats, Runnable body) {
    PortableOp[] inner = collect(body);
    code.add(new PortableOp.Guard(at(word), least, repeats, inner));
  }

  @Override
  public void assign(Word to, long value) {
    code.add(new PortableOp.Sum(at(to), ZERO, ONE, ONE, value));
  }

  @Override
  public void assign(Word to, Word from) {
    code.add(new PortableOp.Sum(at(to), at(from), ZERO, ZERO, 0));
  }

  @Override
  public void add(Word to, long value) {
    if (value != 0) code.add(new PortableOp.Sum(at(to), at(to), ONE, ONE, value));
  }

  @Override
  public void add(Word to, Word word, long factor) {
    if (factor != 0) code.add(new PortableOp.Sum(at(to), at(to), at(word), ONE, factor));
  }

  @Override
  public void add(Word to, Word a, Word b, long factor) {
    code.add(new PortableOp.Sum(at(to), at(to), at(a), at(b), factor));
  }

  @Override
  public void add(Word to, Memory offset) {
    code.add(new PortableOp.AddOffset(at(to), address(offset)));
  }

  @Override
  public void prefetch(Memory address) {}

  @Override
  public void move(Register to, Operand from) {
    if (from instanceof Memory memory) load(to, memory, Element.F32);
    else code.add(new PortableOp.Copy(at(to), at(from)));
  }

  @Override
  public void spill(Slot to, Register from) {
    code.add(new PortableOp.Copy(at(to), at(from)));
  }

  @Override
  public void load(Register to, Memory from, Element element) {
    code.add(new PortableOp.Load(at(to), address(from), element));
  }

  @Override
  public void broadcast(Register to, Memory from, Element element) {
    code.add(new PortableOp.Broadcast(at(to), address(from), element));
  }

  @Override
  public void store(Memory to, Register from, Element element, int count) {
    code.add(new PortableOp.Store(address(to), at(from), element, count));
  }

  @Override
  public void apply(Lanewise op, Register to, Register a, Operand b) {
    code.add(new PortableOp.Apply(op, at(to), at(a), at(op.isUnary() ? a : b)));
  }

  @Override
  public void addProduct(Register sum, Register a, Operand b) {
    code.add(new PortableOp.MultiplyAdd(at(sum), at(a), at(b), at(sum)));
  }

  @Override
  public void scaleAndAdd(Register x, Register a, Operand b) {
    code.add(new PortableOp.MultiplyAdd(at(x), at(x), at(a), at(b)));
  }

  @Override
  public void swapLanes(Register to, Register from, int distance) {
    code.add(new PortableOp.SwapLanes(at(to), at(from), distance));
  }

  @Override
  public void run(ProductLoop loop) {
    code.add(
        new PortableOp.Products(
            loop.rows().stream().map(PortableEmitter::address).toArray(Address[]::new),
            loop.vectors().stream().map(PortableEmitter::address).toArray(Address[]::new),
            loop.element(),
            at(loop.steps()),
            at(loop.rowStep()),
            at(loop.vectorStep())));
  }
}
