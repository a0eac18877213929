package dev.tenon.compiler.quantize.calibrate;

import java.util.Locale;

/** Names one thing that {@link Statistics} know of. */
public record Entry(Kind kind, String key) {
  /** A tensor has a {@link Distribution}, a layer {@link Moments}, and an output only a witness. */
  public enum Kind {
    TENSOR,
    LAYER,
    OUTPUT;

    String folder() {
      return name().toLowerCase(Locale.ROOT) + "/";
    }
  }

  /** What the names of its arrays begin with in a file. */
  String folder() {
    return kind.folder() + key + "/";
  }
}
