package dev.tenon.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.engine.emit.Backend;
import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Operand.Constant;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Operand.Slot;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.emit.Word;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Offsets, frames and jumps that are too large for one instruction. Large models have them, and the
 * small programs of the other tests do not.
 */
final class ReachTest {
  private static final Register X = new Register(0);
  private static final Register Y = new Register(1);
  private static final int INPUT = 64;
  private static final int OUTPUT = 128;

  @ParameterizedTest
  @ValueSource(
      longs = {
        255,
        256,
        257,
        4095,
        4096,
        4100,
        65520,
        65536,
        70001,
        0xff_ffff,
        0x100_0000,
        0x7654_3210
      })
  void anOffsetOfAnySizeAndSignReachesItsPlace(long distance) {
    float result =
        run(
            (e, memory) -> {
              for (long offset : new long[] {distance, -distance}) {
                e.scope(
                    () -> {
                      Word base = e.pointer(memory);
                      e.add(base, INPUT - offset);
                      e.apply(Lanewise.ADD, X, X, base.at(offset));
                      Word index = e.pointer();
                      e.assign(index, offset << 20);
                      e.add(base, -(offset << 20));
                      e.broadcast(Y, base.at(index, offset), Element.F32);
                      e.apply(Lanewise.ADD, X, X, Y);
                    });
              }
            });
    assertThat(result).isEqualTo(4);
  }

  @Test
  void wordsInTheFrameMultiplyIn64Bits() {
    float result =
        run(
            (e, memory) -> {
              Word a = e.word();
              Word b = e.word();
              Word sum = e.word();
              e.assign(a, -100_003);
              e.assign(b, 70_001);
              e.assign(sum, memory);
              e.add(sum, a, b, 70_003);
              e.add(sum, b, 100_003L * 70_003);
              e.move(X, e.pointer(sum).at(INPUT));
            });
    assertThat(result).isEqualTo(1);
  }

  /** Windows needs the pages of such a frame to be touched in order. */
  @Test
  void aFrameAndAPoolMayTakeSeveralPages() {
    float result =
        run(
            (e, _) -> {
              List<Slot> slots = Stream.generate(e::slot).limit(600).toList();
              for (Slot slot : slots) {
                e.move(Y, Constant.of((float) slot.id()));
                e.spill(slot, Y);
              }
              for (Slot slot : slots) e.apply(Lanewise.ADD, X, X, slot);
            });
    assertThat(result).isEqualTo(599 * 300);
  }

  /** A conditional branch of AArch64 reaches 2^18 instructions. */
  @Test
  void aLoopMayBeLongerThanABranchReaches() {
    float result =
        run(
            (e, _) -> {
              e.move(Y, Constant.of(1));
              Word left = e.word();
              e.assign(left, 2);
              e.whileAtLeast(
                  left,
                  1,
                  () -> {
                    for (int i = 0; i < 270_000; i++) e.apply(Lanewise.ADD, X, X, Y);
                    e.add(left, -1);
                  });
            });
    assertThat(result).isEqualTo(540_000);
  }

  /** What the body leaves in X, which starts as 0. The memory has a 1 at INPUT. */
  private static float run(BiConsumer<Emitter, Word> body) {
    Backend backend = Backends.best();
    Assumptions.assumeFalse(backend.machine().interpreted(), "no machine code is emitted here");
    try (Region region = backend.allocate(256);
        Kernel kernel =
            backend.compile(
                e -> {
                  Word memory = e.pointer(e.argument());
                  e.move(X, Constant.of(0));
                  body.accept(e, memory);
                  e.store(memory.at(OUTPUT), X, Element.F32, 1);
                })) {
      MemorySegment memory = region.memory();
      memory.set(ValueLayout.JAVA_LONG, 0, memory.address());
      memory.set(ValueLayout.JAVA_FLOAT, INPUT, 1);
      kernel.run(memory.address(), 0);
      return memory.get(ValueLayout.JAVA_FLOAT, OUTPUT);
    }
  }
}
