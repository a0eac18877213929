package dev.tenon.cli;

import dev.tenon.formats.io.Extensions;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Option;

/** The flags that leave TensorFlow ops to the runtime. */
@CommandLine.Command
@Heading("Ops that builtins lack")
final class FallbackFlags {
  /** TensorFlow's two allow-lists. */
  enum AllowList {
    DEFAULT,
    LEGACY_INTEGER
  }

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
  @Nullable AllowList allowList;

  @Option(
      names = "--allow-custom-ops",
      description =
          "Writes the ops that Tenon does not know as custom operators, whose kernels you supply.")
  boolean customOps;

  Extensions extensions(List<Path> composites) {
    Extensions.Flex mode =
        allowList != null
            ? Extensions.Flex.valueOf(allowList.name())
            : flex ? Extensions.Flex.NEEDED : Extensions.Flex.DECLINED;
    return new Extensions(composites, mode, customOps);
  }
}
