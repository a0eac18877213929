package dev.tenon.formats.tflite.write;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Op;
import dev.tenon.core.table.AnnotatedMethod;
import dev.tenon.core.tensor.TensorType;
import java.lang.invoke.MethodHandles;
import java.util.List;
import java.util.Map;

/** The table of all encoders, by op. */
final class Encoders {
  private static final Map<Class<?>, AnnotatedMethod<Encodes>> TABLE =
      AnnotatedMethod.bySubject(
          AnnotatedMethod.scan(
              MethodHandles.lookup(),
              Encodes.class,
              DeviceEncoders.class,
              FlowEncoders.class,
              HloEncoders.class,
              TextEncoders.class,
              IndexingEncoders.class,
              LayerEncoders.class,
              LayoutEncoders.class,
              LookupEncoders.class,
              MathEncoders.class,
              RecurrentEncoders.class,
              SignalEncoders.class));

  private Encoders() {}

  static EncodedOperator encode(Op op, List<TensorType> results) {
    AnnotatedMethod<Encodes> row = TABLE.get(op.getClass());
    if (row == null)
      throw Code.NOT_CONVERTIBLE.refuse("%s cannot be written to .tflite", op.mnemonic());
    return (EncodedOperator) requireNonNull(row.call(op, results));
  }

  static boolean isLegal(Op op) {
    try {
      List<TensorType> results = op.inferAll();
      return Legality.version(encode(op, results), results) > 0;
    } catch (Refusal illegal) {
      return false;
    }
  }
}
