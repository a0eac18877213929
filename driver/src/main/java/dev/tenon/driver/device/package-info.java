/**
 * The pipelines that fit a model to devices: targets, placement and XLA clusters, with the hardware
 * files that they read. Read {@link dev.tenon.driver.device.Targeting} first.
 */
package dev.tenon.driver.device;
