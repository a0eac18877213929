package dev.tenon.driver.run;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

/** Nobody waits for the warm-up, so only this test would notice if its model were refused. */
final class WarmUpTest {
  @Test
  void itsModelRuns() {
    assertThat(WarmUp.run().get("result0").toFloats()).hasSize(32).containsOnly(1);
  }
}
