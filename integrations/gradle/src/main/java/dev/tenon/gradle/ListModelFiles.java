package dev.tenon.gradle;

import dev.tenon.buildtools.BuildFailure;
import dev.tenon.buildtools.Fork;
import dev.tenon.buildtools.Settings;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Collectors;
import org.gradle.api.file.RegularFileProperty;
import org.gradle.api.tasks.CacheableTask;
import org.gradle.api.tasks.OutputFile;

/**
 * Lists the files that a model refers to, such as ONNX's external data. Only Tenon can tell them,
 * and Gradle must know them before it decides whether to convert.
 */
@CacheableTask
public abstract class ListModelFiles extends TenonTask {
  /** One path on each line, which begins at the folder that the model is in. */
  @OutputFile
  public abstract RegularFileProperty getList();

  @Override
  void work(Settings settings) throws IOException, InterruptedException, BuildFailure {
    // A folder is an input with all that is in it.
    String text = settings.model().isDirectory() ? "" : filesOf(settings);
    Files.writeString(getList().get().getAsFile().toPath(), text);
  }

  private String filesOf(Settings settings) throws IOException, InterruptedException, BuildFailure {
    Path folder = settings.model().getParentFile().toPath();
    try (Fork tenon = fork(getTemporaryDir().toPath())) {
      tenon.convert(settings, String.valueOf(output().getFileName()), "--only-read");
      return tenon.inputs().stream()
          .map(Path::normalize)
          .filter(file -> file.startsWith(folder))
          .map(file -> folder.relativize(file).toString().replace(File.separatorChar, '/') + "\n")
          .collect(Collectors.joining());
    }
  }
}
