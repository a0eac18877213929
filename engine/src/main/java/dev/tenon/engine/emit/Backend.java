package dev.tenon.engine.emit;

/** Turns descriptions into kernels. */
public interface Backend {
  Machine machine();

  Kernel compile(KernelSpec description);

  /** Zeroed memory for kernels to work on, which starts at a cache line. */
  Region allocate(long bytes);
}
