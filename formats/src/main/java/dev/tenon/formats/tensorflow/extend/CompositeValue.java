package dev.tenon.formats.tensorflow.extend;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tensorflow.data.Protos;
import java.util.List;
import org.tensorflow.proto.AttrValue;

/** What a name or an expression in a composite's body stands for. */
sealed interface CompositeValue {
  /** A list of tensors. A lone tensor is a list of one. */
  record Tensors(List<Value> values) implements CompositeValue {}

  /** Something known while lowering: a number, string, flag or type, or a list of them. */
  record Attribute(AttrValue value) implements CompositeValue {
    static Attribute listOf(List<AttrValue> elements) {
      AttrValue.ListValue.Builder list = AttrValue.ListValue.newBuilder();
      boolean real = elements.stream().anyMatch(AttrValue::hasF);
      for (AttrValue element : elements) {
        switch (element.getValueCase()) {
          case I, F -> {
            if (real) list.addF(element.hasF() ? element.getF() : (float) element.getI());
            else list.addI(element.getI());
          }
          case S -> list.addS(element.getS());
          case B -> list.addB(element.getB());
          case TYPE -> list.addType(element.getType());
          default -> throw Code.INVALID_OP.refuse("a list cannot hold a list");
        }
      }
      return new Attribute(AttrValue.newBuilder().setList(list).build());
    }

    /** As a constant. Integers are i32, and other numbers take the type given for them. */
    Tensor tensor(DType forReals) {
      AttrValue.ListValue list = value.getList();
      return switch (value.getValueCase()) {
        case I ->
            Tensor.vector(value.getI() == (int) value.getI() ? DType.I32 : DType.I64, value.getI())
                .reshape(Shape.SCALAR);
        case F -> Tensor.scalar(forReals, value.getF());
        case B -> Tensor.scalar(DType.BOOL, value.getB() ? 1 : 0);
        case S -> Tensor.strings(Shape.SCALAR, List.of(value.getS().toString(ISO_8859_1)));
        case TENSOR -> Protos.tensor(value.getTensor());
        case LIST -> {
          Check.that(
              list.getSCount() + list.getBCount() + list.getTypeCount() + list.getShapeCount() == 0,
              "only a list of numbers can be a tensor");
          yield list.getFCount() > 0
              ? Tensor.ofDoubles(TensorType.of(forReals, list.getFCount()), i -> list.getF((int) i))
              : Tensor.ofLongs(TensorType.of(DType.I32, list.getICount()), i -> list.getI((int) i));
        }
        default ->
            throw Code.INVALID_OP.refuse(
                "an attribute of the kind %s cannot be a tensor", value.getValueCase());
      };
    }
  }
}
