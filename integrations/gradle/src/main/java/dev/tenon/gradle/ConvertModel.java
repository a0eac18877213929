package dev.tenon.gradle;

import dev.tenon.buildtools.BuildFailure;
import dev.tenon.buildtools.Fork;
import dev.tenon.buildtools.Settings;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import javax.inject.Inject;
import org.gradle.api.file.DirectoryProperty;
import org.gradle.api.file.FileCollection;
import org.gradle.api.file.FileSystemOperations;
import org.gradle.api.file.RegularFile;
import org.gradle.api.file.RegularFileProperty;
import org.gradle.api.logging.LogLevel;
import org.gradle.api.model.ObjectFactory;
import org.gradle.api.provider.Provider;
import org.gradle.api.tasks.CacheableTask;
import org.gradle.api.tasks.InputFile;
import org.gradle.api.tasks.InputFiles;
import org.gradle.api.tasks.OutputDirectory;
import org.gradle.api.tasks.OutputFiles;
import org.gradle.api.tasks.PathSensitive;
import org.gradle.api.tasks.PathSensitivity;

/** Converts one model and verifies the result. If that fails, the last output stays as it was. */
@CacheableTask
@SuppressWarnings("JavaxInjectOnAbstractMethod") // Gradle implements those getters.
public abstract class ConvertModel extends TenonTask {
  /** The part of the output directory that goes into the app. */
  static final String ASSETS = "assets";

  /** What {@link ListModelFiles} found. */
  @InputFile
  @PathSensitive(PathSensitivity.NONE)
  public abstract RegularFileProperty getList();

  /** The files on that list. */
  @InputFiles
  @PathSensitive(PathSensitivity.RELATIVE)
  public Provider<FileCollection> getListedFiles() {
    return getList().map(this::filesOn);
  }

  /** Holds the model under {@code assets}, and beside that the recipe that a search found. */
  @OutputDirectory
  public abstract DirectoryProperty getOutputDirectory();

  /** The files that the further arguments ask for, such as a report. */
  @OutputFiles
  public Provider<Map<String, File>> getFurtherOutputs() {
    return spec().getArguments().map(arguments -> Settings.filesWritten(project(), arguments));
  }

  @Inject
  protected abstract ObjectFactory getObjects();

  @Inject
  protected abstract FileSystemOperations getFiles();

  /** A tree, because only then does a file's folder count as part of its name. */
  private FileCollection filesOn(RegularFile list) {
    try {
      List<String> paths = Files.readAllLines(list.getAsFile().toPath());
      if (paths.isEmpty()) return getObjects().fileCollection();
      File folder = spec().getModel().get().getAsFile().getParentFile();
      return getObjects().fileTree().from(folder).matching(tree -> tree.include(paths));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  void work(Settings settings) throws IOException, InterruptedException, BuildFailure {
    Path folder = getOutputDirectory().get().getAsFile().toPath();
    Path target = folder.resolve(ASSETS).resolve(output());
    String name = String.valueOf(target.getFileName());
    try (Fork tenon = fork(folder)) {
      for (Fork.Message message : tenon.convert(settings, name))
        getLogger()
            .log(message.isWarning() ? LogLevel.WARN : LogLevel.LIFECYCLE, "{}", message.text());
      Path draft = tenon.folder().resolve(name);
      settings.checkSize(draft);
      List<Path> stale =
          entries(folder).stream().filter(each -> !each.equals(tenon.folder())).toList();
      getFiles().delete(files -> files.delete(stale));
      Files.createDirectories(target.getParent());
      Files.move(draft, target);
      for (Path file : entries(tenon.folder()))
        Files.move(file, folder.resolve(file.getFileName()));
    }
  }

  private static List<Path> entries(Path folder) throws IOException {
    try (Stream<Path> entries = Files.list(folder)) {
      return entries.toList();
    }
  }
}
