package dev.tenon.driver.onnx;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnknownFieldSet;
import com.google.protobuf.UnknownFieldSet.Field;
import java.util.List;

/** Writes a protobuf message by field numbers. */
final class Proto {
  private final UnknownFieldSet.Builder fields = UnknownFieldSet.newBuilder();

  /** A list adds each of its values. */
  Proto add(int field, Object value) {
    Field.Builder one = Field.newBuilder();
    switch (value) {
      case List<?> all -> all.forEach(each -> add(field, each));
      case Float real -> one.addFixed32(Float.floatToRawIntBits(real));
      case Number whole -> one.addVarint(whole.longValue());
      case String text -> one.addLengthDelimited(ByteString.copyFromUtf8(text));
      case byte[] bytes -> one.addLengthDelimited(ByteString.copyFrom(bytes));
      default -> one.addLengthDelimited(ByteString.copyFrom(((Proto) value).bytes()));
    }
    fields.mergeField(field, one.build());
    return this;
  }

  byte[] bytes() {
    return fields.build().toByteArray();
  }
}
