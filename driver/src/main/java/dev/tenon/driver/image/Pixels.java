package dev.tenon.driver.image;

/**
 * A decoded image, whose samples are read one plane at a time.
 *
 * @param samples from 0 to 255, with alpha not multiplied in
 */
public record Pixels(int width, int height, Samples samples) {
  /** Red, green and blue are the channels 0, 1 and 2. */
  public static final int ALPHA = 3;

  public static final int FULL = 255;
  public static final long MOST_PIXELS = 1L << 27;

  @FunctionalInterface
  public interface Samples {
    float at(int x, int y, int channel);
  }

  /** One channel, row by row. */
  float[] plane(int channel) {
    float[] plane = new float[width * height];
    for (int i = 0; i < plane.length; i++) plane[i] = samples.at(i % width, i / width, channel);
    return plane;
  }

  /** The part of this size in the middle. */
  Pixels centre(int newWidth, int newHeight) {
    int left = (width - newWidth) / 2;
    int top = (height - newHeight) / 2;
    return new Pixels(
        newWidth, newHeight, (x, y, channel) -> samples.at(left + x, top + y, channel));
  }

  /** The image as it is meant to be seen. EXIF numbers the eight ways to store it from 1. */
  public Pixels upright(int orientation) {
    boolean transposed = orientation >= 5 && orientation <= 8;
    boolean fromRight =
        orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    boolean fromBottom =
        orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    Samples flipped =
        (x, y, channel) ->
            samples.at(fromRight ? width - 1 - x : x, fromBottom ? height - 1 - y : y, channel);
    return transposed
        ? new Pixels(height, width, (x, y, channel) -> flipped.at(y, x, channel))
        : new Pixels(width, height, flipped);
  }
}
