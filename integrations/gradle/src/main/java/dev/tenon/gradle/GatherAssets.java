package dev.tenon.gradle;

import java.io.File;
import java.util.HashMap;
import java.util.Map;
import javax.inject.Inject;
import org.gradle.api.DefaultTask;
import org.gradle.api.GradleException;
import org.gradle.api.file.ConfigurableFileCollection;
import org.gradle.api.file.DirectoryProperty;
import org.gradle.api.file.FileSystemOperations;
import org.gradle.api.file.ProjectLayout;
import org.gradle.api.tasks.InputFiles;
import org.gradle.api.tasks.OutputDirectory;
import org.gradle.api.tasks.PathSensitive;
import org.gradle.api.tasks.PathSensitivity;
import org.gradle.api.tasks.TaskAction;
import org.gradle.work.DisableCachingByDefault;

/** Fills one folder with the converted models, and removes whatever else is in it. */
@DisableCachingByDefault(because = "copying is quicker than the cache")
@SuppressWarnings("JavaxInjectOnAbstractMethod") // Gradle implements those getters.
public abstract class GatherAssets extends DefaultTask {
  /** One folder for each model. */
  @InputFiles
  @PathSensitive(PathSensitivity.RELATIVE)
  public abstract ConfigurableFileCollection getFolders();

  /** The folder to add to an app's assets. */
  @OutputDirectory
  public abstract DirectoryProperty getOutputDirectory();

  @Inject
  protected abstract ProjectLayout getLayout();

  @Inject
  protected abstract FileSystemOperations getFiles();

  @TaskAction
  public void run() {
    File target = getOutputDirectory().get().getAsFile();
    File build = getLayout().getBuildDirectory().get().getAsFile();
    if (target.equals(build) || !target.toPath().startsWith(build.toPath()))
      throw new GradleException(target + " would be emptied, so choose a folder inside " + build);
    checkNoneClash();
    getFiles().delete(files -> files.delete(target));
    target.mkdirs();
    getFiles().copy(copy -> copy.from(getFolders()).into(target));
  }

  private void checkNoneClash() {
    Map<String, File> taken = new HashMap<>();
    getFolders()
        .getAsFileTree()
        .visit(
            entry -> {
              File other = entry.isDirectory() ? null : taken.put(entry.getPath(), entry.getFile());
              if (other != null)
                throw new GradleException(
                    "two models have the output %s; give each its own\n  %s\n  %s"
                        .formatted(entry.getPath(), other, entry.getFile()));
            });
  }
}
