package dev.tenon.engine.portable;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Lanewise;

/** One instruction of a kernel. An {@code int} operand is the position of a word or of a vector. */
@SuppressWarnings("ArrayRecordComponent")
sealed interface PortableOp {
  /** The sum of two words and a number. */
  record Address(int base, int index, long offset) {
    long in(long[] words) {
      return words[base] + words[index] + offset;
    }
  }

  record Copy(int to, int from) implements PortableOp {}

  record Load(int to, Address from, Element element) implements PortableOp {}

  record Broadcast(int to, Address from, Element element) implements PortableOp {}

  record Store(Address to, int from, Element element, int count) implements PortableOp {}

  record Apply(Lanewise op, int to, int a, int b) implements PortableOp {}

  record MultiplyAdd(int to, int a, int b, int c) implements PortableOp {}

  record SwapLanes(int to, int from, int distance) implements PortableOp {}

  /** A {@link dev.tenon.engine.emit.ProductLoop}. */
  record Products(
      Address[] rows, Address[] vectors, Element element, int steps, int rowStep, int vectorStep)
      implements PortableOp {}

  /** Sets a word to {@code start + a * b * factor}. */
  record Sum(int to, int start, int a, int b, long factor) implements PortableOp {}

  record LoadArgument(int to, int position) implements PortableOp {}

  record AddOffset(int to, Address from) implements PortableOp {}

  record CountDown(int left, PortableOp[] body) implements PortableOp {}

  record Guard(int word, int least, boolean repeats, PortableOp[] body) implements PortableOp {}
}
