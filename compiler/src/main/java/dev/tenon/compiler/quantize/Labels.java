package dev.tenon.compiler.quantize;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Weighted;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A program whose every op has a unique label as its location. The parts of a decomposed op inherit
 * its label, so layers and statistics can be found again however the program is lowered.
 */
final class Labels {
  /** Of the nodes that were fused into a layer, the one that users think of it as. */
  private static final Pattern PRODUCT =
      Pattern.compile("(?i)(conv|matmul|einsum|depthwise|dot)[^/]*$");

  private static final Pattern NUMBER = Pattern.compile("#(\\d{1,9})$");

  private final Map<String, RecipeLayer> owners = new LinkedHashMap<>();
  private final Program program;

  Labels(Program source) {
    Map<Operation, String> labels = new HashMap<>();
    Map<String, Integer> taken = new HashMap<>();
    for (Block body : source.bodies()) {
      body.walk(
          operation -> {
            String leader = labels.get(leader(operation));
            RecipeLayer owner = leader == null ? null : owners.get(leader);
            String stem = owner == null ? name(operation) : owner.name() + "+";
            String label;
            do {
              int count = taken.merge(stem, 1, Integer::sum);
              label = count == 1 ? stem : stem + "#" + count;
            } while (owners.containsKey(label));
            labels.put(operation, label);
            owners.put(
                label,
                owner != null
                    ? owner
                    : new RecipeLayer(label, aliases(operation.location()), weights(operation)));
          });
    }
    Copier labeller =
        new Copier() {
          @Override
          public void copy(Operation operation, Builder b) {
            Location label = new Location.Node(requireNonNull(labels.get(operation)));
            Operation labelled =
                new Operation(operation.op(), operation.resultTypes(), List.of(), label);
            super.copy(labelled, b);
            bind(operation.results(), labelled.results().stream().map(this::copyOf).toList());
          }
        };
    Map<Block, Block> bodies = new HashMap<>();
    source.bodies().forEach(body -> bodies.put(body, labeller.copy(body, body.parameterTypes())));
    program =
        new Program(
            source.signatures().stream()
                .map(each -> each.with(requireNonNull(bodies.get(each.body()))))
                .toList(),
            source.globals());
  }

  Program program() {
    return program;
  }

  List<RecipeLayer> layers() {
    return owners.values().stream().distinct().toList();
  }

  RecipeLayer layer(Location labelled) {
    return requireNonNull(owners.get(label(labelled)));
  }

  static String label(Location labelled) {
    return paths(labelled).getLast();
  }

  /** A label without the number that tells it from others of the same name. */
  static String stem(String label) {
    return NUMBER.matcher(label).replaceFirst("");
  }

  static int number(String label) {
    Matcher number = NUMBER.matcher(label);
    return number.find() ? Integer.parseInt(number.group(1)) : 1;
  }

  /** All that a label or a recipe may call a part of the source, however it is optimized. */
  static Set<String> names(Program source) {
    Set<String> names = new HashSet<>();
    for (Block body : source.bodies()) {
      body.walk(
          operation -> {
            names.add(name(operation));
            names.addAll(aliases(operation.location()));
          });
    }
    return names;
  }

  /** The op whose layer a clamp or a move belongs to. */
  private static @Nullable Operation leader(Operation operation) {
    boolean follows =
        operation.op() instanceof Clamp
            || (operation.op() instanceof Op.Moves moves
                && moves.data().stream().filter(data -> !data.isConstant()).count() == 1);
    return follows ? operation.operands().getFirst().operation() : null;
  }

  private static String name(Operation operation) {
    List<String> paths = paths(operation.location());
    if (paths.isEmpty()) return operation.op().mnemonic().replaceFirst(".*\\.", "");
    boolean product = operation.op() instanceof Weighted || operation.op() instanceof MatMul;
    return paths.reversed().stream()
        .filter(path -> product && PRODUCT.matcher(path).find())
        .findFirst()
        .orElse(paths.getLast());
  }

  private static List<String> paths(Location location) {
    return switch (location) {
      case Location.Node(var path) -> List.of(path);
      case Location.Layer(var _, var node) -> paths(node);
      case Location.Source(var _, var line) -> List.of("line" + line);
      case Location.Fused(var parts) ->
          parts.stream().flatMap(part -> paths(part).stream()).toList();
    };
  }

  private static List<String> aliases(Location location) {
    return switch (location) {
      case Location.Layer(var name, var node) ->
          Stream.concat(Stream.of(name), paths(node).stream()).toList();
      case Location.Fused(var parts) ->
          parts.stream().flatMap(part -> aliases(part).stream()).distinct().toList();
      default -> paths(location);
    };
  }

  private static long weights(Operation operation) {
    return operation.operands().stream()
        .filter(each -> each.isConstant() && each.dtype().isFloat())
        .mapToLong(each -> each.shape().count())
        .sum();
  }
}
