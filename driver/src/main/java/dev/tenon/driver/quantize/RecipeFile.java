package dev.tenon.driver.quantize;

import dev.tenon.compiler.quantize.Precision;
import dev.tenon.compiler.quantize.Recipe;
import dev.tenon.compiler.quantize.Recipe.Choice;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.driver.json.JsonNode;
import dev.tenon.driver.json.JsonText;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.Ledger;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.SequencedMap;
import java.util.function.Consumer;
import java.util.zip.CRC32;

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
    JsonNode root = JsonNode.parse(Disk.text(file), file.toString());
    try {
      return parse(root);
    } catch (Refusal refusal) {
      throw refusal.about(file);
    }
  }

  private static Recipe parse(JsonNode root) {
    if (!(root.value() instanceof Map<?, ?> fields && fields.containsKey(MARK))) {
      throw Code.WRONG_FORMAT
          .refuse("it is not a recipe, which has \"%s\": %d", MARK, VERSION)
          .hint(Setting.SAVE_RECIPE + " writes one to start from");
    }
    int version = root.get(MARK).count();
    if (version != VERSION) {
      throw Code.WRONG_FORMAT
          .refuse("the recipe has version %d, but this Tenon reads version %d", version, VERSION)
          .hint("upgrade Tenon");
    }
    root.only(MARK, DEFAULT, LAYERS, CHECKSUM);
    SequencedMap<String, Choice> choices = new LinkedHashMap<>();
    root.find(LAYERS)
        .ifPresent(
            layers -> layers.fields().forEach((name, each) -> choices.put(name, choice(each))));
    return new Recipe(choice(root.get(DEFAULT)), choices);
  }

  private static Choice choice(JsonNode node) {
    String text = node.text();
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
    write(file, text(recipe));
  }

  static String text(Recipe recipe) {
    return text(fields(recipe));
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
    return JsonText.of(fields) + "\n";
  }

  private static void write(Path file, String text) {
    Disk.replace(file, out -> out.write(text.getBytes(StandardCharsets.UTF_8)));
  }
}
