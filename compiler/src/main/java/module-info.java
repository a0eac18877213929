import org.jspecify.annotations.NullMarked;

/** Raising, optimization, quantization and placement. */
@NullMarked
module dev.tenon.compiler {
  requires dev.tenon.core;
  requires static org.jspecify;

  exports dev.tenon.compiler to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.compiler.optimize.fuse to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.compiler.optimize.layout to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.compiler.optimize.loops to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.compiler.optimize.match to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.compiler.optimize.recognize to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.compiler.optimize.simplify to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.compiler.place to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.compiler.quantize to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.compiler.quantize.calibrate to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.compiler.quantize.search to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.compiler.raise to
      dev.tenon.driver,
      dev.tenon.api;
}
