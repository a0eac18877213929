/**
 * Rules that find activations, norms and attention in the arithmetic that spells them out. {@link
 * dev.tenon.compiler.optimize.recognize.RecognizePass} lists them, and {@link
 * dev.tenon.compiler.optimize.recognize.ActivationRules} is the class to read first.
 */
package dev.tenon.compiler.optimize.recognize;
