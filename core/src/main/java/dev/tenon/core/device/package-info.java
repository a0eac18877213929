/**
 * Describes which operators a device or a release of LiteRT runs, and at what cost. Read {@link
 * dev.tenon.core.device.Hardware} first.
 */
package dev.tenon.core.device;
