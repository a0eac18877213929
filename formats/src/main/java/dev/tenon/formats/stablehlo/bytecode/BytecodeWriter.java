package dev.tenon.formats.stablehlo.bytecode;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.stablehlo.mlir.Attribute;
import dev.tenon.formats.stablehlo.mlir.Attribute.Numbers;
import dev.tenon.formats.stablehlo.mlir.MlirOp;
import dev.tenon.formats.stablehlo.mlir.MlirRegion;
import dev.tenon.formats.stablehlo.mlir.MlirValue;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Writes a module as a portable artifact. */
public final class BytecodeWriter {
  private final Version target;
  private final Map<String, List<Vhlo.Form>> forms =
      Vhlo.FORMS.values().stream()
          .collect(Collectors.groupingBy(form -> Vhlo.upgraded(form.name())));
  private final EntryWriter entries = new EntryWriter();
  private final List<String> names = new ArrayList<>(List.of("module"));
  private final List<ByteWriter> properties = new ArrayList<>();
  private final Map<MlirValue, Integer> numbers = new HashMap<>();

  private BytecodeWriter(Version target) {
    this.target = target;
  }

  /** Encodes the module, or refuses it. The result streams the bytes. */
  public static Disk.Content write(MlirOp module, Version target) {
    if (target.isTooNew() || target.compareTo(Version.OLDEST_WRITTEN) < 0) {
      throw Code.WRONG_FORMAT
          .refuse("StableHLO %s cannot be written", target)
          .hint("choose a version from " + Version.OLDEST_WRITTEN + " to " + Version.NEWEST);
    }
    return new BytecodeWriter(target).file(module)::writeTo;
  }

  private ByteWriter file(MlirOp module) {
    ByteWriter ops = new ByteWriter().number(1 << 1);
    op(ops, module, 0);

    ByteWriter dialects =
        new ByteWriter()
            .list(Stream.of("builtin", "vhlo").map(name -> entries.string(name) << 1).toList())
            .number(names.size());
    List<Integer> registered = names.stream().map(name -> entries.string(name) << 1 | 1).toList();
    dialects
        .number(EntryWriter.BUILTIN)
        .list(registered.subList(0, 1))
        .number(EntryWriter.VHLO)
        .list(registered.subList(1, names.size()));
    ByteWriter stored = new ByteWriter().number(properties.size());
    properties.forEach(each -> stored.number(each.size()).append(each));

    ByteWriter file =
        new ByteWriter()
            .bytes(MemorySegment.ofArray(Container.MAGIC.getBytes(ISO_8859_1)))
            .number(Container.NEWEST)
            .text(Vhlo.PRODUCER + target);
    entries.finish(
        file.section(Container.DIALECTS, dialects)
            .section(Container.OPS, ops)
            .section(Container.PROPERTIES, stored));
    return file;
  }

  /** The values of the regions around the op have taken the numbers below {@code reserved}. */
  private void op(ByteWriter out, MlirOp op, int reserved) {
    Vhlo.Form form =
        op.name().equals(MlirOp.MODULE)
            ? new Vhlo.Form(names.getFirst(), target, List.of())
            : form(op);
    if (!names.contains(form.name())) names.add(form.name());
    int parts =
        (form.attributes().isEmpty() ? 0 : Container.HAS_PROPERTIES)
            | (op.results().isEmpty() ? 0 : Container.HAS_RESULTS)
            | (op.operands().isEmpty() ? 0 : Container.HAS_OPERANDS)
            | (op.regions().isEmpty() ? 0 : Container.HAS_REGIONS);
    out.number(names.indexOf(form.name()))
        .octet(parts)
        .number(entries.location(op.origin().name()));
    if (!form.attributes().isEmpty()) {
      ByteWriter stored = new ByteWriter();
      form.attributes()
          .forEach(
              key ->
                  stored.number(
                      key.endsWith("_bits")
                          ? entries.narrowInteger(op.integer(key))
                          : entries.attribute(op.get(key, Attribute.class))));
      out.number(properties.size());
      properties.add(stored);
    }
    if (!op.results().isEmpty()) out.list(entries.types(MlirValue.types(op.results())));
    if (!op.operands().isEmpty())
      out.list(op.operands().stream().map(value -> requireNonNull(numbers.get(value))).toList());
    if (op.regions().isEmpty()) return;
    boolean isolated = op.name().equals(MlirOp.MODULE) || op.name().equals(MlirOp.FUNCTION);
    out.number(2L * op.regions().size() + (isolated ? 1 : 0));
    ByteWriter nested = isolated ? new ByteWriter() : out;
    op.regions().forEach(region -> region(nested, region, isolated ? 0 : reserved));
    if (isolated) out.section(Container.OPS, nested);
  }

  private void region(ByteWriter out, MlirRegion region, int first) {
    List<MlirValue> values =
        Stream.concat(
                region.parameters().stream(),
                region.ops().stream().flatMap(op -> op.results().stream()))
            .toList();
    for (int i = 0; i < values.size(); i++) numbers.put(values.get(i), first + i);
    out.number(1)
        .number(values.size())
        .number(2L * region.ops().size() + (region.parameters().isEmpty() ? 0 : 1));
    if (!region.parameters().isEmpty()) { // With no locations, and no order of uses.
      out.list(
              entries.types(MlirValue.types(region.parameters())).stream()
                  .map(type -> type << 1)
                  .toList())
          .octet(0);
    }
    region.ops().forEach(op -> op(out, op, first + values.size()));
  }

  /**
   * The newest version of the op that the target has, of those with a place for each attribute that
   * says something. StableHLO fails to upgrade an old op inside the region of another old one.
   */
  private Vhlo.Form form(MlirOp op) {
    List<String> needed =
        op.attributes().keySet().stream()
            .filter(key -> !new Numbers(List.of()).equals(op.attributes().get(key)))
            .toList();
    Vhlo.Form form =
        forms.getOrDefault(op.name().replace("func.return", "stablehlo.return"), List.of()).stream()
            .filter(
                each ->
                    each.attributes().containsAll(needed)
                        && op.attributes().keySet().containsAll(each.attributes()))
            .reduce((older, newer) -> newer.since().compareTo(target) <= 0 ? newer : older)
            .orElseThrow(
                () ->
                    op.origin()
                        .blame(
                            Code.NOT_CONVERTIBLE
                                .refuse("%s cannot be written to a portable artifact", op.name())
                                .hint("write text, as .mlir")));
    if (form.since().compareTo(target) > 0) {
      throw op.origin()
          .blame(
              Code.NOT_CONVERTIBLE
                  .refuse("this %s needs StableHLO %s, not %s", op.name(), form.since(), target)
                  .hint("choose a later " + Setting.STABLEHLO_VERSION));
    }
    return form;
  }
}
