package dev.tenon.driver.onnx;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtLoggingLevel;
import ai.onnxruntime.OrtSession;
import ai.onnxruntime.TensorInfo;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** The real ONNX Runtime with its optimizer off, as the oracle for Tenon's reader. */
final class OnnxRuntime {
  private static final OrtEnvironment ENVIRONMENT =
      OrtEnvironment.getEnvironment(OrtLoggingLevel.ORT_LOGGING_LEVEL_FATAL);

  /** The types that its Java API can take as inputs. The others must be made by a cast. */
  private static final Map<DType, OnnxJavaType> INPUT_TYPES =
      Map.of(
          DType.BOOL, OnnxJavaType.BOOL,
          DType.I8, OnnxJavaType.INT8,
          DType.U8, OnnxJavaType.UINT8,
          DType.I16, OnnxJavaType.INT16,
          DType.I32, OnnxJavaType.INT32,
          DType.I64, OnnxJavaType.INT64,
          DType.F16, OnnxJavaType.FLOAT16,
          DType.BF16, OnnxJavaType.BFLOAT16,
          DType.F32, OnnxJavaType.FLOAT,
          DType.F64, OnnxJavaType.DOUBLE);

  private OnnxRuntime() {}

  static List<Tensor> run(byte[] model, Map<String, Tensor> inputs) throws OrtException {
    Map<String, OnnxTensor> feed = new HashMap<>();
    try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
      options.setOptimizationLevel(OrtSession.SessionOptions.OptLevel.NO_OPT);
      options.setIntraOpNumThreads(1);
      options.setSessionLogLevel(OrtLoggingLevel.ORT_LOGGING_LEVEL_FATAL);
      for (Map.Entry<String, Tensor> input : inputs.entrySet()) {
        Tensor x = input.getValue();
        ByteBuffer data =
            ByteBuffer.allocateDirect((int) x.type().byteSize()).order(ByteOrder.nativeOrder());
        data.put(x.bytes().toArray(JAVA_BYTE)).flip();
        feed.put(
            input.getKey(),
            OnnxTensor.createTensor(
                ENVIRONMENT, data, x.shape().sizes(), INPUT_TYPES.get(x.dtype())));
      }
      try (OrtSession session = ENVIRONMENT.createSession(model, options);
          OrtSession.Result result = session.run(feed)) {
        return IntStream.range(0, result.size())
            .mapToObj(i -> tensor((OnnxTensor) result.get(i)))
            .toList();
      }
    } finally {
      feed.values().forEach(OnnxTensor::close);
    }
  }

  private static Tensor tensor(OnnxTensor output) {
    TensorInfo info = output.getInfo();
    String name = info.onnxType.name().replace("ONNX_TENSOR_ELEMENT_DATA_TYPE_", "");
    DType dtype =
        switch (name) {
          case "FLOAT" -> DType.F32;
          case "DOUBLE" -> DType.F64;
          default ->
              DType.valueOf(name.replace("FLOAT", "F").replace("UINT", "U").replace("INT", "I"));
        };
    TensorType type = TensorType.of(dtype, info.getShape());
    if (type.byteSize() == 0) return Tensor.zeros(type);
    byte[] bytes = new byte[(int) type.byteSize()];
    output.getByteBuffer().get(bytes);
    return Tensor.wrap(type, MemorySegment.ofArray(bytes));
  }
}
