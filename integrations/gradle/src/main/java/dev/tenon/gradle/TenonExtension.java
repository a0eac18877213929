package dev.tenon.gradle;

import org.gradle.api.Action;
import org.gradle.api.NamedDomainObjectContainer;
import org.gradle.api.file.Directory;
import org.gradle.api.provider.Provider;
import org.gradle.api.tasks.TaskProvider;

/** The block {@code tenon} of a build script. */
public class TenonExtension {
  private final NamedDomainObjectContainer<ModelSpec> models;
  private final TaskProvider<GatherAssets> gather;

  public TenonExtension(
      NamedDomainObjectContainer<ModelSpec> models, TaskProvider<GatherAssets> gather) {
    this.models = models;
    this.gather = gather;
  }

  public NamedDomainObjectContainer<ModelSpec> getModels() {
    return models;
  }

  public void models(Action<? super NamedDomainObjectContainer<ModelSpec>> action) {
    action.execute(models);
  }

  /** The folder with all the converted models. A task that takes it depends on their conversion. */
  public Provider<Directory> getAssets() {
    return gather.flatMap(GatherAssets::getOutputDirectory);
  }
}
