/**
 * Other ways to write an op that the stock runtime has, but that a device or an older runtime
 * lacks. Read {@link dev.tenon.core.alternative.Alternatives} first.
 */
package dev.tenon.core.alternative;
