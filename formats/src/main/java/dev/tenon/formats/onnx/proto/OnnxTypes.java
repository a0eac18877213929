package dev.tenon.formats.onnx.proto;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.tensor.DType;
import java.util.Map;

/** The numbers of {@code TensorProto.DataType}. */
public final class OnnxTypes {
  private static final Map<Integer, DType> TYPES =
      Map.ofEntries(
          Map.entry(1, DType.F32),
          Map.entry(2, DType.U8),
          Map.entry(3, DType.I8),
          Map.entry(4, DType.U16),
          Map.entry(5, DType.I16),
          Map.entry(6, DType.I32),
          Map.entry(7, DType.I64),
          Map.entry(8, DType.STRING),
          Map.entry(9, DType.BOOL),
          Map.entry(10, DType.F16),
          Map.entry(11, DType.F64),
          Map.entry(12, DType.U32),
          Map.entry(13, DType.U64),
          Map.entry(14, DType.C64),
          Map.entry(15, DType.C128),
          Map.entry(16, DType.BF16),
          Map.entry(21, DType.U4),
          Map.entry(22, DType.I4));

  private static final Map<Integer, String> MISSING =
      Map.of(
          17, "float8e4m3fn",
          18, "float8e4m3fnuz",
          19, "float8e5m2",
          20, "float8e5m2fnuz",
          23, "float4e2m1",
          24, "float8e8m0",
          25, "uint2",
          26, "int2");

  private OnnxTypes() {}

  public static DType of(long number) {
    int key = Math.clamp(number, -1, Integer.MAX_VALUE);
    DType type = TYPES.get(key);
    if (type != null) return type;
    if (!MISSING.containsKey(key))
      throw Code.DAMAGED_FILE.refuse("%d is not one of ONNX's element types", number);
    throw Code.UNSUPPORTED_OP
        .refuse("the element type %s is not supported", MISSING.get(key))
        .hint("export the model in float32 or float16, or quantized to 4 or 8 bits");
  }

  public static int numberOf(DType type) {
    return TYPES.keySet().stream().filter(key -> TYPES.get(key) == type).findFirst().orElseThrow();
  }
}
