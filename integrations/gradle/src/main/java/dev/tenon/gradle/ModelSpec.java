package dev.tenon.gradle;

import org.gradle.api.Named;
import org.gradle.api.file.DirectoryProperty;
import org.gradle.api.file.RegularFileProperty;
import org.gradle.api.provider.ListProperty;
import org.gradle.api.provider.Property;
import org.gradle.api.tasks.Input;
import org.gradle.api.tasks.InputFiles;
import org.gradle.api.tasks.Internal;
import org.gradle.api.tasks.Optional;
import org.gradle.api.tasks.PathSensitive;
import org.gradle.api.tasks.PathSensitivity;

/** The settings of one model, which are those of the Maven plugin. */
public interface ModelSpec extends Named {
  /** Names the model's tasks. */
  @Internal
  @Override
  String getName();

  /** A SavedModel folder, a GraphDef, ONNX, StableHLO or a .tflite. */
  @InputFiles
  @PathSensitive(PathSensitivity.RELATIVE)
  RegularFileProperty getModel();

  /** The path among the assets, whose extension chooses the format. By default, NAME.tflite. */
  @Input
  Property<String> getOutput();

  /** Makes the inputs and outputs of four axes NHWC, in a model that has them as NCHW. */
  @Input
  Property<Boolean> getChannelsLast();

  /** fp16, dynamic, weights-int8, weights-int4, int8, int16x8 or auto. */
  @Input
  @Optional
  Property<String> getQuantize();

  /** Sample inputs: a .npz, a .npy or a folder of them or of photos. */
  @InputFiles
  @Optional
  @PathSensitive(PathSensitivity.RELATIVE)
  RegularFileProperty getCalibration();

  /** A photo's input is (pixel - mean) / std. One number, or one for each channel with commas. */
  @Input
  @Optional
  Property<String> getMean();

  /** See {@link #getMean}. */
  @Input
  @Optional
  Property<String> getStd();

  /** The build fails if the relative RMS error of a quantized model's worst output is greater. */
  @Input
  @Optional
  Property<Number> getMaxError();

  /** The build fails if the written file is larger. */
  @Input
  @Optional
  Property<Number> getMaxBytes();

  /** Further arguments of {@code tenon convert}. Paths begin at the project's folder. */
  @Input
  ListProperty<String> getArguments();

  /** Flags for the JVM that converts. */
  @Input
  ListProperty<String> getJvmArguments();

  /** A Java 25 or later. By default, Gradle finds a toolchain. */
  @Internal
  DirectoryProperty getJavaHome();

  /** Leaves the model's output as it is. */
  @Internal
  Property<Boolean> getSkip();
}
