/**
 * Buffers, strided views of them, and their placement in an arena by lifetime. Read {@link
 * dev.tenon.engine.memory.View} first.
 */
package dev.tenon.engine.memory;
