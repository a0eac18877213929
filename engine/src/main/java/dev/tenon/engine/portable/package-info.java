/**
 * The back end for any processor, which emits JVM bytecode that calls the Vector API. Read {@link
 * dev.tenon.engine.portable.Portable} first.
 */
package dev.tenon.engine.portable;
