package dev.tenon.formats.tensorflow.graph;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.TensorType;
import java.util.Iterator;
import java.util.List;
import java.util.stream.Stream;

/** Where paths meet, after a branch or at the head of a loop, their values must take one form. */
final class MergedValues {
  private MergedValues() {}

  /** The value in a form that can also hold the other. Only the other's types are looked at. */
  static TfValue widen(TfValue value, TfValue other, Importer importer, Builder b) {
    if (value instanceof TensorList list && other instanceof TensorList theirs)
      return list.widen(theirs, importer, b);
    if (value.equals(other)) return value;
    if (readsAsTensor(value) && readsAsTensor(other))
      return new TfValue.Plain(importer.tensor(value, b));
    throw Code.UNSUPPORTED_OP
        .refuse("control flow chooses between different variables, tables or kinds of value")
        .hint("read the variable or look up the table inside the branch or loop");
  }

  private static boolean readsAsTensor(TfValue value) {
    return value instanceof TfValue.Plain
        || (value instanceof TfValue.Variable variable && variable.reference());
  }

  /** Whether the two differ only in their tensors. */
  static boolean sameForm(TfValue a, TfValue b) {
    return a.getClass() == b.getClass()
        && a.parts().size() == b.parts().size()
        && a.with(b.parts()).equals(b);
  }

  static List<TensorType> types(TfValue value) {
    return value.parts().stream().map(Value::type).toList();
  }

  static List<Value> flatten(List<TfValue> values) {
    return values.stream().flatMap(value -> value.parts().stream()).toList();
  }

  /** The value made of the next few tensors. */
  static TfValue refill(TfValue form, Iterator<Value> tensors) {
    return form.with(Stream.generate(tensors::next).limit(form.parts().size()).toList());
  }
}
