package dev.tenon.driver.device;

import dev.tenon.core.device.Capability;
import dev.tenon.core.device.Capability.Broadcast;
import dev.tenon.core.device.Capability.Port;
import dev.tenon.core.device.Capability.Price;
import dev.tenon.core.device.Hardware;
import dev.tenon.core.device.Inference;
import dev.tenon.core.device.KernelSignature;
import dev.tenon.core.device.KernelSignature.Scales;
import dev.tenon.core.diagnostic.Spelling;
import dev.tenon.core.tensor.DType;
import dev.tenon.driver.json.JsonNode;
import dev.tenon.formats.tflite.schema.Builtin;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Reads a hardware description. docs/reference/hardware.md gives the format. */
final class HardwareFile {
  static final String MARK = "tenon_hardware";
  static final int VERSION = 1;

  /** Keeps every sum of costs finite. */
  private static final double MOST_COST = 1e18;

  private static final List<String> BUILTINS =
      Stream.of(Builtin.values()).map(Builtin::name).toList();
  private static final List<String> TYPES =
      Stream.concat(
              Stream.of(DType.values()).map(DType::toString),
              Stream.of("qi4", "qi8", "qu8", "qi16", "qi32", "qi64"))
          .toList();

  private HardwareFile() {}

  static Hardware parse(String text, String file) {
    JsonNode root = JsonNode.parse(text, file);
    JsonNode version = root.get(MARK);
    if (version.count() != VERSION)
      throw version
          .refuse("is " + version.count() + ", but this Tenon reads version " + VERSION)
          .hint("upgrade Tenon");
    root.only(
        MARK,
        "name",
        "about",
        "measured",
        "standalone",
        "computes",
        "avoid",
        "transfer",
        "types",
        "rank",
        "operators");
    root.find("about").ifPresent(JsonNode::text);
    JsonNode name = root.get("name");
    if (!name.text().matches("[A-Za-z][\\w.-]*"))
      throw name.refuse("must be one word, such as NPU");

    Port usual = narrowed(Port.ANY, root);
    Map<String, List<Capability>> operators = new HashMap<>();
    for (JsonNode row : root.get("operators").list(each -> each)) {
      List<String> names = row.get("names").list(HardwareFile::operator);
      Capability capability = capability(row, names, usual);
      names.forEach(
          each -> operators.computeIfAbsent(each, _ -> new ArrayList<>()).add(capability));
    }
    List<String> kinds = Stream.of(Inference.values()).map(Inference::name).toList();
    return new Hardware(
        name.text().equalsIgnoreCase(Hardware.CPU) ? Hardware.CPU : name.text(),
        root.find("measured").map(JsonNode::flag).orElse(false),
        root.find("standalone").map(JsonNode::flag).orElse(false),
        Set.copyOf(
            root.find("computes")
                .map(
                    all -> all.list(each -> Inference.valueOf(each.oneOf("inference type", kinds))))
                .orElse(List.of(Inference.values()))),
        Set.copyOf(
            root.find("avoid").map(all -> all.list(HardwareFile::operator)).orElse(List.of())),
        root.find("transfer")
            .map(each -> each.only("per_byte", "fixed"))
            .map(each -> new Hardware.Transfer(cost(each.get("per_byte")), cost(each.get("fixed"))))
            .orElse(Hardware.Transfer.DEFAULT),
        operators);
  }

  /** A custom operator has a prefix, so that a mistyped builtin is not taken for one. */
  private static String operator(JsonNode node) {
    String name = node.text();
    if (name.startsWith("custom:")) return name.substring("custom:".length());
    if (name.equals(Hardware.ANY_BUILTIN) || BUILTINS.contains(name)) return name;
    String hint = Spelling.unknown("operator", name, BUILTINS).diagnostics().getFirst().hint();
    throw node.refuse("has the unknown operator '" + name + "'")
        .hint(
            hint != null
                ? hint
                : "name a .tflite builtin, such as CONV_2D, or write custom:" + name);
  }

  private static Capability capability(JsonNode row, List<String> names, Port usual) {
    row.only(
        "names",
        "types",
        "rank",
        "inputs",
        "output",
        "most_inputs",
        "options",
        "broadcast",
        "signatures",
        "cost",
        "quantized_cost",
        "fixed_cost");
    Port activations = narrowed(usual, row);
    Map<Integer, Port> inputs = new HashMap<>();
    row.find("inputs")
        .map(JsonNode::fields)
        .orElse(Map.of())
        .forEach(
            (position, port) -> {
              if (!position.matches("\\d{1,4}"))
                throw port.refuse("must be an input's position, such as \"0\"");
              inputs.put(Integer.parseInt(position), port(port, activations));
            });
    Map<String, List<Double>> options = new TreeMap<>();
    row.find("options")
        .map(JsonNode::fields)
        .orElse(Map.of())
        .forEach(
            (option, values) -> {
              Stream<Builtin> named =
                  Stream.of(Builtin.values())
                      .filter(
                          each ->
                              names.contains(each.name()) || names.contains(Hardware.ANY_BUILTIN));
              if (named.noneMatch(each -> each.hasOption(option)))
                throw values.refuse("is not an option of " + String.join(" or ", names));
              options.put(option, values.list(JsonNode::number));
            });
    double perWork = row.find("cost").map(HardwareFile::cost).orElse(0.0);
    return new Capability(
        activations,
        inputs,
        row.find("output").map(each -> port(each, activations)),
        row.find("most_inputs").map(JsonNode::count).orElse(Integer.MAX_VALUE),
        options,
        row.find("broadcast").map(each -> each.choice(Broadcast.class)).orElse(Broadcast.ANY),
        row.find("signatures").map(HardwareFile::signatures).orElse(List.of()),
        new Price(
            perWork,
            row.find("quantized_cost").map(HardwareFile::cost).orElse(perWork),
            row.find("fixed_cost").map(HardwareFile::cost).orElse(0.0)));
  }

  /** What holds for activations says nothing of a constant, such as a bias. */
  private static Port port(JsonNode node, Port usual) {
    return narrowed(
        node.find("constant").filter(JsonNode::flag).isPresent() ? Port.ANY : usual,
        node.only("types", "rank", "constant", "channels", "per_tensor"));
  }

  /** The port with the keys that the object has in place of its own. */
  private static Port narrowed(Port usual, JsonNode node) {
    List<Integer> ranks = List.of(usual.leastRank(), usual.mostRank());
    if (node.find("rank").isPresent()) {
      ranks = node.get("rank").list(JsonNode::count);
      if (ranks.size() != 2 || ranks.getFirst() > ranks.getLast())
        throw node.get("rank").refuse("must be the least and the greatest rank, such as [0, 4]");
    }
    return new Port(
        node.find("types")
            .map(all -> all.list(each -> each.oneOf("type", TYPES)))
            .orElse(usual.types()),
        ranks.getFirst(),
        ranks.getLast(),
        node.find("constant").map(JsonNode::flag),
        node.find("channels").map(JsonNode::count),
        node.find("per_tensor").map(JsonNode::flag).orElse(false));
  }

  private static List<KernelSignature> signatures(JsonNode all) {
    Set<List<String>> seen = new HashSet<>();
    return all.list(
        node -> {
          JsonNode text = node.only("slots", "scales").get("slots");
          List<String> slots = List.of(text.text().strip().split(" +", -1));
          for (String slot : slots) {
            if (!KernelSignature.SLOTS.contains(slot))
              throw text.unknown("slot", slot, KernelSignature.SLOTS);
          }
          if (!seen.add(slots)) throw text.refuse("repeats a signature");
          return new KernelSignature(
              slots,
              node.find("scales").map(each -> each.choice(Scales.class)).orElse(Scales.FREE));
        });
  }

  private static double cost(JsonNode node) {
    if (node.number() < 0 || node.number() > MOST_COST)
      throw node.refuse("must be from 0 to " + MOST_COST);
    return node.number();
  }
}
