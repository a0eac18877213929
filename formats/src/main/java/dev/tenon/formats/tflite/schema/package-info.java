/**
 * A .tflite file as plain data, with the code that parses and serializes its FlatBuffer. Read
 * {@link dev.tenon.formats.tflite.schema.LiteModel} first.
 */
package dev.tenon.formats.tflite.schema;
