package dev.tenon.formats.io;

import dev.tenon.core.build.Copier;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.state.StateLifting;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Which part of a model to read.
 *
 * @param signatures the entry points to keep; none means all
 * @param single keep one entry point: the named, the only, or else {@code serving_default}
 * @param inputs the tensors at which a graph begins; none means its placeholders
 * @param outputs the tensors at which it ends; none means those that nothing uses
 * @param inputShapes shapes that the user fixed, by input name
 * @param sampleShapes the shapes of the data at hand, for inputs whose rank the model leaves open
 * @param explicitState whether variables become further inputs and outputs
 * @param tags those of the SavedModel's graph to read; none means the one that serves
 * @param assets the folder of the files that the model reads; null means a SavedModel's own, and
 *     none for a GraphDef
 * @param declaredOrder whether a SavedModel's inputs and outputs come in the order of the function
 *     that was saved, and not sorted by name
 * @param channelsLast whether the inputs and outputs of four axes, which the file has as NCHW,
 *     become NHWC
 */
public record ReadOptions(
    List<String> signatures,
    boolean single,
    List<String> inputs,
    List<String> outputs,
    Map<String, Shape> inputShapes,
    Map<String, Shape> sampleShapes,
    boolean explicitState,
    Extensions extensions,
    List<String> tags,
    @Nullable Path assets,
    boolean declaredOrder,
    boolean channelsLast) {
  public ReadOptions(
      List<String> signatures,
      boolean single,
      List<String> inputs,
      List<String> outputs,
      Map<String, Shape> inputShapes,
      Map<String, Shape> sampleShapes,
      boolean explicitState,
      Extensions extensions) {
    this(
        signatures,
        single,
        inputs,
        outputs,
        inputShapes,
        sampleShapes,
        explicitState,
        extensions,
        List.of(),
        null,
        false,
        false);
  }

  public ReadOptions(
      List<String> signatures,
      boolean single,
      List<String> inputs,
      List<String> outputs,
      Map<String, Shape> inputShapes,
      Map<String, Shape> sampleShapes) {
    this(signatures, single, inputs, outputs, inputShapes, sampleShapes, false, Extensions.NONE);
  }

  public static final ReadOptions WHOLE =
      new ReadOptions(List.of(), false, List.of(), List.of(), Map.of(), Map.of());

  public ReadOptions with(Extensions others) {
    return new ReadOptions(
        signatures,
        single,
        inputs,
        outputs,
        inputShapes,
        sampleShapes,
        explicitState,
        others,
        tags,
        assets,
        declaredOrder,
        channelsLast);
  }

  /**
   * The options for one signature from the model's own inputs, for a reader that cuts it later. A
   * shape that was fixed for a named input then only supplies a rank that the model leaves open.
   */
  public ReadOptions fromTheStart() {
    Map<String, Shape> fixed = new HashMap<>(inputShapes);
    fixed.keySet().removeAll(inputs);
    Map<String, Shape> samples = new HashMap<>(sampleShapes);
    samples.putAll(inputShapes);
    return new ReadOptions(
        signatures,
        true,
        List.of(),
        outputs,
        fixed,
        samples,
        explicitState,
        extensions,
        tags,
        assets,
        declaredOrder,
        channelsLast);
  }

  /** Whether the model is read with other inputs or outputs than the file gives it. */
  public boolean changesInterface() {
    return !inputs.isEmpty() || !outputs.isEmpty() || !inputShapes.isEmpty() || channelsLast;
  }

  /**
   * Calls a reader, which sees shapes in the file's layout, and gives its result the chosen one.
   */
  public Program inChosenLayout(Function<ReadOptions, Program> reader) {
    if (!channelsLast) return reader.apply(this);
    return ChannelsLast.apply(
        reader.apply(
            withShapes(ChannelsLast.toNchw(inputShapes), ChannelsLast.toNchw(sampleShapes), true)));
  }

  /**
   * For a model that has NHWC images already, such as one that was converted with these options.
   */
  public ReadOptions inStoredLayout() {
    return withShapes(inputShapes, sampleShapes, false);
  }

  private ReadOptions withShapes(
      Map<String, Shape> fixed, Map<String, Shape> samples, boolean last) {
    return new ReadOptions(
        signatures,
        single,
        inputs,
        outputs,
        fixed,
        samples,
        explicitState,
        extensions,
        tags,
        assets,
        declaredOrder,
        last);
  }

  /** A shape of the file, in the order in which the user writes it. */
  private Shape shown(Shape stored) {
    return channelsLast ? ChannelsLast.toNhwc(stored) : stored;
  }

  /** The signatures to read, of those that the model has. */
  public List<String> choose(List<String> available) {
    if (available.isEmpty()) {
      throw Code.UNKNOWN_NAME
          .refuse("the model has no signature")
          .hint("save it with model.export(path), or pass signatures= to tf.saved_model.save");
    }
    if (signatures.isEmpty() && (!single || available.size() == 1)) return available;
    List<String> wanted = signatures.isEmpty() ? List.of(Signature.DEFAULT) : signatures;
    if (single && wanted.size() > 1)
      throw Code.UNKNOWN_NAME.refuse("only one signature can run, not %s", wanted);
    for (String name : wanted) {
      if (!available.contains(name)) {
        throw Code.UNKNOWN_NAME
            .refuse("there is no signature '%s'", name)
            .hint("choose one of " + available + " with " + Setting.SIGNATURE);
      }
    }
    return wanted.stream().distinct().toList();
  }

  /**
   * The shape of an input, with a symbol for each size that stays open.
   *
   * @param declared null if the model does not even give the rank
   */
  public Shape inputShape(int position, String name, @Nullable Shape declared) {
    Shape fixed = inputShapes.get(name);
    if (fixed != null && declared != null && !fixed.mayEqual(declared)) {
      // The model may have the old size baked into constants, and would then be silently wrong.
      throw Code.BAD_INPUT
          .refuse(
              "the input '%s' has the shape %s, which cannot become %s",
              name, shown(declared), shown(fixed))
          .hint(Setting.INPUT_SHAPE + " fixes only the sizes that the model leaves open");
    }
    Shape known = declared == null ? fixed : fixed == null ? declared : fixed.refine(declared);
    Shape shape = known == null ? sampleShapes.get(name) : known;
    if (shape == null) {
      throw Code.BAD_INPUT
          .refuse("the model does not give the rank of the input '%s'", name)
          .hint(
              "add "
                  + Setting.INPUT_SHAPE.to(name + "=SIZE,SIZE,...")
                  + " where -1 leaves a size open");
    }
    return Shape.generate(
        shape.rank(),
        axis ->
            shape.dim(axis).isUnknown()
                ? Dim.symbol("n" + position + "_" + axis)
                : shape.dim(axis));
  }

  /** Refuses a shape that was given for no input, since it would otherwise be ignored. */
  public void checkShapeNames(Collection<String> available) {
    for (String name : inputShapes.keySet()) {
      if (!available.contains(name)) {
        throw Code.UNKNOWN_NAME.refuse(
            Setting.INPUT_SHAPE + " names '%s', but the inputs are %s",
            name,
            new TreeSet<>(available));
      }
    }
  }

  /** For the formats that are not cut at tensors. */
  public void refuseEnds() {
    if (!inputs.isEmpty() || !outputs.isEmpty()) {
      throw Code.WRONG_FORMAT
          .refuse(
              Setting.INPUTS
                  + " and "
                  + Setting.OUTPUTS
                  + " apply only to a TensorFlow graph, an ONNX model or a .tflite")
          .hint("leave them out");
    }
  }

  /** Applies the choice of signatures and shapes to a program that was read whole. */
  public Program narrow(Program program) {
    refuseEnds();
    List<String> names = program.signatures().stream().map(Signature::name).toList();
    List<Signature> kept =
        choose(names).stream().map(name -> program.signatures().get(names.indexOf(name))).toList();
    checkShapeNames(kept.stream().flatMap(signature -> signature.inputs().stream()).toList());
    return withChosenState(
        new Program(
            inputShapes.isEmpty() ? kept : kept.stream().map(this::specialize).toList(),
            program.globals()));
  }

  /** The last step of reading: makes the state explicit, if that was asked for. */
  public Program withChosenState(Program program) {
    if (!explicitState) return program;
    return single ? StateLifting.explicit(program) : StateLifting.explicitWithInitializer(program);
  }

  private Signature specialize(Signature signature) {
    List<TensorType> types = new ArrayList<>(signature.body().parameterTypes());
    for (int i = 0; i < types.size(); i++) {
      types.set(
          i, types.get(i).with(inputShape(i, signature.inputs().get(i), types.get(i).shape())));
    }
    return signature.with(new Copier().copy(signature.body(), types));
  }
}
