import org.jspecify.annotations.NullMarked;

/** Readers and writers of model files, and what each target allows. */
@NullMarked
module dev.tenon.formats {
  requires com.google.protobuf;
  requires dev.tenon.core;
  requires flatbuffers.java;
  requires io.whitfin.siphash;
  requires java.desktop;
  requires re2j;
  requires static org.jspecify;
  requires tensorflow.nativelib;

  exports dev.tenon.formats to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.formats.io to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.formats.numpy to
      dev.tenon.driver;
  exports dev.tenon.formats.onnx.proto to
      dev.tenon.driver;
  exports dev.tenon.formats.stablehlo to
      dev.tenon.driver;
  exports dev.tenon.formats.tflite to
      dev.tenon.driver;
  exports dev.tenon.formats.stablehlo.bytecode to
      dev.tenon.driver;
  exports dev.tenon.formats.stablehlo.mlir to
      dev.tenon.driver;
  exports dev.tenon.formats.stablehlo.read to
      dev.tenon.driver;
  exports dev.tenon.formats.stablehlo.text to
      dev.tenon.driver;
  exports dev.tenon.formats.stablehlo.write to
      dev.tenon.driver;
  exports dev.tenon.formats.tensorflow to
      dev.tenon.driver;
  exports dev.tenon.formats.tensorflow.cluster to
      dev.tenon.driver;
  exports dev.tenon.formats.tensorflow.data to
      dev.tenon.driver;
  exports dev.tenon.formats.tensorflow.extend to
      dev.tenon.driver;
  exports dev.tenon.formats.tensorflow.graph to
      dev.tenon.driver;
  exports dev.tenon.formats.tensorflow.lower to
      dev.tenon.driver;
  exports dev.tenon.formats.tensorflow.structure to
      dev.tenon.driver;
  exports dev.tenon.formats.tflite.micro to
      dev.tenon.driver;
  exports dev.tenon.formats.tflite.read to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.formats.tflite.schema to
      dev.tenon.driver,
      dev.tenon.api;
  exports dev.tenon.formats.tflite.write to
      dev.tenon.driver;

  provides dev.tenon.core.eval.kernel.KernelLibrary with
      dev.tenon.formats.kernel.LibraryKernels;
}
