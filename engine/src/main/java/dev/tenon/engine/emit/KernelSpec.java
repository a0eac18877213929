package dev.tenon.engine.emit;

/** Describes a kernel, and writes its code for any back end. Equal specs share their code. */
public interface KernelSpec {
  void emit(Emitter e);
}
