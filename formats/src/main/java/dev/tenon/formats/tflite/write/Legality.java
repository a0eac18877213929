package dev.tenon.formats.tflite.write;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.tenon.core.decompose.SpelledBlocks;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Buffers;
import dev.tenon.formats.tflite.schema.Builtin;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * What the stock runtime executes, and since when. The table is operators.txt, beside this class.
 */
public final class Legality {
  private static final Map<Builtin, Map<String, List<String>>> TABLE = load();

  private Legality() {}

  private static Map<Builtin, Map<String, List<String>>> load() {
    Map<Builtin, Map<String, List<String>>> table = new EnumMap<>(Builtin.class);
    try (InputStream in = requireNonNull(Legality.class.getResourceAsStream("operators.txt"))) {
      for (String line : new String(in.readAllBytes(), UTF_8).lines().toList()) {
        if (line.isBlank() || line.startsWith("#")) continue;
        String[] cells = line.split(" +", -1);
        Map<String, List<String>> row = new HashMap<>();
        for (int i = 1; i < cells.length; i++) {
          String[] sides = cells[i].split("=", 2);
          row.put(sides[0], List.of(sides[1].split(",")));
        }
        table.put(Builtin.valueOf(cells[0]), row);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return table;
  }

  /** The operator version to write. Refuses an encoding that the runtime would not execute. */
  static int version(EncodedOperator encoding, List<TensorType> results) {
    Builtin builtin = encoding.builtin();
    Map<String, List<String>> row = requireNonNull(TABLE.get(builtin), builtin.name());
    int version = encoding.leastVersion();
    for (int i = 0; i < encoding.inputs().size(); i++) {
      List<String> allowed = row.get("in" + i);
      Optional<Value> input = encoding.inputs().get(i);
      if (input.isPresent() && SpelledBlocks.hasBlocks(input.get()))
        checkBlocks(builtin, i, input.get());
      if (allowed != null && input.isPresent())
        version = Math.max(version, typeVersion(builtin, allowed, input.get().type()));
    }
    List<String> allowed = row.get("out");
    if (allowed != null)
      version = Math.max(version, typeVersion(builtin, allowed, results.getFirst()));

    List<Shape> shapes =
        encoding.inputs().stream().flatMap(Optional::stream).map(Value::shape).toList();
    int rank =
        Stream.concat(shapes.stream(), results.stream().map(TensorType::shape))
            .mapToInt(Shape::rank)
            .max()
            .orElse(0);
    boolean broadcasts = !shapes.stream().allMatch(shape -> shape.surelyEquals(shapes.getFirst()));
    for (String limit : broadcasts ? List.of("rank", "broadcast") : List.of("rank")) {
      if (!row.containsKey(limit)) continue;
      Optional<String> step =
          row.get(limit).stream().filter(cell -> rank <= Integer.parseInt(key(cell))).findFirst();
      EncodedOperator.require(
          step.isPresent(),
          builtin + (limit.equals("rank") ? " of rank " : " that broadcasts at rank ") + rank);
      version = Math.max(version, cellVersion(step.orElseThrow()));
    }
    return version;
  }

  /** A composite only passes its inputs on. */
  private static void checkBlocks(Builtin builtin, int position, Value input) {
    boolean weights =
        position == 1
            && input.dtype() == DType.I4
            && (builtin == Builtin.FULLY_CONNECTED || builtin == Builtin.EMBEDDING_LOOKUP);
    EncodedOperator.require(
        input.isConstant() && (weights || builtin == Builtin.STABLEHLO_COMPOSITE),
        builtin + " for " + input.dtype() + " in blocks");
    Buffers.checkBlocks(input.type());
  }

  private static int typeVersion(Builtin builtin, List<String> allowed, TensorType type) {
    String name = (type.isQuantized() ? "q" : "") + type.dtype();
    Optional<String> found = allowed.stream().filter(cell -> key(cell).equals(name)).findFirst();
    EncodedOperator.require(found.isPresent(), builtin + " for " + name);
    return cellVersion(found.orElseThrow());
  }

  private static String key(String cell) {
    return cell.split(":", -1)[0];
  }

  private static int cellVersion(String cell) {
    return cell.contains(":") ? Integer.parseInt(cell.substring(cell.indexOf(':') + 1)) : 1;
  }

  /** The first runtime that has this version of the operator. */
  static String since(Builtin builtin, int version) {
    List<String> releases =
        TABLE.getOrDefault(builtin, Map.of()).getOrDefault("since", List.of("1.5.0"));
    return releases.get(Math.clamp(version, 1, releases.size()) - 1);
  }
}
