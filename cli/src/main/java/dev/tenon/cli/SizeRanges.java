package dev.tenon.cli;

import dev.tenon.core.tensor.Shape;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import picocli.CommandLine.TypeConversionException;

/** The sizes in an {@code --input-shape}, such as {@code 1,8..256}. */
record SizeRanges(List<Range> axes) {
  private static final Pattern AXIS = Pattern.compile("(-1|\\d{1,18})|(\\d{1,9})\\.\\.(\\d{1,9})");

  /** Both ends are included. They are equal for one size, and -1 for a size that is left open. */
  record Range(long least, long most) {
    long count() {
      return most - least + 1;
    }

    /** The size that is a share of the way through, from 0 up to but without 1. */
    long at(double share) {
      return least + (long) (share * (double) count());
    }
  }

  static SizeRanges parse(String text) {
    List<Range> axes = new ArrayList<>();
    for (String size : text.isEmpty() ? new String[0] : text.split(",", -1)) {
      Matcher axis = AXIS.matcher(size);
      if (!axis.matches())
        throw new TypeConversionException("'" + text + "' is not a list of sizes such as 1,8,8,3");
      boolean single = axis.group(1) != null;
      Range range =
          new Range(
              Long.parseLong(axis.group(single ? 1 : 2)),
              Long.parseLong(axis.group(single ? 1 : 3)));
      if (range.count() < 1)
        throw new TypeConversionException("the range " + size + " must give its smaller end first");
      axes.add(range);
    }
    return new SizeRanges(axes);
  }

  /** How many sizes the widest range has. */
  long count() {
    return axes.stream().mapToLong(Range::count).max().orElse(1);
  }

  /** A range leaves its size open. */
  Shape shape() {
    return Shape.partial(
        axes.stream().mapToLong(axis -> axis.count() > 1 ? -1 : axis.least).toArray());
  }
}
