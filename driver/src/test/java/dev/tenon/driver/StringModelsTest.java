package dev.tenon.driver;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.TextFormat;
import dev.tenon.compiler.Passes;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.eval.strings.ByteStrings;
import dev.tenon.core.ir.Program;
import dev.tenon.core.nn.Foreign.Custom;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.convert.Conversion;
import dev.tenon.driver.convert.ConvertOptions;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.Extensions;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tensorflow.GraphDefReader;
import java.awt.image.BufferedImage;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Random;
import javax.imageio.ImageIO;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.tensorflow.proto.Example;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.SavedModel;

/** Models that begin with ops on strings: their bad inputs, and the ways to convert them. */
final class StringModelsTest {
  /** A function hashes the words, and the bucket then scales the other input. */
  private static final String HASHING =
      """
      meta_graphs {
        meta_info_def { stripped_op_list { op { name: 'StringToHashBucketFast'
          input_arg { name: 'input' type: DT_STRING } output_arg { name: 'output' type: DT_INT64 }
          attr { name: 'num_buckets' type: 'int' } } } }
        graph_def {
          node { name: 'words' op: 'Placeholder' }
          node { name: 'x' op: 'Placeholder' }
          node { name: 'call' op: 'PartitionedCall' input: ['words', 'x'] attr { key: 'f' value { func { name: 'f' } } } }
          library { function {
            signature { name: 'f' input_arg { name: 'w' type: DT_STRING } input_arg { name: 'v' type: DT_FLOAT }
              output_arg { name: 'y' type: DT_FLOAT } }
            node_def { name: 'hash' op: 'StringToHashBucketFast' input: 'w' attr { key: 'num_buckets' value { i: 3 } } }
            node_def { name: 'cast' op: 'Cast' input: 'hash:output:0' attr { key: 'DstT' value { type: DT_FLOAT } } }
            node_def { name: 'mul' op: 'Mul' input: ['cast:y:0', 'v'] }
            ret { key: 'y' value: 'mul:z:0' } } } }
        signature_def { key: 'serving_default' value {
          inputs { key: 'words' value { name: 'words:0' dtype: DT_STRING tensor_shape { dim { size: -1 } } } }
          inputs { key: 'scale' value { name: 'x:0' dtype: DT_FLOAT tensor_shape { dim { size: -1 } } } }
          outputs { key: 'y' value { name: 'call:0' dtype: DT_FLOAT } } } } }
      """;

  @TempDir Path folder;

  private ModelFile hashing() throws IOException {
    return ModelFile.find(
        Files.write(
            folder.resolve("saved_model.pb"),
            TextFormat.parse(HASHING, SavedModel.class).toByteArray()));
  }

  private static ReadOptions from(String... inputs) {
    return new ReadOptions(List.of(), false, List.of(inputs), List.of(), Map.of(), Map.of());
  }

  @Test
  void theRefusalNamesACutThatConverts() throws IOException {
    ModelFile model = hashing();
    assertThatThrownBy(
            () ->
                Conversion.convert(
                    model.path(),
                    folder.resolve("out.tflite"),
                    new ConvertOptions(
                        ReadOptions.WHOLE,
                        WriteOptions.DEFAULT,
                        Passes.standard(),
                        true,
                        Map.of(),
                        null,
                        null,
                        null)))
        .hasMessageContaining(Setting.INPUTS.to("scale,hash:output:0"));
    Program rest = model.read(from("scale", "hash:output:0"));
    assertThat(
            LiteRt.run(
                    rest,
                    List.of(Tensor.floats(Shape.of(2), 1.5f, 3), Tensor.vector(DType.I64, 2, 1)))
                .getFirst()
                .toFloats())
        .containsExactly(3, 3);
  }

  @Test
  void aCutMustNameAllThatTheOutputsNeed() throws IOException {
    ModelFile model = hashing();
    assertThatThrownBy(() -> model.read(from("hash:output:0")))
        .hasMessageContaining("the output 'y' needs more");
    assertThatThrownBy(() -> model.read(from("hash")))
        .hasMessageContaining("choose among [hash:output:0]");
  }

  @ParameterizedTest
  @CsvSource({"NEEDED, false, FlexStringToHashBucketFast", "OFF, true, StringToHashBucketFast"})
  void anOpOnStringsCanBeLeftToTheRuntime(Extensions.Flex flex, boolean custom, String name)
      throws IOException {
    Program program =
        hashing().read(ReadOptions.WHOLE.with(new Extensions(List.of(), flex, custom, List.of())));
    assertThat(program.bodies().getFirst().operations())
        .anyMatch(each -> each.op() instanceof Custom op && op.name().equals(name));
    assertThat(LiteRt.bytes(program)).isNotEmpty();
  }

  /** Each row is an op with its attributes, an input, and words of the error. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
      'StringToNumber' | 1f | is not a number
      'StringToNumber' attr { key: 'out_type' value { type: DT_INT32 } } | 2147483648 | is not a number
      'DecodeBase64' | +/8= | is not base64
      'DecodeRaw' attr { key: 'out_type' value { type: DT_FLOAT } } | abc | 3 bytes
      'DecodeCompressed' attr { key: 'compression_type' value { s: 'GZIP' } } | abc | damaged
      'DecodePng' | text | no PNG, JPEG
      'StaticRegexFullMatch' attr { key: 'pattern' value { s: '(?=a)' } } | a | is not valid
      'StaticRegexFullMatch' attr { key: 'pattern' value { s: '((a{999}){999}){999}' } } | a | is not valid
      'StaticRegexReplace' attr { key: 'pattern' value { s: '[^a]' } } | aÿ | not UTF-8
      """)
  void badInputFailsWithTheNodesName(String op, String input, String words) {
    assertFails(op, input, words);
  }

  @Test
  void anExampleMustBeWholeAndHaveItsFeatures() {
    String parse =
        """
        'ParseSingleExample' input: 'none' attr { key: 'num_sparse' value { i: 0 } }
        attr { key: 'dense_keys' value { list { s: 'k' } } } attr { key: 'Tdense' value { list { type: DT_FLOAT } } }
        attr { key: 'dense_shapes' value { list { shape { dim { size: 2 } } } } }
        """;
    assertFails(parse, "\n\177", "example 0 cannot be parsed");
    assertFails(parse, "", "lacks the required feature 'k'");
    assertFails(parse, example("float_list { value: 1 }"), "has 1 values");
    assertFails(parse, example("int64_list { value: [1, 2] }"), "holds i64");
  }

  private static String example(String values) {
    try {
      return ByteStrings.of(
          TextFormat.parse(
                  "features { feature { key: 'k' value { " + values + " } } }", Example.class)
              .toByteArray());
    } catch (TextFormat.ParseException e) {
      throw new AssertionError(e);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"png", "jpeg", "bmp", "gif"})
  void anImageThatIsCutShortFails(String format) throws IOException {
    String file = noise(format);
    assertFails(
        format.equals("gif") ? "'DecodeGif'" : "'DecodeImage'",
        file.substring(0, file.length() * 3 / 4),
        "cannot be decoded");
  }

  @Test
  void anImageIsCheckedBeforeItIsDecoded() throws IOException {
    StringBuilder png = new StringBuilder(noise("png"));
    png.setCharAt(100, (char) (png.charAt(100) ^ 1));
    assertFails("'DecodePng'", png.toString(), "checksum");
    StringBuilder jpeg = new StringBuilder(noise("jpeg"));
    int sizes = jpeg.indexOf("\377\300") + 5;
    assertFails(
        "'DecodeJpeg'", jpeg.replace(sizes, sizes + 4, "\200\0\200\0").toString(), "pixels");
  }

  private static String noise(String format) throws IOException {
    BufferedImage image = new BufferedImage(48, 48, BufferedImage.TYPE_INT_RGB);
    image.setRGB(0, 0, 48, 48, new Random(0).ints(48 * 48).toArray(), 0, 48);
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    ImageIO.write(image, format, file);
    return ByteStrings.of(file.toByteArray());
  }

  private static void assertFails(String op, String input, String words) {
    String graph =
        """
        versions { producer: 27 }
        node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_STRING } } attr { key: 'shape' value { shape {} } } }
        node { name: 'none' op: 'Const' attr { key: 'value' value { tensor { dtype: DT_FLOAT tensor_shape { dim { size: 0 } } } } } }
        node { name: 'reader' input: 'x' op: %s }
        """
            .formatted(op);
    assertThatThrownBy(
            () -> {
              Program program =
                  GraphDefReader.read(TextFormat.parse(graph, GraphDef.class), ReadOptions.WHOLE);
              new Evaluator(new State(List.of()))
                  .run(
                      program.bodies().getFirst(),
                      List.of(Tensor.strings(Shape.SCALAR, List.of(input))));
            })
        .isInstanceOf(Refusal.class)
        .hasMessageContaining(words)
        .hasMessageContaining("node reader");
  }
}
