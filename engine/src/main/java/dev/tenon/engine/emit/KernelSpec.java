package dev.tenon.engine.emit;

/** A kernel for one shape, written once for all back ends. Equal descriptions share their code. */
public interface KernelSpec {
  void emit(Emitter e);
}
