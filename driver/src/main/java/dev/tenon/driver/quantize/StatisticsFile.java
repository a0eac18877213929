package dev.tenon.driver.quantize;

import dev.tenon.compiler.quantize.Portability;
import dev.tenon.compiler.quantize.Quantizer;
import dev.tenon.compiler.quantize.calibrate.Host;
import dev.tenon.compiler.quantize.calibrate.Sample;
import dev.tenon.compiler.quantize.calibrate.Statistics;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Program;
import dev.tenon.driver.quantize.QuantizeOptions.Progress;
import dev.tenon.formats.numpy.Npz;
import java.nio.file.Path;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.function.UnaryOperator;

/** Calibration statistics on disk, which separate machines can gather and then merge. */
public final class StatisticsFile {
  private StatisticsFile() {}

  /** Saves what every mode needs to know of all the samples. */
  public static void gather(
      Program source,
      Quantizer quantizer,
      Path samples,
      Photos photos,
      Host host,
      Progress progress,
      Path file) {
    // A part of the data may well be small or uniform, so the warnings about that do not apply.
    CalibrationData data =
        new CalibrationData(
            samples,
            photos,
            quantizer.model(),
            CalibrationData.Split.FOR_REPORT,
            _ -> {},
            progress);
    Sample.Source all =
        action -> {
          data.forCalibration(action);
          if (!data.isShared()) data.heldOut().forEach(action);
        };
    Npz.write(file, new Portability(source, quantizer, host).calibrate(all).toArrays());
  }

  /** The parts must be of one model, optimized in one way. */
  public static void merge(List<Path> parts, Path file) {
    Npz.write(file, read(parts, part -> part, Statistics::mergeStored).toArrays());
  }

  /** The statistics of all the parts, for the model that is being quantized. */
  static Statistics read(List<Path> parts, Portability model, boolean declaredOrder) {
    return read(parts, part -> model.adapt(part, declaredOrder), Statistics::merge);
  }

  private static Statistics read(
      List<Path> parts, UnaryOperator<Statistics> prepare, BinaryOperator<Statistics> merge) {
    Statistics all = null;
    for (Path part : parts) {
      try {
        Statistics next = prepare.apply(Statistics.of(Npz.read(part)));
        all = all == null ? next : merge.apply(all, next);
      } catch (Refusal refusal) {
        throw refusal.about(part);
      }
    }
    return all == null ? new Statistics() : all;
  }
}
