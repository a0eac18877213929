package dev.tenon.formats.kernel;

import dev.tenon.core.eval.kernel.KernelLibrary;
import dev.tenon.core.eval.kernel.KernelTable;
import java.lang.invoke.MethodHandles;

/** The table of this package's kernels. */
public final class LibraryKernels implements KernelLibrary {
  @Override
  public KernelTable kernels() {
    return KernelTable.scan(
        MethodHandles.lookup(),
        ExampleKernels.class,
        HashKernels.class,
        ImageFileKernels.class,
        RegexKernels.class);
  }
}
