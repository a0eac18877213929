package dev.tenon.driver.lite;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.device.Instruction;
import dev.tenon.core.device.Release;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.PackedBytes;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.LiteRt;
import dev.tenon.driver.OperatorCase;
import dev.tenon.driver.quantize.QuantizedCase;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import dev.tenon.formats.tflite.write.KernelHistory;
import dev.tenon.formats.tflite.write.LiteTarget;
import dev.tenon.formats.tflite.write.LiteWriter;
import java.io.IOException;
import java.io.Writer;
import java.lang.foreign.ValueLayout;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Writes the cases that try_operators.py runs on released runtimes: every op, in every element
 * type, mode of quantization and rank. Each is written for the stock runtime, and again for each
 * older one that needs another file.
 *
 * <p>The arguments are the file to write and, optionally, a pattern that a case's text must hold. A
 * line of the file has these fields between tabs: the text, the least runtime that the model
 * claims, its operators, the model, its inputs and its results.
 */
public final class RuntimeCases {
  private static final Release OLDEST = Release.parse("2.7");

  private final Writer out;
  private final Pattern wanted;
  private final Set<String> written = new HashSet<>();

  private RuntimeCases(Writer out, Pattern wanted) {
    this.out = out;
    this.wanted = wanted;
  }

  public static void main(String[] args) throws IOException {
    try (Writer out = Files.newBufferedWriter(Path.of(args[0]), UTF_8)) {
      new RuntimeCases(out, Pattern.compile(args.length > 1 ? args[1] : "")).writeAll();
    }
  }

  private void writeAll() throws IOException {
    for (QuantizedCase each : QuantizedCase.networks())
      write(each.text(), each.program(), each.inputs());
    for (String line : Lists.concat(OperatorCase.lines(), OperatorCase.lines("ranks.cases"))) {
      for (OperatorCase each : OperatorCase.of(line)) {
        write(each.text(), _ -> each.program(), each.inputs());
        if (each.type() != DType.F32) continue;
        for (QuantizedCase mode : QuantizedCase.of(each))
          write(mode.text(), mode.program(), mode.inputs());
      }
    }
    // Only a .tflite source has uint8 layers and the fused recurrent operators.
    for (String line : BuiltinsTest.lines()) {
      for (int seed = 0; seed < 3; seed++) {
        SingleOperator file = new SingleOperator(line, seed);
        write(file.toString(), _ -> Models.read(file.model()), file.inputs());
      }
    }
  }

  private void write(String text, Function<LiteTarget, Program> source, List<Tensor> inputs)
      throws IOException {
    if (!wanted.matcher(text).find()) return;
    for (LiteTarget target = LiteTarget.STOCK; ; ) {
      LiteModel model;
      try {
        WriteOptions options =
            new WriteOptions(null, target.runtime(), null, WriteOptions.Quantized.AS_FOUND);
        model = LiteWriter.write(source.apply(target), options);
      } catch (Refusal refused) {
        return;
      }
      Release least = KernelHistory.newest(model.subgraphs()).since();
      write(text, least, model, inputs);
      if (!OLDEST.isBefore(least)) return;
      target = new LiteTarget(new Release(2, least.minor() - 1, 0), null);
    }
  }

  private void write(String text, Release least, LiteModel model, List<Tensor> inputs)
      throws IOException {
    String file = Base64.getEncoder().encodeToString(LiteRt.bytes(model));
    if (!written.add(file)) return;
    List<Tensor> results = Models.onTenon(Models.read(model), List.of(inputs));
    // Python's interface has no bf16, and cannot hand over an empty tensor.
    if (Stream.concat(inputs.stream(), results.stream())
        .anyMatch(
            each -> each.dtype() == DType.BF16 || each.dtype().bits() == 4 || each.count() == 0))
      return;
    String operators =
        model.subgraphs().stream()
            .flatMap(graph -> graph.operators().stream().map(each -> spell(each, graph)))
            .distinct()
            .collect(joining(" "));
    String title = text.replaceAll("\\[[^\\]]{60,}]", "[...]").replaceAll("\\s+", " ");
    out.write(
        String.join("\t", title, least.toString(), operators, file, spell(inputs), spell(results)));
    out.write('\n');
  }

  /** As in ADD.2(qi8/4,qi8/1)qi8/4: the version, and each tensor's type and rank. */
  private static String spell(Operator operator, Subgraph graph) {
    Function<List<Integer>, String> tensors =
        indices ->
            indices.stream()
                .map(index -> index < 0 ? "_" : spell(graph.tensors().get(index)))
                .collect(joining(","));
    return "%s.%d(%s)%s"
        .formatted(
            operator.name(),
            operator.version(),
            tensors.apply(operator.inputs()),
            tensors.apply(operator.outputs()));
  }

  /** A constant begins with #, and has * if it has a scale for each channel. */
  private static String spell(Slot slot) {
    var grid = slot.type().quantization();
    return (slot.data() == null ? "" : "#")
        + Instruction.spell(slot.type())
        + (grid != null && grid.scales().size() > 1 ? "*/" : "/")
        + slot.type().shape().rank();
  }

  private static String spell(List<Tensor> tensors) {
    return tensors.stream()
        .map(
            each ->
                String.join(
                    ":",
                    Instruction.spell(each.type()),
                    Arrays.toString(each.shape().sizes()),
                    Base64.getEncoder()
                        .encodeToString(PackedBytes.pack(each).toArray(ValueLayout.JAVA_BYTE))))
        .collect(joining(";"));
  }
}
