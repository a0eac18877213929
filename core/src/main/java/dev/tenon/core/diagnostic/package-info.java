/**
 * How Tenon refuses a model: error codes, locations in the user's model, and the stated limits.
 * Read {@link dev.tenon.core.diagnostic.Refusal} first.
 */
package dev.tenon.core.diagnostic;
