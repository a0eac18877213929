/**
 * The executable form of a block: a list of steps, each of which is kernel calls for the thread
 * pool or an action in Java. Read {@link dev.tenon.engine.plan.PlanBuilder} first.
 */
package dev.tenon.engine.plan;
