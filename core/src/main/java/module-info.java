import org.jspecify.annotations.NullMarked;

/** Tensors, the IR and its ops, the rewrite driver and the reference evaluator. */
@NullMarked
module dev.tenon.core {
  requires static org.jspecify;

  exports dev.tenon.core.build to
      dev.tenon.driver,
      dev.tenon.api,
      dev.tenon.compiler,
      dev.tenon.engine,
      dev.tenon.formats;
  exports dev.tenon.core.collect to
      dev.tenon.driver,
      dev.tenon.api,
      dev.tenon.compiler,
      dev.tenon.engine,
      dev.tenon.formats;
  exports dev.tenon.core.compose to
      dev.tenon.driver,
      dev.tenon.api,
      dev.tenon.compiler,
      dev.tenon.engine,
      dev.tenon.formats;
  exports dev.tenon.core.decompose to
      dev.tenon.driver,
      dev.tenon.api,
      dev.tenon.compiler,
      dev.tenon.engine,
      dev.tenon.formats;
  exports dev.tenon.core.device to
      dev.tenon.driver,
      dev.tenon.api,
      dev.tenon.compiler,
      dev.tenon.engine,
      dev.tenon.formats;
  exports dev.tenon.core.diagnostic to
      dev.tenon.driver,
      dev.tenon.api,
      dev.tenon.compiler,
      dev.tenon.engine,
      dev.tenon.formats;
  exports dev.tenon.core.eval to
      dev.tenon.driver,
      dev.tenon.api,
      dev.tenon.compiler,
      dev.tenon.engine,
      dev.tenon.formats;
  exports dev.tenon.core.eval.integer to
      dev.tenon.engine;
  exports dev.tenon.core.eval.kernel to
      dev.tenon.formats;
  exports dev.tenon.core.eval.math to
      dev.tenon.engine,
      dev.tenon.formats;
  exports dev.tenon.core.eval.strings to
      dev.tenon.formats;
  exports dev.tenon.core.fixed to
      dev.tenon.driver,
      dev.tenon.api,
      dev.tenon.compiler,
      dev.tenon.engine,
      dev.tenon.formats;
  exports dev.tenon.core.hlo to
      dev.tenon.driver,
      dev.tenon.api,
      dev.tenon.compiler,
      dev.tenon.engine,
      dev.tenon.formats;
  exports dev.tenon.core.ir to
      dev.tenon.driver,
      dev.tenon.api,
      dev.tenon.compiler,
      dev.tenon.engine,
      dev.tenon.formats;
  exports dev.tenon.core.nn to
      dev.tenon.driver,
      dev.tenon.api,
      dev.tenon.compiler,
      dev.tenon.engine,
      dev.tenon.formats;
  exports dev.tenon.core.partition to
      dev.tenon.driver,
      dev.tenon.api,
      dev.tenon.compiler,
      dev.tenon.engine,
      dev.tenon.formats;
  exports dev.tenon.core.rewrite to
      dev.tenon.driver,
      dev.tenon.api,
      dev.tenon.compiler,
      dev.tenon.engine,
      dev.tenon.formats;
  exports dev.tenon.core.state to
      dev.tenon.driver,
      dev.tenon.api,
      dev.tenon.compiler,
      dev.tenon.engine,
      dev.tenon.formats;
  exports dev.tenon.core.table to
      dev.tenon.driver,
      dev.tenon.api,
      dev.tenon.compiler,
      dev.tenon.engine,
      dev.tenon.formats;
  exports dev.tenon.core.tensor to
      dev.tenon.driver,
      dev.tenon.api,
      dev.tenon.compiler,
      dev.tenon.engine,
      dev.tenon.formats;
  exports dev.tenon.core.text to
      dev.tenon.driver,
      dev.tenon.api,
      dev.tenon.compiler,
      dev.tenon.engine,
      dev.tenon.formats;
  exports dev.tenon.core.verify to
      dev.tenon.driver,
      dev.tenon.api,
      dev.tenon.compiler,
      dev.tenon.engine,
      dev.tenon.formats;

  uses dev.tenon.core.eval.kernel.KernelLibrary;
}
