package dev.tenon.buildtools;

/** A reason to stop the build, whose message says all that the user needs. */
public final class BuildFailure extends Exception {
  private static final long serialVersionUID = 1;

  public BuildFailure(String message) {
    super(message);
  }
}
