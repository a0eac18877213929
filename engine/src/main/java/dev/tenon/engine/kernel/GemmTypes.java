package dev.tenon.engine.kernel;

/** What a matrix product multiplies. Each step takes four bytes from a row of the left matrix. */
public enum GemmTypes {
  FLOATS(1),
  /** Signed 16-bit integers, with 32-bit sums. */
  HALVES(2),
  /** Unsigned bytes on the left and signed ones on the right, with 32-bit sums. */
  BYTES(4);

  private final int perStep;

  GemmTypes(int perStep) {
    this.perStep = perStep;
  }

  /** How many products one step adds to each sum. */
  public int perStep() {
    return perStep;
  }
}
