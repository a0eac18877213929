package dev.tenon.engine.emit;

import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Operand.Slot;
import java.util.List;
import java.util.function.Consumer;

/**
 * The instructions that kernels are written in. Loads always fetch a whole vector, and so may read
 * up to {@link Machine#OVERREAD} bytes too far. Stores are exact.
 */
public abstract class Emitter {
  /** How many words can be in registers at once, on every machine. */
  public static final int POINTERS = 13;

  /** How many other words can exist at once. */
  public static final int WORDS = 96;

  public static final Operand.Constant LOW_NIBBLES = new Operand.Constant(List.of(0x0f0f_0f0f));

  private final Machine machine;
  private int pointers;
  private int words;
  private int slots;
  private int mostSlots;
  private int arguments;

  protected Emitter(Machine machine) {
    this.machine = machine;
  }

  public final Machine machine() {
    return machine;
  }

  public final int lanes() {
    return machine.lanes();
  }

  /** The kernel's next argument. All must be taken before the first pointer is. */
  public final Word argument() {
    if (pointers > 0) throw new IllegalStateException("arguments come first");
    Word word = word();
    loadArgument(word, arguments++);
    return word;
  }

  /** A new pointer, which lasts until its scope ends and starts as a copy of the word. */
  public final Word pointer(Word initial) {
    Word pointer = pointer();
    assign(pointer, initial);
    return pointer;
  }

  public final Word pointer() {
    if (pointers == POINTERS) throw new IllegalStateException("the kernel needs too many pointers");
    return new Word(pointers++, true);
  }

  /** A new word in the frame, which lasts until its scope ends. */
  public final Word word() {
    if (words == WORDS) throw new IllegalStateException("the kernel needs too many words");
    return new Word(words++, false);
  }

  public final Slot slot() {
    mostSlots = Math.max(mostSlots, slots + 1);
    return new Slot(slots++);
  }

  protected final int mostSlots() {
    return mostSlots;
  }

  /** Frees the pointers, words and slots that the body takes. */
  public final void scope(Runnable body) {
    int outerPointers = pointers;
    int outerWords = words;
    int outerSlots = slots;
    body.run();
    pointers = outerPointers;
    words = outerWords;
    slots = outerSlots;
  }

  /** Runs the body a number of times, which may be zero. */
  public final void repeat(long times, Runnable body) {
    if (times == 1) scope(body);
    if (times <= 1) return;
    scope(
        () -> {
          Word left = pointers < POINTERS ? pointer() : word();
          assign(left, times);
          countDown(left, () -> scope(body));
        });
  }

  /** Runs the body as often as the word says, which must be at least once. */
  public final void repeat(Word times, Runnable body) {
    scope(
        () -> {
          Word left = pointer(times);
          countDown(left, () -> scope(body));
        });
  }

  /** An outer loop, whose body sees the number of the iteration and keeps all the pointers. */
  public final void loop(long times, Consumer<Word> body) {
    if (times == 0) return;
    scope(
        () -> {
          Word left = word();
          assign(left, times);
          count(left, body);
        });
  }

  /** The same, as often as the word says, which must be at least once. */
  public final void loop(Word times, Consumer<Word> body) {
    scope(
        () -> {
          Word left = word();
          assign(left, times);
          count(left, body);
        });
  }

  /** Runs the body if the word is at least a number. */
  public final void ifAtLeast(Word word, int least, Runnable body) {
    guard(word, least, false, () -> scope(body));
  }

  /** Runs the body for as long as the word is at least a number, which may be never. */
  public final void whileAtLeast(Word word, int least, Runnable body) {
    guard(word, least, true, () -> scope(body));
  }

  private void count(Word left, Consumer<Word> body) {
    Word index = word();
    assign(index, 0);
    countDown(
        left,
        () -> {
          scope(() -> body.accept(index));
          add(index, 1);
        });
  }

  protected abstract void loadArgument(Word to, int position);

  /** Runs the body and subtracts one from the word, until that gives zero. */
  protected abstract void countDown(Word left, Runnable body);

  /** Jumps over the body if the word is below the number, and may repeat it until that is so. */
  protected abstract void guard(Word word, int least, boolean repeats, Runnable body);

  public abstract void assign(Word to, long value);

  public abstract void assign(Word to, Word from);

  public abstract void add(Word to, long value);

  /** Adds {@code word * factor}. */
  public abstract void add(Word to, Word word, long factor);

  /** Adds {@code a * b * factor}. */
  public abstract void add(Word to, Word a, Word b, long factor);

  /** Adds the signed 32-bit integer at the address. */
  public abstract void add(Word to, Memory offset);

  /** Hints that the address will be read in a while. It need not be valid. */
  public abstract void prefetch(Memory address);

  public abstract void move(Register to, Operand from);

  public abstract void spill(Slot to, Register from);

  public abstract void load(Register to, Memory from, Element element);

  /** Loads one element into every lane. */
  public abstract void broadcast(Register to, Memory from, Element element);

  /**
   * Stores the first lanes. For an integer element they are rounded, and must be in its range.
   * Unless this is a whole vector of F32, the register's contents are lost.
   */
  public abstract void store(Memory to, Register from, Element element, int lanes);

  /** A unary operation ignores {@code b}. */
  public abstract void apply(Lanewise op, Register to, Register a, Operand b);

  /** {@code sum += a * b}, rounded once. */
  public abstract void addProduct(Register sum, Register a, Operand b);

  /**
   * Loads four bytes as the factor of {@link #addMultiple} or {@link #dotSignedBytes}. Nothing else
   * may read the register, since a machine that multiplies by one lane fills only that.
   */
  public void loadFactor(Register to, Memory from) {
    broadcast(to, from, Element.F32);
  }

  /** {@code sum += factor * b}, rounded once. */
  public void addMultiple(Register sum, Register factor, Register b) {
    addProduct(sum, factor, b);
  }

  /** {@code x = x * a + b}, rounded once. */
  public abstract void scaleAndAdd(Register x, Register a, Operand b);

  /** Adds to each integer lane the four products of a's unsigned and b's signed bytes. */
  public void dotBytes(Register sum, Register a, Register b) {
    throw lacks("product of unsigned bytes");
  }

  /**
   * Adds to each integer lane the four products of signed bytes, from b and from one lane of the
   * factors.
   */
  public void dotSignedBytes(Register sum, Register factors, int lane, Register b) {
    throw lacks("product of signed bytes");
  }

  /**
   * Takes a and b as two rows of eight signed bytes each. Adds the product of a's row {@code i}
   * with b's row {@code j} to the integer lane {@code 2 * i + j}.
   */
  public void addMatrixProduct(Register sum, Register a, Register b) {
    throw lacks("product of matrices");
  }

  /** Takes so many lanes at a time from a and b in turn, out of their first or second halves. */
  public void interleave(Register to, Register a, Operand b, int lanes, int half) {
    throw lacks("product of matrices");
  }

  /** Shifts each byte right by 4, without sign. */
  public void highNibbles(Register to, Register from) {
    apply(Lanewise.DROP_NIBBLE, to, from, from);
    apply(Lanewise.AND, to, to, LOW_NIBBLES);
  }

  /** Lane {@code i} becomes lane {@code i ^ distance}, for a distance that is a power of two. */
  public abstract void swapLanes(Register to, Register from, int distance);

  /**
   * The low byte of each lane picks one of 256 unsigned bytes, which becomes the lane's integer.
   */
  public void lookUp(Register x, List<Integer> table, Register spare) {
    throw lacks("look-up");
  }

  /** Runs a whole loop as one instruction. Only where {@link Machine#interpreted} says so. */
  public void run(ProductLoop loop) {
    throw lacks("instruction for a loop");
  }

  /** Only where {@link Machine#tiles} says so. */
  public TileUnit tiles() {
    throw lacks("tiles");
  }

  /** Points to room for some vectors in the frame, for tiles. It lasts until the scope ends. */
  public void reserve(Word to, int vectors) {
    throw lacks("tiles");
  }

  protected final UnsupportedOperationException lacks(Object what) {
    return new UnsupportedOperationException(machine.name() + " has no " + what);
  }
}
