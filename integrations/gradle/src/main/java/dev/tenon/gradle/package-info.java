/**
 * The Gradle plugin, which runs {@code tenon convert} in a process of its own for each model, and
 * gathers the results in a folder of assets. Read {@link dev.tenon.gradle.TenonPlugin} first.
 */
@NullMarked
package dev.tenon.gradle;

import org.jspecify.annotations.NullMarked;
