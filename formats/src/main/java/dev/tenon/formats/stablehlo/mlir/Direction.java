package dev.tenon.formats.stablehlo.mlir;

import dev.tenon.core.nn.ElementwiseOps.Compare;
import java.util.stream.Stream;

/** StableHLO's names for the relations of a comparison. */
public enum Direction {
  EQ(Compare.Kind.EQUAL),
  NE(Compare.Kind.NOT_EQUAL),
  GE(Compare.Kind.GREATER_EQUAL),
  GT(Compare.Kind.GREATER),
  LE(Compare.Kind.LESS_EQUAL),
  LT(Compare.Kind.LESS);

  private final Compare.Kind kind;

  Direction(Compare.Kind kind) {
    this.kind = kind;
  }

  public static Direction of(Compare.Kind kind) {
    return Stream.of(values()).filter(each -> each.kind == kind).findFirst().orElseThrow();
  }

  public Compare.Kind kind() {
    return kind;
  }
}
