package dev.tenon.maven;

import dev.tenon.buildtools.BuildFailure;
import dev.tenon.buildtools.Fork;
import dev.tenon.buildtools.Javas;
import dev.tenon.buildtools.Settings;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import javax.inject.Inject;
import org.apache.maven.artifact.Artifact;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.plugin.AbstractMojo;
import org.apache.maven.plugin.MojoExecutionException;
import org.apache.maven.plugin.MojoFailureException;
import org.apache.maven.plugins.annotations.LifecyclePhase;
import org.apache.maven.plugins.annotations.Mojo;
import org.apache.maven.plugins.annotations.Parameter;
import org.apache.maven.toolchain.Toolchain;
import org.apache.maven.toolchain.ToolchainManager;
import org.jspecify.annotations.Nullable;

/** Converts a model and verifies the result, unless that is up to date. */
@Mojo(name = "convert", defaultPhase = LifecyclePhase.GENERATE_RESOURCES, threadSafe = true)
@SuppressWarnings("NullAway.Init") // Maven sets the fields.
public final class ConvertMojo extends AbstractMojo {
  /** A SavedModel folder, a GraphDef, ONNX, StableHLO or a .tflite. */
  @Parameter(required = true)
  File model;

  /** The file to write. Its extension chooses the format. */
  @Parameter(required = true)
  File output;

  /** Makes the inputs and outputs of four axes NHWC, in a model that has them as NCHW. */
  @Parameter boolean channelsLast;

  /** fp16, dynamic, weights-int8, weights-int4, int8, int16x8 or auto. */
  @Parameter @Nullable String quantize;

  /** Sample inputs: a .npz, a .npy or a folder of them or of photos. */
  @Parameter @Nullable File calibration;

  /** A photo's input is (pixel - mean) / std. One number, or one for each channel with commas. */
  @Parameter @Nullable String mean;

  /** See mean. */
  @Parameter @Nullable String std;

  /** The build fails if the relative RMS error of a quantized model's worst output is greater. */
  @Parameter @Nullable Double maxError;

  /** The build fails if the written file is larger. */
  @Parameter @Nullable Long maxBytes;

  /** Further arguments of {@code tenon convert}. Paths begin at the project's folder. */
  @Parameter List<String> arguments = List.of();

  /** Flags for the JVM that converts. */
  @Parameter List<String> jvmArguments = List.of();

  /**
   * A Java 25 or later. By default, the build's toolchain, Maven's own Java, or one beside that.
   */
  @Parameter(property = "tenon.javaHome")
  @Nullable File javaHome;

  /** Does nothing. */
  @Parameter(property = "tenon.skip")
  boolean skip;

  @Parameter(defaultValue = "${project.basedir}", readonly = true)
  File basedir;

  @Parameter(defaultValue = "${project.build.directory}/tenon", readonly = true)
  File records;

  @Parameter(defaultValue = "${plugin.artifacts}", readonly = true)
  List<Artifact> jars;

  @Parameter(defaultValue = "${session}", readonly = true)
  MavenSession session;

  private final ToolchainManager toolchains;

  @Inject
  public ConvertMojo(ToolchainManager toolchains) {
    this.toolchains = toolchains;
  }

  @Override
  public void execute() throws MojoExecutionException, MojoFailureException {
    if (skip) return;
    try {
      convertIfStale();
    } catch (BuildFailure e) {
      throw new MojoFailureException(e.getMessage(), e);
    } catch (IOException e) {
      throw new MojoExecutionException("cannot convert " + model + ": " + e, e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new MojoExecutionException("interrupted while converting " + model, e);
    }
  }

  private void convertIfStale() throws IOException, InterruptedException, BuildFailure {
    Settings settings =
        new Settings(
            basedir,
            model,
            channelsLast,
            quantize,
            calibration,
            mean,
            std,
            maxError,
            maxBytes,
            arguments);
    List<Path> classPath = jars.stream().map(each -> each.getFile().toPath()).toList();
    Path target = output.toPath().normalize();
    if (target.startsWith(model.toPath().normalize()))
      throw new BuildFailure("the output must be outside the model " + model);

    Receipt receipt = new Receipt(records.toPath(), target, settings, classPath);
    checkIsNoInput(target, receipt);
    if (receipt.isCurrent()) {
      settings.checkSize(target);
      getLog().info(output + " is up to date");
      return;
    }
    // A file that is over its budget must not replace the last good one.
    Path folder = Files.createDirectories(target.resolveSibling(".").normalize());
    try (Fork tenon = new Fork(java(), jvmArguments, classPath, folder)) {
      Path draft = tenon.folder().resolve(output.getName());
      for (Fork.Message message : tenon.convert(settings, output.getName())) {
        if (message.isWarning()) getLog().warn(message.text());
        else getLog().info(message.text());
      }
      receipt.addInputs(tenon.inputs());
      checkIsNoInput(target, receipt);
      settings.checkSize(draft);
      Files.move(draft, target, StandardCopyOption.ATOMIC_MOVE);
      // A search for precisions writes its recipe beside the model.
      try (Stream<Path> written = Files.list(tenon.folder())) {
        for (Path file : written.toList()) {
          Path place = folder.resolve(file.getFileName());
          if (!receipt.deliver(file, place))
            getLog().warn(place + " is kept, since no build wrote it; delete it to get a new one");
        }
      }
    }
    receipt.save();
    getLog().info("wrote " + output + ", " + output.length() + " bytes");
  }

  private static void checkIsNoInput(Path target, Receipt receipt)
      throws IOException, BuildFailure {
    if (receipt.reads(target))
      throw new BuildFailure("the output would replace " + target + ", which is an input");
  }

  private Path java() throws IOException, BuildFailure {
    if (javaHome != null) return Javas.first(List.of(javaHome.toPath()));
    List<Path> homes = new ArrayList<>();
    Toolchain chosen = toolchains.getToolchainFromBuildContext("jdk", session);
    String tool = chosen == null ? null : chosen.findTool("java");
    if (tool != null) homes.add(Path.of(tool, "..", "..").normalize());
    homes.addAll(Javas.ownAndNeighbours());
    return Javas.first(homes);
  }
}
