import org.jspecify.annotations.NullMarked;

/** The planner, its threads and the generated kernels. */
@NullMarked
module dev.tenon.engine {
  requires com.github.icedland.iced.x86;
  requires dev.tenon.core;
  requires static jdk.incubator.vector;
  requires static org.jspecify;

  exports dev.tenon.engine to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.engine.emit to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.engine.lower to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.engine.memory to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.engine.plan to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.engine.run to
      dev.tenon.driver,
      dev.tenon.api;
}
