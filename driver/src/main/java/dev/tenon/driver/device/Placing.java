package dev.tenon.driver.device;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.compiler.Passes;
import dev.tenon.compiler.place.OperatorFilter;
import dev.tenon.compiler.place.Partition;
import dev.tenon.compiler.place.Placement;
import dev.tenon.compiler.place.Placer;
import dev.tenon.core.build.Assertions;
import dev.tenon.core.device.Hardware;
import dev.tenon.core.device.Release;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.nn.Checks.Assert;
import dev.tenon.core.text.IrPrinter;
import dev.tenon.driver.model.ModelSource;
import dev.tenon.driver.verify.Checker;
import dev.tenon.driver.verify.Verdict;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.StagedFile;
import dev.tenon.formats.tflite.LiteFormat;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteSerializer;
import dev.tenon.formats.tflite.schema.RuntimeMetadata;
import dev.tenon.formats.tflite.schema.RuntimeMetadata.Assignment;
import dev.tenon.formats.tflite.write.Carryover;
import dev.tenon.formats.tflite.write.LiteTarget;
import dev.tenon.formats.tflite.write.LiteWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Reads a model, places it, and writes the result. */
public final class Placing {
  /** What is left unplaced, as {@link OperatorFilter} describes it. */
  public record Skips(
      List<Pattern> signatures,
      List<Pattern> exceptSignatures,
      List<Pattern> operators,
      List<Pattern> onlyOperators) {}

  private final ModelFile file;
  private final Program source;
  private final LiteTarget target;
  private final Placement placement;

  /**
   * Optimizes the model and places it.
   *
   * @param devices in order of preference, with the CPU, as {@link Catalog#devices} gives them
   */
  public Placing(
      ModelSource model, List<Hardware> devices, @Nullable Release runtime, Skips skips) {
    file = model.file();
    source = Assertions.removed(file.read(model.options(), LiteFormat.INSTANCE), Assert.class);
    target = new LiteTarget(runtime, null);
    try {
      placement =
          Placer.place(
              LiteWriter.legalize(Assertions.removed(Passes.optimize(source)), target),
              devices,
              target,
              new OperatorFilter(
                  skips.signatures, skips.exceptSignatures, skips.operators, skips.onlyOperators));
    } catch (Refusal refusal) {
      throw refusal.about(model.path);
    }
  }

  public Placement placement() {
    return placement;
  }

  /** Whether a cost is a guess because a size is open. */
  public boolean hasOpenSizes() {
    return source.bodies().stream()
        .flatMap(body -> body.parameters().stream())
        .anyMatch(input -> !input.shape().isStatic());
  }

  /**
   * Writes the .tflite and, if asked, the .rtmeta beside it. Neither is replaced unless both can
   * be.
   */
  public Verdict write(Path output, boolean withMetadata, boolean verify) {
    if (!(ModelFile.outputFormat(output) instanceof LiteFormat))
      throw Code.WRONG_FORMAT
          .refuse("a placed model is a .tflite, which %s is not", output)
          .hint("end the output's name with .tflite");
    IdentityHashMap<LiteModel.Operator, Operation> origins = new IdentityHashMap<>();
    LiteModel written = LiteWriter.write(placement.program(), target, origins::put);
    LiteModel lite = file.isLite() ? Carryover.apply(file.lite(), written) : written;
    try (StagedFile draft = new StagedFile(output);
        StagedFile metadata =
            withMetadata
                ? new StagedFile(
                    output.resolveSibling(
                        String.valueOf(output.getFileName()).replaceFirst("[^.]*$", "rtmeta")))
                : null) {
      Path path = draft.write(out -> LiteSerializer.write(lite, out));
      Verdict verdict = verify ? check(path) : new Verdict.Unchecked("the check was turned off");
      if (verdict instanceof Verdict.Differs(var difference))
        throw Code.VERIFICATION
            .refuse("%s; nothing was written", difference)
            .hint(
                "this is a fault in Tenon, please report it; "
                    + Setting.NO_VERIFY
                    + " writes the file without the check");
      if (metadata != null) metadata.write(out -> out.write(metadata(written, origins).bytes()));
      draft.commit();
      if (metadata != null) metadata.commit();
      return verdict;
    }
  }

  private Verdict check(Path written) {
    Verdict direct = check(source, written);
    return placement.rounds()
        ? Targeting.allowingForFloats(direct, () -> check(placement.program(), written))
        : direct;
  }

  private Verdict check(Program reference, Path written) {
    try (Checker checker = new Checker(reference, Map.of())) {
      return checker.check(
          () -> ModelFile.find(written).read(ReadOptions.WHOLE), placement.program());
    }
  }

  private RuntimeMetadata metadata(LiteModel model, Map<LiteModel.Operator, Operation> origins) {
    List<Partition> placed =
        placement.partitions().stream()
            .filter(each -> each.operators().stream().noneMatch(Partition.Operator::skipped))
            .toList();
    Set<String> used = placed.stream().map(Partition::device).collect(Collectors.toSet());
    List<String> devices =
        placement.devices().stream().map(Hardware::name).filter(used::contains).toList();
    Map<Operation, IntFunction<Assignment>> assignments = new HashMap<>();
    for (Partition partition : placed) {
      for (Partition.Operator each : partition.operators()) {
        List<Double> costs =
            devices.stream()
                .map(device -> each.costs().getOrDefault(device, RuntimeMetadata.UNSUPPORTED))
                .toList();
        assignments.put(
            each.operation(),
            index -> new Assignment(index, devices.indexOf(partition.device()), costs));
      }
    }
    List<List<Assignment>> subgraphs = new ArrayList<>();
    for (LiteModel.Subgraph graph : model.subgraphs()) {
      subgraphs.add(new ArrayList<>());
      for (int i = 0; i < graph.operators().size(); i++) {
        IntFunction<Assignment> assignment = assignments.get(origins.get(graph.operators().get(i)));
        if (assignment != null) subgraphs.getLast().add(assignment.apply(i));
      }
    }
    return new RuntimeMetadata(devices, subgraphs);
  }

  /** Writes each partition as a signature, in Tenon's IR. */
  public void writePartitions(Path output) {
    Disk.replace(
        output,
        out -> {
          java.io.Writer text = new java.io.OutputStreamWriter(out, UTF_8);
          IrPrinter.print(placement.outlined(), text);
          text.flush();
        });
  }
}
