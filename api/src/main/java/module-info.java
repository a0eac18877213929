import org.jspecify.annotations.NullMarked;

/** Loads, converts and runs models. Only {@link dev.tenon.api} is public. */
@NullMarked
module dev.tenon.api {
  requires dev.tenon.compiler;
  requires dev.tenon.core;
  requires dev.tenon.driver;
  requires static java.desktop;
  requires static org.jspecify;

  exports dev.tenon.api;
}
