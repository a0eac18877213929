package dev.tenon.cli;

import dev.tenon.driver.model.ModelSource;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Option;

/** The flags that leave TensorFlow ops to the runtime. */
@CommandLine.Command
@Heading("Ops that builtins lack")
final class FallbackFlags {

  @Option(
      names = "--allow-flex",
      description =
          "Writes the ops that builtins cannot express as Flex ops, which need TensorFlow in the app.")
  boolean flex;

  @Option(
      names = "--flex-allow-list",
      paramLabel = "MODE",
      description =
          "Implies --allow-flex, and keeps builtin only the ops on a list: default or legacy_integer.")
  ModelSource.@Nullable AllowList allowList;

  @Option(
      names = "--allow-custom-ops",
      description =
          "Writes the ops that Tenon does not know as custom operators, whose kernels you supply.")
  boolean customOps;

  void applyTo(ModelSource source) {
    source.allowFlex(flex, allowList);
    source.customOps = customOps;
  }
}
