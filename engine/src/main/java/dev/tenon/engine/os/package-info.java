/**
 * What emitted code needs from Linux, macOS and Windows: pages for data and for code, and a way to
 * call it. Read {@link dev.tenon.engine.os.Pages} first.
 */
package dev.tenon.engine.os;
