package dev.tenon.gradle;

import java.util.ResourceBundle;
import org.gradle.api.Action;
import org.gradle.api.NamedDomainObjectContainer;
import org.gradle.api.Plugin;
import org.gradle.api.Project;
import org.gradle.api.artifacts.Configuration;
import org.gradle.api.attributes.Usage;
import org.gradle.api.file.Directory;
import org.gradle.api.provider.Provider;
import org.gradle.api.tasks.TaskProvider;
import org.gradle.jvm.toolchain.JavaLanguageVersion;
import org.gradle.jvm.toolchain.JavaToolchainService;

/**
 * Gives each model two tasks, {@link ListModelFiles} and {@link ConvertModel}, and the project one,
 * {@link GatherAssets}.
 */
public class TenonPlugin implements Plugin<Project> {
  private static final String GROUP = "tenon";
  private static final JavaLanguageVersion JAVA = JavaLanguageVersion.of(25);

  @Override
  public void apply(Project project) {
    project.getPluginManager().apply("jvm-toolchains");
    Configuration jars = tenonJars(project);
    TaskProvider<GatherAssets> gather =
        project
            .getTasks()
            .register(
                "tenonAssets",
                GatherAssets.class,
                task -> {
                  task.setGroup(GROUP);
                  task.setDescription("Converts all models, and gathers them in one folder.");
                  task.getOutputDirectory()
                      .convention(project.getLayout().getBuildDirectory().dir("tenon/assets"));
                });
    NamedDomainObjectContainer<ModelSpec> models =
        project.getObjects().domainObjectContainer(ModelSpec.class);
    project.getExtensions().create("tenon", TenonExtension.class, models, gather);
    models.all(
        spec -> {
          setDefaults(project, spec);
          TaskProvider<ConvertModel> convert = register(project, spec, jars);
          gather.configure(
              task ->
                  task.getFolders()
                      .from(
                          convert.flatMap(
                              each -> each.getOutputDirectory().dir(ConvertModel.ASSETS))));
        });
  }

  /** Tenon's libraries stay off the build's own class path, where they could clash with others. */
  private static Configuration tenonJars(Project project) {
    Configuration jars = project.getConfigurations().create("tenonCli");
    jars.setDescription("The Tenon that converts models.");
    jars.setCanBeConsumed(false);
    jars.getAttributes()
        .attribute(
            Usage.USAGE_ATTRIBUTE, project.getObjects().named(Usage.class, Usage.JAVA_RUNTIME));
    String cli = ResourceBundle.getBundle("dev.tenon.gradle.artifacts").getString("cli");
    return jars.defaultDependencies(all -> all.add(project.getDependencies().create(cli)));
  }

  private static void setDefaults(Project project, ModelSpec spec) {
    Provider<String> javaHome = project.getProviders().systemProperty("tenon.javaHome");
    Provider<String> skip = project.getProviders().systemProperty("tenon.skip");
    spec.getOutput().convention(spec.getName() + ".tflite");
    spec.getChannelsLast().convention(false);
    spec.getJavaHome().convention(project.getLayout().getProjectDirectory().dir(javaHome));
    spec.getSkip().convention(skip.map(text -> !text.equals("false")).orElse(false));
  }

  private static TaskProvider<ConvertModel> register(
      Project project, ModelSpec spec, Configuration jars) {
    String name = spec.getName();
    String suffix = Character.toUpperCase(name.charAt(0)) + name.substring(1);
    Provider<Directory> home = project.getLayout().getBuildDirectory().dir("tenon");
    Provider<Directory> toolchain =
        project
            .getExtensions()
            .getByType(JavaToolchainService.class)
            .launcherFor(wanted -> wanted.getLanguageVersion().set(JAVA))
            .map(launcher -> launcher.getMetadata().getInstallationPath());
    Action<TenonTask> setUp =
        task -> {
          task.getSpec().set(spec);
          task.getClassPath().from(jars);
          // The configuration cache looks for the toolchain even if the task is then skipped.
          task.getJavaHome()
              .set(
                  spec.getJavaHome()
                      .orElse(
                          spec.getSkip().flatMap(skip -> skip ? spec.getJavaHome() : toolchain)));
        };
    TaskProvider<ListModelFiles> list =
        project
            .getTasks()
            .register(
                "tenonList" + suffix,
                ListModelFiles.class,
                task -> {
                  setUp.execute(task);
                  task.getList().set(home.map(folder -> folder.file("lists/" + name + ".txt")));
                });
    return project
        .getTasks()
        .register(
            "tenonConvert" + suffix,
            ConvertModel.class,
            task -> {
              setUp.execute(task);
              task.setGroup(GROUP);
              task.setDescription("Converts and verifies the model " + name + ".");
              task.getList().set(list.flatMap(ListModelFiles::getList));
              task.getOutputDirectory().set(home.map(folder -> folder.dir("models/" + name)));
            });
  }
}
