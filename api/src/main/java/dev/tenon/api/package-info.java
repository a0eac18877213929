/**
 * Loads, converts, quantizes and runs machine-learning models.
 *
 * <p>{@link dev.tenon.api.Converter} writes a model in another format or precision. {@link
 * dev.tenon.api.Model} runs one. {@link dev.tenon.api.Interpreter} stands in for LiteRT's class of
 * that name.
 *
 * {@snippet :
 * Converter.from(Path.of("saved_model")).convert(Path.of("model.tflite"));
 * try (Model model = Model.load(Path.of("model.tflite"));
 *     Session session = model.newSession()) {
 *   float[] scores = session.run(Tensor.of(pixels, 1, 24, 24, 1)).toFloatArray();
 * }
 * }
 *
 * <p>A model or data that Tenon refuses ends in a {@link dev.tenon.api.TenonException}. An
 * interrupt ends a conversion or a model's loop in a {@link
 * java.util.concurrent.CancellationException}. The library prints nothing, and takes and gives no
 * nulls unless a method says so.
 *
 * <p>Java warns unless it is started with {@code --sun-misc-unsafe-memory-access=allow}, for
 * protobuf, and with {@code --enable-native-access=ALL-UNNAMED}, or on the module path {@code
 * --enable-native-access=dev.tenon.engine}. Where Tenon emits no machine code, {@link
 * dev.tenon.api.Model#warnings} asks for {@code --add-modules jdk.incubator.vector}.
 */
@NullMarked
package dev.tenon.api;

import org.jspecify.annotations.NullMarked;
