/**
 * Lowers operations to the steps of a plan: it fuses elementwise ops, chooses layouts, packs
 * weights and cuts the work into kernel calls. Read {@code Planner} first. Each {@code ...Steps}
 * class holds the lowerings of one family of ops.
 */
package dev.tenon.engine.lower;
