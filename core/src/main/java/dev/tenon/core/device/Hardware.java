package dev.tenon.core.device;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.Set;

/**
 * What a device runs, and at what cost. docs/reference/hardware.md gives the file that this is read
 * from.
 *
 * @param measured whether the costs were measured; if not they are estimates
 * @param standalone whether it runs the whole model, with static shapes and no CPU to fall back on
 * @param computes the arithmetic that it has; a delegate may take other operators and widen them
 * @param avoided operators that it runs, but that are better rewritten
 * @param operators by name or {@link #ANY_BUILTIN}; of an operator's forms the first that fits
 *     counts
 */
public record Hardware(
    String name,
    boolean measured,
    boolean standalone,
    Set<Inference> computes,
    Set<String> avoided,
    Transfer transfer,
    Map<String, List<Capability>> operators) {
  public static final String CPU = "CPU";
  public static final String ANY_BUILTIN = "*";

  /** The cost of moving tensors to or from the device. */
  public record Transfer(double perByte, double fixed) {
    public static final Transfer DEFAULT = new Transfer(5, 10);
  }

  public boolean isCpu() {
    return name.equals(CPU);
  }

  public boolean has(String builtin) {
    return operators.containsKey(builtin) || operators.containsKey(ANY_BUILTIN);
  }

  /** Why the device does not take the operator, if it does not. */
  public Optional<String> objection(Instruction instruction) {
    if (standalone && !instruction.activations().stream().allMatch(type -> type.shape().isStatic()))
      return Optional.of("a shape is only known at run time");
    if (capability(instruction).isPresent()) return Optional.empty();
    List<Capability> forms = forms(instruction);
    if (forms.isEmpty()) return Optional.of("there is no such operator");
    // The form for the operator's own types has the telling objection.
    return forms.stream()
        .filter(form -> form.takesTypesOf(instruction))
        .findFirst()
        .orElse(forms.getFirst())
        .objection(instruction);
  }

  /** Empty if the device does not take the operator. */
  public OptionalDouble cost(Instruction instruction) {
    return capability(instruction)
        .map(form -> OptionalDouble.of(instruction.converts() ? 0 : form.price().of(instruction)))
        .orElse(OptionalDouble.empty());
  }

  private Optional<Capability> capability(Instruction instruction) {
    for (Capability form : forms(instruction))
      if (form.objection(instruction).isEmpty()) return Optional.of(form);
    return Optional.empty();
  }

  private List<Capability> forms(Instruction instruction) {
    return operators.getOrDefault(
        instruction.name(),
        instruction.custom() ? List.of() : operators.getOrDefault(ANY_BUILTIN, List.of()));
  }
}
