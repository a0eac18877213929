package dev.tenon.cli;

import dev.tenon.core.device.Hardware;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.driver.convert.Conversion;
import dev.tenon.driver.convert.ConvertRequest;
import dev.tenon.driver.device.MicroModel;
import dev.tenon.driver.model.UserFiles;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;

/** The flags that say where a written .tflite must run. */
@Command
@Heading("Devices")
final class TargetFlags {
  @Option(
      names = "--target",
      paramLabel = "NAME",
      description =
          "cpu (the default), gpu, micro, or a device from --hardware: chooses operators that it has.")
  @Nullable String target;

  @Mixin DeviceFlags devices = new DeviceFlags();

  @Option(
      names = "--c-source",
      paramLabel = "FILE.cc",
      description =
          "With --target micro: also writes the model as a C array, with its op resolver.")
  @Nullable Path source;

  void applyTo(ConvertRequest request, CommandLine line) {
    if (target == null && !devices.files.isEmpty())
      throw new ParameterException(line, "--hardware describes a device for --target to name");
    if (target != null) request.target(devices.catalog().find("target", target));
    request.minRuntime = devices.runtime();
    if (source == null) return;
    Hardware hardware = request.hardware();
    if (hardware == null || !hardware.standalone())
      throw new ParameterException(line, "--c-source needs --target micro");
    UserFiles.checkWritable(source);
  }

  /** Writes what else was asked for, and says how the written file suits the target. */
  List<String> finish(@Nullable Hardware hardware, Path output, Conversion.Report report) {
    if (hardware == null) return List.of();
    if (!hardware.standalone()) {
      boolean whole =
          report.diagnostics().stream().noneMatch(each -> each.code() == Code.LEFT_ON_CPU);
      return List.of(
          hardware.name() + (whole ? " takes every operator" : " does not take every operator"));
    }
    MicroModel model = new MicroModel(output);
    if (source != null) model.writeSource(source);
    return model.lines();
  }
}
