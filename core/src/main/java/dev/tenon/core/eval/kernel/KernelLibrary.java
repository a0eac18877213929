package dev.tenon.core.eval.kernel;

/**
 * The service through which another module supplies the reference kernels that need a third-party
 * library, so that this module has no dependencies.
 */
public interface KernelLibrary {
  KernelTable kernels();
}
