/**
 * What LiteRT for Microcontrollers needs besides the model: an order of operators that saves
 * memory, an estimate of the arena, and C++ source. Read {@link
 * dev.tenon.formats.tflite.micro.TensorArena} first.
 */
package dev.tenon.formats.tflite.micro;
