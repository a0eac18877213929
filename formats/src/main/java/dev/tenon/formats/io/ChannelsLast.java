package dev.tenon.formats.io;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Gives a model whose images are NCHW an NHWC interface. Each input and output of four axes gets a
 * transpose, which the layout pass later cancels against those around the convolutions.
 */
public final class ChannelsLast {
  private static final List<Integer> TO_NHWC = List.of(0, 2, 3, 1);
  private static final List<Integer> TO_NCHW = List.of(0, 3, 1, 2);
  private static final int COLOURS = 3;

  private ChannelsLast() {}

  /** The shapes that the user gave as NHWC, in the order that the file has. */
  static Map<String, Shape> toNchw(Map<String, Shape> shapes) {
    Map<String, Shape> stored = new LinkedHashMap<>(shapes);
    stored.replaceAll((_, shape) -> shape.rank() == 4 ? shape.select(TO_NCHW) : shape);
    return stored;
  }

  static Shape toNhwc(Shape shape) {
    return shape.rank() == 4 ? shape.select(TO_NHWC) : shape;
  }

  public static Program apply(Program program) {
    program.signatures().forEach(ChannelsLast::checkChannelsAreFirst);
    return program.mapBodies(ChannelsLast::apply);
  }

  private static Block apply(Block body) {
    Builder scratch = new Builder();
    Builder b = new Builder();
    List<Value> arguments = new ArrayList<>();
    for (TensorType type : body.parameterTypes()) {
      // Transposing a stand-in also moves the axis of a type with a scale for each channel.
      TensorType outer = permute(scratch, scratch.parameter(type), TO_NHWC).type();
      arguments.add(permute(b, b.parameter(outer), TO_NCHW));
    }
    List<Value> results = new ArrayList<>();
    for (Value result : quantizingFirst(arguments).inline(body, b, arguments)) {
      Operation producer = result.operation();
      b.at(producer == null ? Location.unknown() : producer.location());
      results.add(
          result.producer() instanceof Dequantize(Value stored)
                  && !stored.isConstant()
                  && hasOneScale(stored.type())
              ? b.emit(new Dequantize(permute(b, stored, TO_NHWC)))
              : permute(b, result, TO_NHWC));
    }
    return b.finish(results);
  }

  /**
   * Quantizes an input before its transpose, just as an output is dequantized after its own. The
   * interface can then be changed to integers.
   */
  private static Copier quantizingFirst(List<Value> arguments) {
    return new Copier() {
      @Override
      protected List<Value> emit(Op op, Builder b) {
        if (op instanceof Quantize quantize
            && hasOneScale(quantize.infer())
            && arguments.contains(quantize.input())
            && quantize.input().producer() instanceof Transpose(Value image, _)) {
          Value stored = b.emit(new Quantize(image, quantize.storage(), quantize.quantization()));
          return List.of(permute(b, stored, TO_NCHW));
        }
        return b.emitAll(op);
      }
    };
  }

  private static boolean hasOneScale(TensorType type) {
    return type.quantization() instanceof Quantization(_, _, int axis, _) && axis < 0;
  }

  private static Value permute(Builder b, Value value, List<Integer> order) {
    return value.shape().rank() == 4 ? b.transpose(value, order) : value;
  }

  /** Transposing an image that is NHWC already would put its width where the channels belong. */
  private static void checkChannelsAreFirst(Signature signature) {
    Set<Value> convolved = new HashSet<>();
    signature
        .body()
        .walk(
            operation -> {
              if (operation.op() instanceof Conv conv) convolved.add(conv.input());
            });
    for (int i = 0; i < signature.inputs().size(); i++) {
      Value input = signature.body().parameters().get(i);
      long[] sizes = input.shape().partialSizes();
      if (sizes.length != 4) continue;
      boolean photo = sizes[3] == COLOURS && isSide(sizes[1]) && isSide(sizes[2]);
      if (photo || convolved.contains(input))
        throw Code.BAD_INPUT
            .refuse(
                "the input '%s' has its channels last already: %s",
                signature.inputs().get(i), input.type())
            .hint("leave out " + Setting.CHANNELS_LAST);
    }
  }

  /** Whether a size is open, or too large to be the channels of a photo. */
  private static boolean isSide(long size) {
    return size < 0 || size > COLOURS + 1;
  }
}
