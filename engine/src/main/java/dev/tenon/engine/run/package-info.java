/**
 * Runs blocks for a session: it cuts them where a shape depends on data, and keeps their plans.
 * Read {@link dev.tenon.engine.run.EngineSession} first.
 */
package dev.tenon.engine.run;
