package dev.tenon.compiler.place;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.place.Partition.Alternative;
import dev.tenon.compiler.place.Parts.Part;
import dev.tenon.core.device.Hardware;
import dev.tenon.core.ir.Value;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** The cheapest view of each part of one block, transfers included. */
final class PlacementPlan {
  /** The tensors that one part hands to another, and the cost for each pair of their views. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared, and read in the innermost loop.
  private record Handover(int from, int to, double[][] costs) {
    double cost(int[] options) {
      return costs[options[from]][options[to]];
    }
  }

  private final List<Part> parts;
  private final List<List<DeviceVariant>> views = new ArrayList<>();
  private final List<Map<String, String>> objections = new ArrayList<>();
  private final List<List<Handover>> handovers = new ArrayList<>();
  private final int[] chosen;
  private final boolean optimal;

  PlacementPlan(List<Part> parts, List<Hardware> devices, DeviceVariants builder) {
    this.parts = parts;
    List<AssignmentSolver.Term> terms = new ArrayList<>();
    Map<Value, Integer> producers = new HashMap<>();
    for (Part part : parts) {
      int index = views.size();
      List<DeviceVariant> own = offered(part, devices, builder);
      views.add(own);
      handovers.add(new ArrayList<>());
      terms.add(
          new AssignmentSolver.Term(List.of(index), options -> own.get(options[index]).cost()));
      part.block().captures().stream()
          .filter(producers::containsKey)
          .collect(
              Collectors.groupingBy(
                  each -> requireNonNull(producers.get(each)), TreeMap::new, Collectors.toList()))
          .forEach((from, passed) -> terms.add(handOver(from, index, passed)));
      part.block().results().forEach(result -> producers.put(result, index));
    }
    int[] onCpu =
        views.stream()
            .mapToInt(own -> (int) own.stream().takeWhile(view -> !view.device().isCpu()).count())
            .toArray();
    AssignmentSolver.Choice choice =
        new AssignmentSolver(views.stream().mapToInt(List::size).toArray(), terms)
            .pick(List.of(new int[parts.size()], onCpu));
    chosen = choice.options().stream().mapToInt(Integer::intValue).toArray();
    optimal = choice.optimal();
  }

  private List<DeviceVariant> offered(Part part, List<Hardware> devices, DeviceVariants builder) {
    Map<String, String> reasons = new LinkedHashMap<>(part.objections());
    List<DeviceVariant> all = new ArrayList<>();
    for (Hardware device : devices) {
      if (reasons.containsKey(device.name())) continue;
      DeviceVariants.Offer offer =
          builder.of(part.block(), part.instructions(), part.kind().inference(), device);
      if (offer.views().isEmpty()) reasons.put(device.name(), offer.objection());
      all.addAll(offer.views());
    }
    objections.add(reasons);
    return part.kind().skipped() ? List.of(all.getFirst()) : all;
  }

  private AssignmentSolver.Term handOver(int from, int to, List<Value> passed) {
    double[][] costs =
        views.get(from).stream()
            .map(
                producer ->
                    views.get(to).stream()
                        .mapToDouble(consumer -> producer.transferTo(consumer, passed))
                        .toArray())
            .toArray(double[][]::new);
    Handover handover = new Handover(from, to, costs);
    handovers.get(from).add(handover);
    handovers.get(to).add(handover);
    return new AssignmentSolver.Term(List.of(from, to), handover::cost);
  }

  boolean isOptimal() {
    return optimal;
  }

  DeviceVariant view(int part) {
    return views.get(part).get(chosen[part]);
  }

  double transferInto(int part) {
    return handovers.get(part).stream()
        .filter(each -> each.to == part)
        .mapToDouble(each -> each.cost(chosen))
        .sum();
  }

  List<Alternative> alternatives(int part) {
    int kept = chosen[part];
    List<Alternative> all = new ArrayList<>();
    for (DeviceVariant view : views.get(part)) {
      chosen[part] = all.size();
      double transfers = handovers.get(part).stream().mapToDouble(each -> each.cost(chosen)).sum();
      all.add(
          new Alternative(
              view.device().name(), view.inference(), view.cost(), view.cost() + transfers));
    }
    chosen[part] = kept;
    return all;
  }

  /** Why the part is on its device, and not on each other. */
  String reason(int part) {
    if (parts.get(part).kind().skipped()) return "a filter skips it";
    List<Alternative> all = alternatives(part);
    Alternative own = all.get(chosen[part]);
    List<String> reasons = new ArrayList<>();
    objections.get(part).forEach((device, why) -> reasons.add("not on " + device + ": " + why));
    Map<String, Double> others = new LinkedHashMap<>();
    all.stream()
        .filter(each -> !each.device().equals(own.device()))
        .forEach(each -> others.merge(each.device(), each.total(), Math::min));
    others.forEach(
        (device, total) ->
            reasons.add(
                total == own.total()
                    ? device + " would cost the same"
                    : String.format(
                        Locale.ROOT,
                        "%s would cost %,.1f, not %,.1f, with transfers",
                        device,
                        total,
                        own.total())));
    return reasons.isEmpty() ? "there is no other device" : String.join("; ", reasons);
  }
}
