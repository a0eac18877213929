/**
 * Reads and writes NumPy's .npy and .npz files, which hold inputs, outputs and calibration data.
 * Read {@link dev.tenon.formats.numpy.Npy} first.
 */
package dev.tenon.formats.numpy;
