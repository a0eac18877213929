package dev.tenon.engine.os;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;

/**
 * Calls into native code. Linking a signature costs tens of milliseconds, so one signature of six
 * words serves the C library and the kernels alike: every calling convention here ignores spare
 * ones.
 */
public final class Native {
  private static final MethodHandle CALL = link();

  private Native() {}

  private static MethodHandle link() {
    MemoryLayout[] words = new MemoryLayout[6];
    Arrays.fill(words, ValueLayout.JAVA_LONG);
    return Linker.nativeLinker()
        .downcallHandle(FunctionDescriptor.of(ValueLayout.JAVA_LONG, words));
  }

  /** A function of the C library. */
  public static MemorySegment function(String name) {
    return Linker.nativeLinker().defaultLookup().findOrThrow(name);
  }

  public static long call(MemorySegment code, long a, long b, long c, long d, long e, long f) {
    try {
      return (long) CALL.invokeExact(code, a, b, c, d, e, f);
    } catch (RuntimeException | Error failure) {
      throw failure;
    } catch (Throwable impossible) {
      throw new IllegalStateException(impossible);
    }
  }
}
