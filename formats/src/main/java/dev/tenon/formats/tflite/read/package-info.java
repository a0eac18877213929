/**
 * Turns a parsed .tflite into Tenon's IR, with one decoder for each operator. Read {@link
 * dev.tenon.formats.tflite.read.LiteReader} first.
 */
package dev.tenon.formats.tflite.read;
