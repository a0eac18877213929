/**
 * Writes the HTML report of a model, a conversion or a placement. Read {@link
 * dev.tenon.driver.report.HtmlReport} first.
 */
package dev.tenon.driver.report;
