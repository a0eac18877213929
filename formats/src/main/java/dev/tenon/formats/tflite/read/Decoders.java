package dev.tenon.formats.tflite.read;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.table.AnnotatedMethod;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import java.lang.invoke.MethodHandles;
import java.util.HashMap;
import java.util.Map;

/** The table of all decoders, by operator name. */
public final class Decoders {
  private static final Map<Object, AnnotatedMethod<Decodes>> TABLE = new HashMap<>();

  static {
    for (AnnotatedMethod<Decodes> row :
        AnnotatedMethod.scan(
            MethodHandles.lookup(),
            Decodes.class,
            CustomDecoders.class,
            TextDecoders.class,
            FlowDecoders.class,
            HloDecoders.class,
            IndexingDecoders.class,
            LayerDecoders.class,
            LayoutDecoders.class,
            LookupDecoders.class,
            MathDecoders.class,
            RecurrentDecoders.class,
            SignalDecoders.class)) {
      for (Builtin builtin : row.annotation().value()) TABLE.put(builtin, row);
      if (!row.annotation().custom().isEmpty()) TABLE.put(row.annotation().custom(), row);
    }
  }

  private Decoders() {}

  public static boolean has(Builtin builtin) {
    return TABLE.containsKey(builtin);
  }

  static AnnotatedMethod<Decodes> of(Operator operator) {
    AnnotatedMethod<Decodes> row =
        TABLE.getOrDefault(operator.customName(), TABLE.get(operator.builtin()));
    if (row != null) return row;
    throw operator.customName().isEmpty()
        ? Code.UNSUPPORTED_OP.refuse(
            "%s is in the .tflite schema, but neither LiteRT nor Tenon has a kernel for it",
            operator.name())
        : Code.UNSUPPORTED_OP
            .refuse("the operator %s is newer than this Tenon", operator.name())
            .hint("upgrade Tenon");
  }
}
