package dev.tenon.engine.plan;

/** The threads that a step may use. */
interface Parallelism {
  /** Returns when all the job's tasks have ended. */
  void run(Job job);
}
