package dev.tenon.core.diagnostic;

/** What to tell the user when the JVM runs out of something, which no {@link Limit} foresees. */
public final class Exhaustion {
  private Exhaustion() {}

  /** Throws the error again if it is a fault of the JVM itself. */
  public static Refusal explain(VirtualMachineError error) {
    return switch (error) {
      case OutOfMemoryError _ ->
          Code.LIMIT
              .refuse("Java ran out of memory")
              .hint("give it more, for example with " + Setting.JVM_OPTION.to("-Xmx16g"));
      case StackOverflowError _ ->
          Code.LIMIT
              .refuse("something in the input is nested too deeply for Java's stack")
              .hint("if you trust the file, give Java more: " + Setting.JVM_OPTION.to("-Xss64m"));
      // This is how the JVM reports a page of a mapped file that the system cannot supply.
      case InternalError _
          when String.valueOf(error.getMessage()).contains("unsafe memory access") ->
          Code.FILE
              .refuse("a file was cut short while it was in use, or the temporary folder is full")
              .hint("replace a model by renaming, and not by writing over it");
      default -> throw error;
    };
  }
}
