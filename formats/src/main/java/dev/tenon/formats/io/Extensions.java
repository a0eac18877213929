package dev.tenon.formats.io;

import java.nio.file.Path;
import java.util.List;

/**
 * What becomes of the TensorFlow ops that Tenon does not know, or cannot convert.
 *
 * @param composites files that define ops in terms of others
 * @param customOps whether an unknown op becomes a custom operator of its own name
 * @param opDefs TensorFlow's declarations of such ops, in protobuf's text format
 */
public record Extensions(List<Path> composites, Flex flex, boolean customOps, List<String> opDefs) {
  public Extensions(List<Path> composites, Flex flex, boolean customOps) {
    this(composites, flex, customOps, List.of());
  }

  public static final Extensions NONE = new Extensions(List.of(), Flex.OFF, false);

  /** Which ops are left to TensorFlow's own kernels, through LiteRT's Flex delegate. */
  public enum Flex {
    /** None, and none can be, as when Tenon itself is to run the model. */
    OFF,
    /** None, though the user could have allowed them. */
    DECLINED,
    /** Those that builtin operators cannot express. */
    NEEDED,
    /** Also all but the layers that TensorFlow's quantizer handles in its default mode. */
    DEFAULT,
    /** Also all but the longer list of its integer mode. */
    LEGACY_INTEGER
  }
}
