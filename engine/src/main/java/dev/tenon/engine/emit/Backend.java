package dev.tenon.engine.emit;

/** Compiles kernel specs into code that runs. */
public interface Backend {
  Machine machine();

  Kernel compile(KernelSpec spec);

  /** Zeroed memory for kernels to work on, which starts at a cache line. */
  Region allocate(long bytes);
}
