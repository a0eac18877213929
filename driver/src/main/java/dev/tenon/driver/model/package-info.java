/**
 * The files that a front end names: a model with the part of it to read, and data. Start at {@link
 * dev.tenon.driver.model.ModelSource}, which every pipeline takes.
 */
package dev.tenon.driver.model;
