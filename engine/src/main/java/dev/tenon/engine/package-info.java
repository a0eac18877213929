/**
 * Runs IR on the CPU, with kernels that it generates for the model at hand. Read {@link
 * dev.tenon.engine.Engine} first, which owns the code and the packed weights that its sessions
 * share.
 */
package dev.tenon.engine;
