/**
 * Turns a decoded image into the input of a model, for running it and for calibrating it. Each
 * front end brings its own decoder. Read {@link dev.tenon.driver.image.Picture} first.
 */
package dev.tenon.driver.image;
