/**
 * Checks what every pass assumes of a program: its scopes, types and names. The checks are all in
 * {@link dev.tenon.core.verify.Verifier}.
 */
package dev.tenon.core.verify;
