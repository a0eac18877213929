import org.jspecify.annotations.NullMarked;

/** The pipelines that every front end calls. */
@NullMarked
module dev.tenon.driver {
  requires com.fasterxml.jackson.core;
  requires com.fasterxml.jackson.jr.ob;
  requires dev.tenon.compiler;
  requires dev.tenon.core;
  requires dev.tenon.engine;
  requires dev.tenon.formats;
  requires static org.jspecify;

  exports dev.tenon.driver.convert to
      dev.tenon.api;
  exports dev.tenon.driver.device to
      dev.tenon.api;
  exports dev.tenon.driver.image to
      dev.tenon.api;
  exports dev.tenon.driver.inspect to
      dev.tenon.api;
  exports dev.tenon.driver.json to
      dev.tenon.api;
  exports dev.tenon.driver.model to
      dev.tenon.api;
  exports dev.tenon.driver.quantize to
      dev.tenon.api;
  exports dev.tenon.driver.report to
      dev.tenon.api;
  exports dev.tenon.driver.run to
      dev.tenon.api;
  exports dev.tenon.driver.verify to
      dev.tenon.api;
}
