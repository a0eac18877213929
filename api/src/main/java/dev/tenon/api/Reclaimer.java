package dev.tenon.api;

import java.lang.ref.Cleaner;

/** Closes the models and sessions that became unreachable without being closed. */
final class Reclaimer {
  private static final Cleaner CLEANER = Cleaner.create();

  private Reclaimer() {}

  /**
   * The action must not refer to the owner, and the owner must stay reachable while its resources
   * are in use.
   */
  static Cleaner.Cleanable register(Object owner, Runnable close) {
    return CLEANER.register(owner, close);
  }
}
