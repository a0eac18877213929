package dev.tenon.formats;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.ir.Op;
import dev.tenon.core.nn.Dialect;
import dev.tenon.formats.kernel.LibraryKernels;
import org.junit.jupiter.api.Test;

final class LibraryKernelsTest {
  @Test
  void everyOpThatNeedsALibraryHasAKernel() {
    assertThat(Dialect.ops())
        .filteredOn(Op.NeedsLibrary.class::isAssignableFrom)
        .isNotEmpty()
        .allMatch(new LibraryKernels().kernels()::has);
  }
}
