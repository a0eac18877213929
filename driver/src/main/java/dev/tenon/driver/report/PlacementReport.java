package dev.tenon.driver.report;

import dev.tenon.compiler.place.Partition;
import dev.tenon.compiler.place.Placement;
import dev.tenon.core.device.Hardware;
import dev.tenon.driver.device.Placing;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** Where each part of a model was placed and why, for people and for scripts. */
public final class PlacementReport {
  private static final int MOST_KINDS_SHOWN = 6;

  private final Placement placement;

  /** The devices whose costs were not measured. */
  private final List<String> estimated;

  public PlacementReport(Placing placing) {
    placement = placing.placement();
    estimated =
        placement.devices().stream().filter(each -> !each.measured()).map(Hardware::name).toList();
  }

  public List<String> lines() {
    Lines lines = new Lines();
    int width =
        placement.partitions().stream().mapToInt(each -> each.name().length()).max().orElse(1);
    lines.add("%-" + width + "s %9s %17s %15s", "partition", "operators", "cost", "transfer in");
    String signature = "";
    for (Partition each : placement.partitions()) {
      if (placement.program().signatures().size() > 1 && !each.signature().equals(signature))
        lines.add("signature %s", each.signature());
      signature = each.signature();
      lines.add(
          "%-" + width + "s %9d %,17.1f %,15.1f",
          each.name(),
          each.operators().size(),
          each.cost(),
          each.transfer());
      lines.add("    %s", contents(each));
      lines.add("    %s", each.reason());
      if (each.rounds())
        lines.add("    its quantized arithmetic is changed, so results differ by rounding");
    }
    lines.add(
        "total cost %,.1f%s",
        placement.cost(),
        placement.optimal() ? "" : "; the graph is too entangled to prove that this is the least");
    if (!estimated.isEmpty())
      lines.add("the costs of %s are estimates, not measurements", String.join(" and ", estimated));
    return lines.done();
  }

  private static String contents(Partition partition) {
    Map<String, Integer> counts = new LinkedHashMap<>();
    partition.operators().forEach(each -> counts.merge(each.name(), 1, Integer::sum));
    String kinds =
        counts.entrySet().stream()
            .limit(MOST_KINDS_SHOWN)
            .map(each -> each.getValue() + " " + each.getKey())
            .collect(Collectors.joining(", "));
    String start =
        partition.operators().stream()
            .map(each -> each.operation().location().brief())
            .filter(each -> !each.isEmpty())
            .findFirst()
            .map(each -> " from " + each)
            .orElse("");
    return kinds + (counts.size() > MOST_KINDS_SHOWN ? ", ..." : "") + start;
  }

  public Map<String, Object> toJson() {
    return new TreeMap<>(
        Map.of(
            "devices", placement.devices().stream().map(Hardware::name).toList(),
            "estimated", estimated,
            "cost", placement.cost(),
            "optimal", placement.optimal(),
            "partitions", placement.partitions().stream().map(PlacementReport::toJson).toList()));
  }

  private static Map<String, Object> toJson(Partition partition) {
    Map<String, Object> object = new LinkedHashMap<>();
    object.put("name", partition.name());
    object.put("signature", partition.signature());
    object.put("device", partition.device());
    object.put("inference_type", partition.inference().name());
    object.put("cost", partition.cost());
    object.put("transfer", partition.transfer());
    object.put("changes_rounding", partition.rounds());
    object.put("reason", partition.reason());
    object.put(
        "operators",
        partition.operators().stream()
            .map(
                each ->
                    new TreeMap<>(
                        Map.of(
                            "operator",
                            each.name(),
                            "name",
                            each.operation().location().tensorName(),
                            "costs",
                            each.costs())))
            .toList());
    object.put(
        "alternatives",
        partition.alternatives().stream()
            .map(
                each ->
                    new TreeMap<>(
                        Map.of(
                            "device",
                            each.device(),
                            "inference_type",
                            each.inference().name(),
                            "cost",
                            each.cost(),
                            "with_transfers",
                            each.total())))
            .toList());
    return object;
  }
}
