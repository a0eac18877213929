package dev.tenon.engine.plan;

import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.memory.Buffer;
import dev.tenon.engine.memory.View;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One run of a kernel. */
public record KernelCall(KernelSpec kernel, List<Argument> arguments) {
  /** An address in a buffer, or with no buffer a plain number. */
  public record Argument(@Nullable Buffer buffer, long value) {
    public static Argument of(View view) {
      return new Argument(view.buffer(), view.offset());
    }

    public static Argument of(long number) {
      return new Argument(null, number);
    }

    public Argument plus(long bytes) {
      return new Argument(buffer, value + bytes);
    }
  }
}
