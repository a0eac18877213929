package dev.tenon.driver.quantize;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.jr.ob.JSON;
import dev.tenon.compiler.quantize.Precision;
import dev.tenon.compiler.quantize.Recipe;
import dev.tenon.compiler.quantize.Recipe.Choice;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Spelling;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.Ledger;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.function.Consumer;
import java.util.zip.CRC32;
import org.jspecify.annotations.Nullable;

/** A {@link Recipe} as JSON. A choice is a precision, and then " per-tensor" if its weights are. */
final class RecipeFile {
  private static final int VERSION = 1;
  private static final String MARK = "tenon_recipe";
  private static final String DEFAULT = "default";
  private static final String LAYERS = "layers";
  private static final String CHECKSUM = "checksum";
  private static final String PER_TENSOR = " per-tensor";

  private RecipeFile() {}

  static Recipe read(Path file) {
    String text = Disk.text(file);
    try {
      return parse(text.isBlank() ? null : JSON.std.anyFrom(text));
    } catch (JsonProcessingException e) {
      String place = e.getLocation() == null ? "" : " at line " + e.getLocation().getLineNr();
      throw Code.WRONG_FORMAT.refuse(
          "%s is not JSON%s: %s",
          file, place, e.getOriginalMessage().lines().findFirst().orElse(""));
    } catch (IOException e) {
      throw Disk.failure("read", file, e);
    } catch (Refusal refusal) {
      throw refusal.about(file);
    }
  }

  private static Recipe parse(@Nullable Object json) {
    if (!(json instanceof Map<?, ?> fields && fields.get(MARK) instanceof Number version)) {
      throw Code.WRONG_FORMAT
          .refuse("it is not a recipe, which has \"%s\": %d", MARK, VERSION)
          .hint("--save-recipe writes one to start from");
    }
    if (!version.equals(VERSION)) {
      throw Code.WRONG_FORMAT
          .refuse("the recipe has version %s, but this Tenon reads version %d", version, VERSION)
          .hint("upgrade Tenon");
    }
    List<String> keys = List.of(MARK, DEFAULT, LAYERS, CHECKSUM);
    for (Object key : fields.keySet()) {
      if (!keys.contains(key)) throw Spelling.unknown("key", String.valueOf(key), keys);
    }
    if (!((fields.containsKey(LAYERS) ? fields.get(LAYERS) : Map.of())
        instanceof Map<?, ?> layers)) {
      throw Code.WRONG_FORMAT.refuse("\"%s\" must map layers' names to precisions", LAYERS);
    }
    SequencedMap<String, Choice> choices = new LinkedHashMap<>();
    layers.forEach((name, choice) -> choices.put(String.valueOf(name), choice(name, choice)));
    return new Recipe(choice(DEFAULT, fields.get(DEFAULT)), choices);
  }

  private static Choice choice(Object key, @Nullable Object json) {
    if (!(json instanceof String text))
      throw Code.WRONG_FORMAT.refuse("\"%s\" must be a precision, such as \"int8\"", key);
    boolean perTensor = text.endsWith(PER_TENSOR);
    return new Choice(
        Precision.named(perTensor ? text.substring(0, text.length() - PER_TENSOR.length()) : text),
        perTensor);
  }

  static String spell(Choice choice) {
    return choice.precision()
        + (choice.perTensor()
                && choice.precision() != Precision.FLOAT
                && choice.precision() != Precision.FP16
            ? PER_TENSOR
            : "");
  }

  static void write(Path file, Recipe recipe) {
    write(file, text(fields(recipe)));
  }

  /**
   * Saves a recipe that the user gave no name for, as NAME.recipe.json beside the model. It may
   * replace only such a recipe that nobody has edited, and otherwise takes a number.
   */
  static Path writeBeside(Path model, Recipe recipe, Consumer<String> warn) {
    String stem = model.getFileName().toString().replaceFirst("\\.[^.]*$", "");
    Path usual = model.resolveSibling(stem + ".recipe.json");
    Path file = usual;
    for (int number = 2; !isReplaceable(file); number++)
      file = model.resolveSibling(stem + "." + number + ".recipe.json");
    if (!file.equals(usual))
      warn.accept(usual + " may have been edited, so it is kept and the recipe is in " + file);
    write(file, withChecksum(recipe));
    return file;
  }

  private static boolean isReplaceable(Path file) {
    if (!Files.exists(file, LinkOption.NOFOLLOW_LINKS)) return true;
    try {
      // Looking at the file does not make it an input, so this has a ledger of its own.
      return Ledger.keeping(() -> Disk.text(file).equals(withChecksum(read(file))));
    } catch (Refusal notARecipe) {
      return false;
    }
  }

  private static String withChecksum(Recipe recipe) {
    Map<String, Object> fields = fields(recipe);
    CRC32 sum = new CRC32();
    sum.update(text(fields).getBytes(StandardCharsets.UTF_8));
    fields.put(CHECKSUM, Long.toHexString(sum.getValue()));
    return text(fields);
  }

  private static Map<String, Object> fields(Recipe recipe) {
    Map<String, String> layers = new LinkedHashMap<>();
    recipe.layers().forEach((name, choice) -> layers.put(name, spell(choice)));
    Map<String, Object> fields = new LinkedHashMap<>();
    fields.put(MARK, VERSION);
    fields.put(DEFAULT, spell(recipe.otherwise()));
    fields.put(LAYERS, layers);
    return fields;
  }

  private static String text(Map<String, Object> fields) {
    try {
      return JSON.std.with(JSON.Feature.PRETTY_PRINT_OUTPUT).asString(fields) + "\n";
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static void write(Path file, String text) {
    Disk.replace(file, out -> out.write(text.getBytes(StandardCharsets.UTF_8)));
  }
}
