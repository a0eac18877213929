package dev.tenon.cli;

import dev.tenon.core.device.Hardware;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.driver.convert.Conversion;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.StagedFile;
import dev.tenon.formats.tflite.micro.CSource;
import dev.tenon.formats.tflite.micro.TensorArena;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import java.io.PrintWriter;
import java.nio.file.Path;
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

  /** Null for the CPU, which needs no description. */
  @Nullable Hardware hardware(CommandLine line) {
    if (target == null && !devices.files.isEmpty())
      throw new ParameterException(line, "--hardware describes a device for --target to name");
    Hardware hardware = target == null ? null : devices.catalog().find("target", target);
    if (source != null) {
      if (hardware == null || !hardware.standalone())
        throw new ParameterException(line, "--c-source needs --target micro");
      // A path that cannot be written must show before the model is replaced.
      try (StagedFile trial = new StagedFile(source)) {
        trial.write(_ -> {});
      }
    }
    return hardware == null || hardware.isCpu() ? null : hardware;
  }

  /** Says how the written file suits the target, and writes what else was asked for. */
  void finish(@Nullable Hardware hardware, Path output, Conversion.Report report, PrintWriter out) {
    if (hardware == null) return;
    if (!hardware.standalone()) {
      boolean whole =
          report.diagnostics().stream().noneMatch(each -> each.code() == Code.LEFT_ON_CPU);
      out.println(
          hardware.name() + (whole ? " takes every operator" : " does not take every operator"));
      return;
    }
    LiteModel model = ModelFile.find(output).lite();
    TensorArena arena = TensorArena.of(model);
    Subgraph main = model.subgraphs().getFirst();
    for (int input : main.inputs())
      out.println(
          "input " + main.tensors().get(input).name() + ": " + main.tensors().get(input).type());
    out.println(
        "arena, estimated: "
            + arena.total()
            + " bytes ("
            + arena.activations()
            + " of activations, "
            + arena.persistent()
            + " persistent)");
    if (source != null) {
      String stem = String.valueOf(source.getFileName()).replaceFirst("\\.[^.]*$", "");
      Disk.replace(source, stream -> CSource.write(stem, model, Disk.map(output), stream));
    }
  }
}
