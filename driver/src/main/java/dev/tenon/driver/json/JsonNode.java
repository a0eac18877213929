package dev.tenon.driver.json;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadFeature;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Spelling;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A JSON value that knows its key and line, so that every complaint about it can name them.
 *
 * @param value a map or list of nodes, a string, a Double, a Boolean, or null
 */
public record JsonNode(String key, Location.Source place, @Nullable Object value) {

  public static JsonNode parse(String text, String file) {
    JsonFactory factory =
        JsonFactory.builder().enable(StreamReadFeature.STRICT_DUPLICATE_DETECTION).build();
    try (JsonParser in = factory.createParser(text)) {
      if (in.nextToken() == null) throw Code.WRONG_FORMAT.refuse("%s is empty", file);
      JsonNode root = read(in, "", file);
      if (in.nextToken() != null) throw read(in, "", file).refuse("goes on after its end");
      return root;
    } catch (JsonProcessingException e) {
      throw Code.WRONG_FORMAT
          .refuse("%s is not JSON: %s", file, e.getOriginalMessage().lines().findFirst().orElse(""))
          .at(new Location.Source(file, e.getLocation() == null ? 1 : e.getLocation().getLineNr()));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static JsonNode read(JsonParser in, String key, String file) throws IOException {
    Location.Source place = new Location.Source(file, in.currentTokenLocation().getLineNr());
    Object value =
        switch (in.currentToken()) {
          case START_OBJECT -> {
            Map<String, JsonNode> fields = new LinkedHashMap<>();
            for (String name; (name = in.nextFieldName()) != null; ) {
              in.nextToken();
              fields.put(name, read(in, key.isEmpty() ? name : key + "." + name, file));
            }
            yield fields;
          }
          case START_ARRAY -> {
            List<JsonNode> items = new ArrayList<>();
            while (in.nextToken() != JsonToken.END_ARRAY)
              items.add(read(in, key + "[" + items.size() + "]", file));
            yield items;
          }
          case VALUE_STRING -> in.getText();
          case VALUE_NUMBER_INT, VALUE_NUMBER_FLOAT -> in.getDoubleValue();
          case VALUE_TRUE, VALUE_FALSE -> in.getBooleanValue();
          default -> null;
        };
    return new JsonNode(key, place, value);
  }

  public Refusal refuse(String problem) {
    return Code.WRONG_FORMAT
        .refuse("%s %s", key.isEmpty() ? "the file" : '"' + key + '"', problem)
        .at(place);
  }

  /** Refuses a name that is not known, with the near matches. */
  public Refusal unknown(String kind, String name, Collection<String> known) {
    String hint = Spelling.unknown(kind, name, known).diagnostics().getFirst().hint();
    return refuse("has the unknown " + kind + " '" + name + "'")
        .hint(hint != null ? hint : "choose from " + String.join(", ", known));
  }

  @SuppressWarnings("unchecked") // Only read makes the map.
  public Map<String, JsonNode> fields() {
    if (value instanceof Map<?, ?> fields) return (Map<String, JsonNode>) fields;
    throw refuse("must be an object");
  }

  /** This object, which may have no other keys. */
  public JsonNode only(String... keys) {
    List<String> known = List.of(keys);
    fields()
        .forEach(
            (name, field) -> {
              if (!known.contains(name))
                throw new JsonNode(key, field.place, value).unknown("key", name, known);
            });
    return this;
  }

  public Optional<JsonNode> find(String name) {
    return Optional.ofNullable(fields().get(name));
  }

  public JsonNode get(String name) {
    return find(name).orElseThrow(() -> refuse("lacks the key \"" + name + "\""));
  }

  public <T> List<T> list(Function<JsonNode, T> each) {
    if (value instanceof List<?> items)
      return items.stream().map(JsonNode.class::cast).map(each).toList();
    throw refuse("must be a list");
  }

  public String text() {
    if (value instanceof String text) return text;
    throw refuse("must be a string");
  }

  public String oneOf(String kind, Collection<String> known) {
    if (!known.contains(text())) throw unknown(kind, text(), known);
    return text();
  }

  /** A constant, spelled in lower case with hyphens. */
  public <E extends Enum<E>> E choice(Class<E> type) {
    List<E> all = List.of(type.getEnumConstants());
    List<String> names =
        all.stream().map(each -> each.name().toLowerCase(Locale.ROOT).replace('_', '-')).toList();
    return all.get(names.indexOf(oneOf("value", names)));
  }

  public boolean flag() {
    if (value instanceof Boolean flag) return flag;
    throw refuse("must be true or false");
  }

  public double number() {
    if (value instanceof Double number && Double.isFinite(number)) return number;
    throw refuse("must be a number");
  }

  public int count() {
    if (number() < 0 || number() != (int) number())
      throw refuse("must be a whole number, 0 or more");
    return (int) number();
  }
}
