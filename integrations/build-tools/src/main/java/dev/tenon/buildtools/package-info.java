/**
 * What the Maven and Gradle plugins share: their settings, and a process that converts with them.
 * These classes are only the plugins' to call. Read {@link dev.tenon.buildtools.Settings} first.
 */
@NullMarked
package dev.tenon.buildtools;

import org.jspecify.annotations.NullMarked;
