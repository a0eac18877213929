/**
 * The Maven plugin, which runs {@code tenon convert} in a process of its own. Its goal and
 * parameters are public, but its classes are only Maven's to call. Read {@link
 * dev.tenon.maven.ConvertMojo} first.
 */
@NullMarked
package dev.tenon.maven;

import org.jspecify.annotations.NullMarked;
