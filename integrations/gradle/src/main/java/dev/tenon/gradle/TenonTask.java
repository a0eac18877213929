package dev.tenon.gradle;

import dev.tenon.buildtools.BuildFailure;
import dev.tenon.buildtools.Fork;
import dev.tenon.buildtools.Javas;
import dev.tenon.buildtools.Settings;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import javax.inject.Inject;
import org.gradle.api.DefaultTask;
import org.gradle.api.GradleException;
import org.gradle.api.file.ConfigurableFileCollection;
import org.gradle.api.file.DirectoryProperty;
import org.gradle.api.file.ProjectLayout;
import org.gradle.api.provider.Property;
import org.gradle.api.provider.Provider;
import org.gradle.api.tasks.Classpath;
import org.gradle.api.tasks.InputFiles;
import org.gradle.api.tasks.Internal;
import org.gradle.api.tasks.Nested;
import org.gradle.api.tasks.PathSensitive;
import org.gradle.api.tasks.PathSensitivity;
import org.gradle.api.tasks.TaskAction;

/** A task that runs Tenon with the settings of one model. */
@SuppressWarnings("JavaxInjectOnAbstractMethod") // Gradle implements those getters.
public abstract class TenonTask extends DefaultTask {
  /**
   * Each file is an input of its own, so that two with the same name cannot change places unseen.
   */
  public static final class NamedFile {
    private final File file;

    NamedFile(File file) {
      this.file = file;
    }

    @InputFiles
    @PathSensitive(PathSensitivity.RELATIVE)
    public File getFile() {
      return file;
    }
  }

  protected TenonTask() {
    onlyIf("its setting skip is false", task -> !((TenonTask) task).spec().getSkip().get());
  }

  @Nested
  public abstract Property<ModelSpec> getSpec();

  /** Tenon's own jars. */
  @Classpath
  public abstract ConfigurableFileCollection getClassPath();

  /** It is no input, since every Java gives the same file. */
  @Internal
  public abstract DirectoryProperty getJavaHome();

  /** The files that the further arguments name, such as a recipe. */
  @Nested
  public Provider<List<NamedFile>> getNamedFiles() {
    return spec()
        .getArguments()
        .map(
            arguments ->
                Settings.filesRead(project(), arguments).stream().map(NamedFile::new).toList());
  }

  @Inject
  protected abstract ProjectLayout getLayout();

  @TaskAction
  public void run() throws IOException, InterruptedException {
    try {
      work(settings());
    } catch (BuildFailure failure) {
      // With no cause, Gradle prints the message once.
      throw new GradleException(failure.getMessage());
    }
  }

  abstract void work(Settings settings) throws IOException, InterruptedException, BuildFailure;

  Fork fork(Path parent) throws IOException, BuildFailure {
    Path java = Javas.first(List.of(getJavaHome().get().getAsFile().toPath()));
    List<Path> jars = getClassPath().getFiles().stream().map(File::toPath).toList();
    return new Fork(java, spec().getJvmArguments().get(), jars, parent);
  }

  ModelSpec spec() {
    return getSpec().get();
  }

  File project() {
    return getLayout().getProjectDirectory().getAsFile();
  }

  /** The output's path among the assets. */
  Path output() throws BuildFailure {
    Path output = Path.of(spec().getOutput().get()).normalize();
    if (output.getRoot() != null || output.startsWith(".."))
      throw new BuildFailure(
          "the output " + output + " must be a path inside the assets, such as models/a.tflite");
    return output;
  }

  private Settings settings() {
    ModelSpec spec = spec();
    return new Settings(
        project(),
        spec.getModel().get().getAsFile(),
        spec.getChannelsLast().get(),
        spec.getQuantize().getOrNull(),
        spec.getCalibration().getAsFile().getOrNull(),
        spec.getMean().getOrNull(),
        spec.getStd().getOrNull(),
        spec.getMaxError().getOrNull(),
        spec.getMaxBytes().getOrNull(),
        spec.getArguments().get());
  }
}
