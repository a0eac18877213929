package dev.tenon.compiler;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.compiler.optimize.simplify.ShapeArithmetic;
import dev.tenon.core.ir.Block;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.core.text.IrParser;
import org.junit.jupiter.api.Test;

final class ShapeArithmeticTest {
  @Test
  void computesEqualShapesOnceFromTheInputs() {
    Block before =
        IrParser.parseBlock(
            """
            (%x: f32[n,m,6], %past: f32[n,p,6]) {
              %all = nn.concat data=[%past, %x], axis=1  %e = nn.exp %all
              %s = nn.shape_of %all, indexType=i64  %rows = nn.slice %s, i32[1][0], i32[1][2]
              %t = nn.concat data=[%rows, i64[2][2, 3]], axis=0  %minus = nn.equal %t, i64[][-1]
              %u = nn.select %minus, i64[][1], %t  %a = nn.reshape %all, %u
              %s2 = nn.shape_of %e, indexType=i64  %n = nn.gather %s2, i32[][0], axis=0, batchAxes=0
              %l = nn.gather %s2, i32[][1], axis=0, batchAxes=0
              %v = nn.pack data=[%n, %l, i64[][2], i64[][3]], axis=0  %b = nn.reshape %e, %v
              return %a, %b }""");
    Block after = ShapeArithmetic.simplify(before);
    LayoutAssignmentTest.assertAgree(before, after, Tolerance.EXACT);
    assertThat(after.results().getFirst().shape()).hasToString("[n,m+p,2,3]");
    assertThat(after.results().stream().map(y -> ((Reshape) y.producer()).shape()).distinct())
        .hasSize(1);
  }

  @Test
  void leavesASizeThatDependsOnData() {
    Block block =
        IrParser.parseBlock(
            """
            (%x: f32[n]) {
              %found = nn.nonzero %x  %s = nn.shape_of %found, indexType=i32  %y = nn.broadcast_to f32[][1], %s
              return %y }""");
    assertThat(ShapeArithmetic.simplify(block)).isSameAs(block);
  }
}
