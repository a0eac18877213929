/**
 * The {@code tenon} command, which turns flags into calls of the driver and prints their results as
 * text or JSON. {@link dev.tenon.cli.Main} is the entry point, and {@link
 * dev.tenon.cli.ConvertCommand} is a typical command.
 */
package dev.tenon.cli;
