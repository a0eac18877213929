package dev.tenon.core.diagnostic;

import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** The kinds of problem. Each prints in lower case with hyphens, and scripts may match on it. */
public enum Code {
  /** Flags contradict each other, or have no effect. */
  USAGE,
  /** A file is missing, or cannot be read or written. */
  FILE,
  /** A file is not of a kind that Tenon reads here. */
  WRONG_FORMAT,
  /** A file is of the right kind, but truncated or inconsistent. */
  DAMAGED_FILE,
  /** A signature, input, output or pass was asked for that does not exist. */
  UNKNOWN_NAME,
  /** The data does not fit the model. */
  BAD_INPUT,
  /** An op's operands or attributes break its rules. */
  INVALID_OP,
  /** The model is valid, but Tenon cannot read or run this part of it. */
  UNSUPPORTED_OP,
  /** The model runs, but the target format cannot express this part of it. */
  NOT_CONVERTIBLE,
  /** A warning: the target's delegate does not take this part, so it runs on the CPU. */
  LEFT_ON_CPU,
  PYTHON_FUNCTION,
  /** The model cannot be quantized as asked, or not within the error that is allowed. */
  QUANTIZATION,
  /** This machine or JVM lacks something that was asked for. */
  PLATFORM,
  /** Something is larger or deeper than Tenon handles. */
  LIMIT,
  /** A converted model does not compute what its source does. */
  VERIFICATION,
  /** A fault in Tenon itself. */
  INTERNAL;

  /** A refusal of this kind, ready to throw. */
  @SuppressWarnings("AnnotateFormatMethod") // The annotation would be a run-time dependency.
  public Refusal refuse(String format, @Nullable Object... arguments) {
    String message = String.format(Locale.ROOT, format, arguments);
    return new Refusal(
        List.of(new Diagnostic(this, message, List.of(), null)),
        Arrays.stream(arguments).anyMatch(Path.class::isInstance));
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }
}
