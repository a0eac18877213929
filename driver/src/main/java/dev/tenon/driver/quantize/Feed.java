package dev.tenon.driver.quantize;

import dev.tenon.compiler.quantize.calibrate.Distribution;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;

/**
 * How an array of calibration data is cut into samples for one input.
 *
 * @param shape of each sample, as the model takes it
 */
record Feed(String input, TensorType declared, Shape shape, long count) {
  /**
   * Samples are stacked on the first axis, with or without a batch axis of 1; or there is only one.
   */
  static Feed of(String input, TensorType declared, TensorType array) {
    DType given = array.dtype();
    DType wanted = declared.expressed();
    if (given != wanted
        && !(given.isFloat() && wanted.isFloat())
        && !(given.isInteger() && wanted.isInteger())) {
      throw Code.BAD_INPUT
          .refuse("the input '%s' must have %s elements, but has %s", input, wanted, given)
          .hint("prepare the samples as the application does, and convert them with astype");
    }
    Shape all = array.shape();
    Shape model = declared.shape();
    List<Feed> readings = new ArrayList<>();
    if (all.rank() > 0) {
      long rows = all.size(0);
      Shape row = all.from(1);
      long batch = model.rank() > 0 && model.dim(0).isStatic() ? Math.max(1, model.size(0)) : 1;
      readings.add(new Feed(input, declared, row, rows));
      if (rows >= batch || rows == 0)
        readings.add(new Feed(input, declared, row.insert(0, Dim.of(batch)), rows / batch));
      if (row.rank() > 0 && row.dim(0).is(1))
        readings.add(new Feed(input, declared, row.from(1), rows));
    }
    readings.add(new Feed(input, declared, all, 1));
    readings.add(new Feed(input, declared, all.insert(0, Dim.ONE), 1));
    return readings.stream()
        .filter(reading -> model.mayEqual(reading.shape()))
        .findFirst()
        .orElseThrow(
            () ->
                Code.BAD_INPUT
                    .refuse(
                        "the input '%s' must have the shape %s, but its array has %s",
                        input, model, all)
                    .hint("stack the samples on a first axis, with or without the batch axis"));
  }

  /** A sample in the model's element type. */
  Tensor convert(Tensor read) {
    DType wanted = declared.expressed();
    TensorType type = read.type().with(wanted);
    if (wanted.isInteger() && read.dtype() != wanted) {
      for (long i = 0; i < read.count(); i++) {
        long x = read.getLong(i);
        boolean fits =
            x < 0
                ? read.dtype().isSigned() && x >= wanted.min()
                : wanted.compare(x, wanted.max()) <= 0;
        if (!fits)
          throw Code.BAD_INPUT.refuse(
              "the input '%s' must have %s elements, but holds %s", input, wanted, read.format(i));
      }
      return Tensor.ofLongs(type, read::getLong);
    }
    if (!wanted.isFloat()) return read;
    Tensor converted = read.dtype() == wanted ? read : Tensor.ofDoubles(type, read::getDouble);
    if (wanted == DType.F32
        ? !Distribution.isFinite(converted)
        : !converted.allMatch(Double::isFinite)) {
      long at =
          LongStream.range(0, read.count())
              .filter(i -> !Double.isFinite(converted.getDouble(i)))
              .findFirst()
              .orElseThrow();
      throw Code.BAD_INPUT
          .refuse(
              "the input '%s' must hold finite %s numbers, but has %s at %s",
              input,
              wanted,
              read.format(at),
              Arrays.toString(Strides.coordinates(at, shape.sizes())))
          .hint("remove that sample, or correct how it was prepared");
    }
    return converted;
  }
}
