package dev.tenon.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.LayerDraws.Form;
import dev.tenon.engine.emit.Machine;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Winograd's method on 16-bit integers, which serves small images where bytes do not multiply. */
final class IntegerWinogradTest {
  static List<Rig> rigs() {
    return Rig.all();
  }

  @ParameterizedTest
  @MethodSource("rigs")
  void agreesWithTheReference(Rig rig) {
    try (Engine engine = rig.engines().get()) {
      assumeTrue(engine.machine().dot() == Machine.Dot.HALVES);
      // The depth is odd, so the last pair of channels is half padding.
      for (Form form : rig.trials() > 3 ? List.of(Form.INT8, Form.UINT8) : List.of(Form.INT8)) {
        Trial t = new Trial(form.ordinal());
        Value x = t.quantized(form == Form.INT8 ? DType.I8 : DType.U8, 1, 8, 8, 129);
        Layers.Conv conv =
            new Layers.Conv(
                x,
                form.filter(t, 0, 83, 3, 3, 129),
                form.bias(t, 83),
                Window.of(List.of(1, 1), List.of(1, 1), true));
        Block block = t.b.finish(List.of(form.emit(t, conv)));
        Tensor expected = new Evaluator(new State(List.of())).run(block, t.inputs).getFirst();
        Rig.Outcome outcome = Rig.run(engine, block, t.inputs, 2, 1);
        assertThat(outcome.kernels()).contains("integer winograd");
        for (int i = 0; i < expected.count(); i++)
          assertThat(outcome.results().getFirst().getLong(i) - expected.getLong(i))
              .isBetween(-1L, 1L);
      }
    }
  }
}
