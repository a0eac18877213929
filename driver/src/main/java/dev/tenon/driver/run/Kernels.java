package dev.tenon.driver.run;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.engine.Backends;
import dev.tenon.engine.emit.Backend;
import java.util.Optional;

/** What a model runs on. */
public enum Kernels {
  /** The best back end for this CPU. */
  AUTO,
  AVX2,
  PORTABLE,
  /** The reference evaluator, on the model as it was read. */
  REFERENCE;

  /** Empty for the reference evaluator. */
  Optional<Backend> backend() {
    return switch (this) {
      case AUTO -> Optional.of(Backends.best());
      case AVX2 ->
          Optional.of(
              Backends.avx2()
                  .orElseThrow(
                      () ->
                          Code.PLATFORM
                              .refuse("AVX2 code cannot run on this computer")
                              .hint("use " + Setting.KERNELS.to("auto"))));
      case PORTABLE -> Optional.of(Backends.portable());
      case REFERENCE -> Optional.empty();
    };
  }
}
