/**
 * Reads and writes JSON. {@link dev.tenon.driver.json.JsonNode} reads the files that users write,
 * and names the key and the line of each mistake in them.
 */
package dev.tenon.driver.json;
