package dev.tenon.formats.tensorflow;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.text.IrParser;
import dev.tenon.core.verify.Verifier;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tensorflow.data.Protos;
import dev.tenon.formats.tflite.read.LiteReader;
import dev.tenon.formats.tflite.write.LiteWriter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.MetaGraphDef;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.OpDef;
import org.tensorflow.proto.SavedModel;
import org.tensorflow.proto.SignatureDef;
import org.tensorflow.proto.TensorInfo;
import org.tensorflow.proto.TensorProto;
import org.tensorflow.proto.TensorShapeProto;
import org.tensorflow.proto.VersionDef;

/**
 * Builds TensorFlow graphs from a few lines of text, and runs them. A line is {@code name = Op},
 * then inputs and {@code key=value} attributes. An input may be a constant in the IR's notation,
 * such as {@code f32[2][1,2]}. {@code name: f32[?,3]} is a placeholder, and lines from {@code def
 * name a b -> c ^d} to {@code end} are a function.
 */
public final class Graphs {
  private static final Pattern WORD = Pattern.compile("(?:[^\\s\"]|\"[^\"]*\")+");
  private static final Pattern TYPE = Pattern.compile("(\\w+)\\[([^\\]]*)\\]");

  private Graphs() {}

  public static GraphDef parse(String text) {
    GraphDef.Builder graph =
        GraphDef.newBuilder().setVersions(VersionDef.newBuilder().setProducer(2000));
    FunctionDef.Builder function = null;
    for (String line : text.lines().map(String::strip).filter(line -> !line.isEmpty()).toList()) {
      List<String> words = WORD.matcher(line).results().map(MatchResult::group).toList();
      if (words.getFirst().equals("def")) {
        function = graph.getLibraryBuilder().addFunctionBuilder();
        declare(function, words);
      } else if (line.equals("end")) {
        function = null;
      } else if (function == null) {
        graph.addAllNode(nodes(words));
      } else {
        function.addAllNodeDef(nodes(words));
      }
    }
    return graph.build();
  }

  private static void declare(FunctionDef.Builder function, List<String> words) {
    OpDef.Builder signature = function.getSignatureBuilder().setName(words.get(1));
    int arrow = words.indexOf("->");
    words.subList(2, arrow).forEach(name -> signature.addInputArgBuilder().setName(name));
    for (String result : words.subList(arrow + 1, words.size())) {
      if (result.startsWith("^")) {
        function.putControlRet(result, result.substring(1));
      } else {
        String name = "out" + signature.getOutputArgCount();
        signature.addOutputArgBuilder().setName(name);
        function.putRet(name, result);
      }
    }
  }

  private static List<NodeDef> nodes(List<String> words) {
    String name = words.getFirst().replace(":", "");
    NodeDef.Builder node = NodeDef.newBuilder().setName(name);
    if (words.getFirst().endsWith(":")) {
      MatchResult type = TYPE.matcher(words.get(1)).results().findFirst().orElseThrow();
      return List.of(
          node.setOp("Placeholder")
              .putAttr("dtype", attribute(type.group(1)))
              .putAttr("shape", attribute("<" + type.group(2) + ">"))
              .build());
    }
    List<NodeDef> nodes = new ArrayList<>();
    node.setOp(words.get(2));
    for (String word : words.subList(3, words.size())) {
      if (word.matches("\\w+=.*")) {
        node.putAttr(word.split("=", 2)[0], attribute(word.split("=", 2)[1]));
      } else if (word.contains("[")) {
        String constant = name + "/" + nodes.size();
        nodes.add(
            NodeDef.newBuilder()
                .setName(constant)
                .setOp("Const")
                .putAttr("value", attribute(word))
                .build());
        node.addInput(constant);
      } else {
        node.addInput(word);
      }
    }
    nodes.add(node.build());
    return nodes;
  }

  /** One of 1, 1.5, true, "text", f32, a tensor, a shape in angle brackets, @function, or (a;b). */
  public static AttrValue attribute(String text) {
    AttrValue.Builder value = AttrValue.newBuilder();
    String inner = text.length() < 2 ? "" : text.substring(1, text.length() - 1);
    if (text.startsWith("(")) return list(inner);
    if (text.startsWith("\""))
      value.setS(ByteString.copyFrom(inner.translateEscapes(), ISO_8859_1));
    else if (text.startsWith("@")) value.getFuncBuilder().setName(text.substring(1));
    else if (text.startsWith("<"))
      value.setShape(
          shape(
              Stream.of(inner.split(","))
                  .filter(size -> !size.isEmpty())
                  .mapToLong(size -> size.equals("?") ? -1 : Long.parseLong(size))
                  .toArray()));
    else if (text.contains("[")) value.setTensor(proto(tensor(text)));
    else if (text.matches("true|false")) value.setB(text.equals("true"));
    else if (text.matches("-?\\d+")) value.setI(Long.parseLong(text));
    else if (text.matches("-?\\d.*")) value.setF(Float.parseFloat(text));
    else value.setType(Protos.dataType(DType.valueOf(text.toUpperCase(Locale.ROOT))));
    return value.build();
  }

  private static AttrValue list(String items) {
    AttrValue.ListValue.Builder list = AttrValue.ListValue.newBuilder();
    for (String item : items.isEmpty() ? new String[0] : items.split(";", -1)) {
      AttrValue each = attribute(item);
      switch (each.getValueCase()) {
        case I -> list.addI(each.getI());
        case F -> list.addF(each.getF());
        case TYPE -> list.addType(each.getType());
        case SHAPE -> list.addShape(each.getShape());
        default -> list.addFunc(each.getFunc());
      }
    }
    return AttrValue.newBuilder().setList(list).build();
  }

  public static TensorShapeProto shape(long... sizes) {
    TensorShapeProto.Builder shape = TensorShapeProto.newBuilder();
    for (long size : sizes) shape.addDimBuilder().setSize(size);
    return shape.build();
  }

  private static TensorProto proto(Tensor tensor) {
    TensorProto.Builder proto =
        TensorProto.newBuilder()
            .setDtype(Protos.dataType(tensor.dtype()))
            .setTensorShape(shape(tensor.shape().sizes()));
    if (tensor.dtype() != DType.STRING)
      return proto.setTensorContent(ByteString.copyFrom(tensor.bytes().toArray(JAVA_BYTE))).build();
    LongStream.range(0, tensor.count())
        .forEach(i -> proto.addStringVal(ByteString.copyFrom(tensor.getString(i), ISO_8859_1)));
    return proto.build();
  }

  public static Tensor tensor(String literal) {
    return tensors(literal).getFirst();
  }

  /** Constants in the IR's notation, with commas between them. */
  public static List<Tensor> tensors(String literals) {
    return IrParser.parseBlock("() { return " + literals + " }").results().stream()
        .map(Value::tensor)
        .toList();
  }

  /** Options that end a graph at the tensors, which have spaces between them. */
  public static ReadOptions outputs(String names) {
    return new ReadOptions(
        List.of(), false, List.of(), List.of(names.split(" ")), Map.of(), Map.of());
  }

  public static Program read(String graph, String outputs) {
    return read(parse(graph), outputs(outputs));
  }

  public static Program read(GraphDef graph, ReadOptions options) {
    return Verifier.verify(GraphDefReader.read(graph, options));
  }

  /** The graph as a SavedModel, whose initializer is the node "init" if it has one. */
  public static MetaGraphDef.Builder serving(String graph) {
    MetaGraphDef.Builder meta = MetaGraphDef.newBuilder().setGraphDef(parse(graph));
    meta.getMetaInfoDefBuilder().addTags("serve");
    if (meta.getGraphDef().getNodeList().stream().anyMatch(node -> node.getName().equals("init"))) {
      meta.putSignatureDef(
          "__saved_model_init_op",
          SignatureDef.newBuilder()
              .putOutputs("op", TensorInfo.newBuilder().setName("init").build())
              .build());
    }
    return meta;
  }

  /** Adds a signature whose keys are the names of its placeholders and of its outputs. */
  public static MetaGraphDef.Builder signature(
      MetaGraphDef.Builder meta, String name, String inputs, String outputs) {
    SignatureDef.Builder signature = SignatureDef.newBuilder();
    for (NodeDef node : meta.getGraphDef().getNodeList()) {
      if (!List.of(inputs.split(" ")).contains(node.getName())) continue;
      signature.putInputs(
          node.getName(),
          TensorInfo.newBuilder()
              .setName(node.getName() + ":0")
              .setDtype(node.getAttrOrThrow("dtype").getType())
              .setTensorShape(node.getAttrOrThrow("shape").getShape())
              .build());
    }
    for (String output : outputs.split(" ", -1))
      signature.putOutputs(output, TensorInfo.newBuilder().setName(output).build());
    return meta.putSignatureDef(name, signature.build());
  }

  public static Program save(MetaGraphDef.Builder meta, Path folder, ReadOptions options)
      throws IOException {
    Files.write(
        folder.resolve("saved_model.pb"),
        SavedModel.newBuilder()
            .setSavedModelSchemaVersion(1)
            .addMetaGraphs(meta)
            .build()
            .toByteArray());
    return Verifier.verify(ModelFile.find(folder).read(options));
  }

  /** The mnemonics of a program's operations, with those of a region after its op. */
  public static List<String> ops(Program program) {
    List<String> ops = new ArrayList<>();
    program.bodies().forEach(body -> body.walk(operation -> ops.add(operation.op().mnemonic())));
    return ops;
  }

  public static Session run(Program program) {
    return new Session(program, new Evaluator(new State(program.globals())));
  }

  /** Runs the program as it comes back from a .tflite of builtins. */
  public static Session runConverted(Program program) {
    return run(LiteReader.read(LiteWriter.write(program, WriteOptions.DEFAULT), ReadOptions.WHOLE));
  }

  /** Calls that share a program's state. */
  public record Session(Program program, Evaluator evaluator) {
    public Session gives(String inputs, String outputs) {
      return gives(program.signatures().getFirst().name(), inputs, outputs);
    }

    public Session gives(String signature, String inputs, String outputs) {
      Block body =
          program.signatures().stream()
              .filter(each -> each.name().equals(signature))
              .findFirst()
              .orElseThrow()
              .body();
      assertThat(describe(evaluator.run(body, tensors(inputs))))
          .isEqualTo(describe(tensors(outputs)));
      return this;
    }

    private static List<String> describe(List<Tensor> tensors) {
      return tensors.stream()
          .map(
              each ->
                  each.type()
                      + LongStream.range(0, each.count())
                          .mapToObj(each::format)
                          .toList()
                          .toString())
          .toList();
    }
  }
}
