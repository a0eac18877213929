package dev.tenon.compiler;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.compiler.optimize.layout.LayoutAssignment;
import dev.tenon.core.build.Builder;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.core.text.IrParser;
import dev.tenon.core.text.IrPrinter;
import dev.tenon.core.verify.Verifier;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Evaluates blocks before and after the layout pass, and counts the transposes that it leaves. */
final class LayoutAssignmentTest {
  static List<String> cases() throws IOException {
    try (InputStream in = LayoutAssignmentTest.class.getResourceAsStream("layouts.cases")) {
      String text =
          new String(in.readAllBytes(), StandardCharsets.UTF_8).replaceAll("(?m)^#.*", "");
      return List.of(text.strip().split("(?m)^(?=\\d+ transposes)", -1));
    }
  }

  @ParameterizedTest
  @MethodSource("cases")
  void leavesTheFewestTransposes(String text) {
    Block before = IrParser.parseBlock(text.substring(text.indexOf('\n')));
    Block after = LayoutAssignment.apply(before, false);
    assertAgree(before, after, Tolerance.F32);
    assertThat(transposes(after))
        .as(IrPrinter.print(after))
        .hasSize(Integer.parseInt(text.substring(0, 1)));
    assertAgree(before, LayoutAssignment.apply(before, true), Tolerance.EXACT);
  }

  @Test
  void transposesWhereTheTensorIsSmallest() {
    Block before =
        IrParser.parseBlock(
            """
            (%x: f32[64,64]) {
              %t = nn.transpose %x, permutation=[1, 0]  %s = nn.slice %t, i32[2][0, 0], i32[2][2, 3]
              %y = nn.tile %s, i32[2][50, 50]  return %y }""");
    Block after = LayoutAssignment.apply(before, false);
    assertAgree(before, after, Tolerance.EXACT);
    assertThat(transposes(after))
        .singleElement()
        .matches(each -> each.result().shape().count() == 6);
  }

  @Test
  void reachesThroughAChainOfAnyLength() {
    Builder b = new Builder();
    Value x = b.transpose(b.parameter(TensorType.of(DType.F32, 2, 3)), List.of(1, 0));
    for (int i = 0; i < 5000; i++) x = b.add(b.unary(Unary.Kind.SIN, x), x);
    Block before = b.finish(List.of(b.transpose(x, List.of(1, 0))));
    assertThat(transposes(LayoutAssignment.apply(before, false))).isEmpty();
  }

  private static List<Operation> transposes(Block block) {
    List<Operation> found = new ArrayList<>();
    block.walk(found::add);
    found.removeIf(operation -> !(operation.op() instanceof Transpose));
    return found;
  }

  static void assertAgree(Block before, Block after, Tolerance tolerance) {
    Verifier.verify(Program.of(after));
    Evaluator evaluator = new Evaluator(new State(List.of()));
    for (int size = 1; size <= 4; size++) {
      List<Tensor> inputs =
          before.parameterTypes().stream().map(new Samples(size * 1000L, size)::next).toList();
      List<Tensor> expected = evaluator.run(before, inputs);
      List<Tensor> actual = evaluator.run(after, inputs);
      for (int i = 0; i < expected.size(); i++)
        assertThat(tolerance.mismatch(actual.get(i), expected.get(i)))
            .as(IrPrinter.print(after))
            .isEmpty();
    }
  }
}
