package dev.tenon.buildtools;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * How a build converts one model.
 *
 * @param project the folder at which the paths in the arguments begin
 */
public record Settings(
    File project,
    File model,
    boolean channelsLast,
    @Nullable String quantize,
    @Nullable File calibration,
    @Nullable String mean,
    @Nullable String std,
    @Nullable Number maxError,
    @Nullable Number maxBytes,
    List<String> arguments) {
  /** The flags whose value is a file that Tenon writes. */
  private static final Set<String> OUTPUTS =
      Set.of("--report", "--c-source", "--save-recipe", "--save-statistics");

  private static final String DUMP = "--dump-ir";

  /** The file that an argument would name if it were a path, and the flag before it. */
  private record Named(String flag, File file) {}

  /** The arguments of the tenon command, apart from its output. */
  public List<String> command() {
    List<String> command = new ArrayList<>(List.of("convert", model.getPath()));
    if (channelsLast) command.add("--channels-last");
    if (quantize != null) command.add("--quantize=" + quantize);
    if (calibration != null) command.add("--calibration=" + calibration);
    if (mean != null) command.add("--mean=" + mean);
    if (std != null) command.add("--std=" + std);
    if (maxError != null) command.add("--max-error=" + maxError);
    command.addAll(arguments);
    return command;
  }

  /** The files and folders that the settings name as inputs, as far as they exist. */
  public List<File> filesRead() {
    List<File> files = new ArrayList<>(List.of(model));
    // A SavedModel's graph stands for the variables and assets beside it too.
    if (model.getName().startsWith("saved_model.pb")) {
      files.add(new File(model.getParentFile(), "variables"));
      files.add(new File(model.getParentFile(), "assets"));
    }
    if (calibration != null) files.add(calibration);
    files.addAll(filesRead(project, arguments));
    return files.stream().filter(File::exists).toList();
  }

  /** Any argument may name a file: a recipe, a device, data to verify on. */
  public static List<File> filesRead(File project, List<String> arguments) {
    return named(project, arguments).stream()
        .filter(each -> !OUTPUTS.contains(each.flag) && !each.flag.equals(DUMP))
        .map(Named::file)
        .filter(File::exists)
        .toList();
  }

  /** The further files that the arguments ask for, by their flags. */
  public static Map<String, File> filesWritten(File project, List<String> arguments) {
    Map<String, File> files = new TreeMap<>();
    for (Named each : named(project, arguments)) {
      if (OUTPUTS.contains(each.flag)) files.put(each.flag, each.file);
    }
    return files;
  }

  private static List<Named> named(File project, List<String> arguments) {
    List<Named> named = new ArrayList<>();
    String flag = "";
    for (String argument : arguments) {
      String value = argument;
      if (argument.startsWith("--")) {
        String[] parts = argument.split("=", 2);
        flag = parts[0];
        value = parts.length > 1 ? parts[1] : "";
      }
      if (value.isEmpty()) continue;
      named.add(
          new Named(
              flag, new File(value).isAbsolute() ? new File(value) : new File(project, value)));
    }
    return named;
  }

  /** Refuses an output that is over its budget. */
  public void checkSize(Path output) throws IOException, BuildFailure {
    if (maxBytes != null && Files.size(output) > maxBytes.longValue()) {
      throw new BuildFailure(
          "%s takes %s bytes, but maxBytes is %s; quantize it further, or raise the budget"
              .formatted(output.getFileName(), Files.size(output), maxBytes));
    }
  }
}
