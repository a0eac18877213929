package dev.tenon.formats.tensorflow;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.Any;
import com.google.protobuf.InvalidProtocolBufferException;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.tensorflow.data.Checkpoint;
import dev.tenon.formats.tensorflow.data.Protos;
import dev.tenon.formats.tensorflow.extend.OpResolver;
import dev.tenon.formats.tensorflow.graph.Assets;
import dev.tenon.formats.tensorflow.graph.Importer;
import dev.tenon.formats.tensorflow.graph.LayerNames;
import dev.tenon.formats.tensorflow.graph.TfNode;
import dev.tenon.formats.tensorflow.graph.VariableStore;
import dev.tenon.formats.tensorflow.structure.Edge;
import dev.tenon.formats.tensorflow.structure.Library;
import dev.tenon.formats.tensorflow.structure.Node;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.tensorflow.proto.AssetFileDef;
import org.tensorflow.proto.CollectionDef;
import org.tensorflow.proto.MetaGraphDef;
import org.tensorflow.proto.SavedModel;
import org.tensorflow.proto.SignatureDef;
import org.tensorflow.proto.TensorInfo;

/**
 * Reads a SavedModel of TensorFlow 1 or 2, as its loader would: restore, initialize, then serve.
 */
public final class SavedModelReader {
  private static final String INIT_SIGNATURE = "__saved_model_init_op";
  private static final String ASSET_COLLECTION = "saved_model_assets";
  private static final List<String> INIT_COLLECTIONS =
      List.of("saved_model_main_op", "legacy_init_op");

  private SavedModelReader() {}

  /** The file is the folder's saved_model.pb or saved_model.pbtxt. */
  public static Program read(Path file, ReadOptions options) {
    MetaGraphDef meta = tagged(file, options.tags());
    return InnerCut.read(meta.getGraphDef(), options, reader(file, meta));
  }

  private static InnerCut.Reader reader(Path file, MetaGraphDef meta) {
    return (options, observer, edit) -> read(file, meta, options, observer, edit);
  }

  private static Program read(
      Path file,
      MetaGraphDef meta,
      ReadOptions options,
      Consumer<TfNode> observer,
      UnaryOperator<Signature> edit) {
    Path keras = file.resolveSibling("keras_metadata.pb");
    Importer importer =
        new Importer(
            new OpResolver(options.extensions(), meta.getMetaInfoDef().getStrippedOpList()),
            new Library(meta.getGraphDef().getLibrary()),
            new VariableStore(
                () -> new Checkpoint(file.resolveSibling("variables").resolve("variables")),
                options.assets() == null ? Assets.of(file) : Assets.in(options.assets())),
            new LayerNames(meta.getGraphDef(), Files.isReadable(keras) ? Disk.text(keras) : ""));
    List<Node> nodes = Node.all(meta.getGraphDef().getNodeList());
    initialize(meta, nodes, importer);
    importer.observe(observer);
    return EntryPoint.lowerAll(entries(meta, options), nodes, importer, options, edit);
  }

  public static StoredGraph stored(Path file, ReadOptions options) {
    MetaGraphDef meta = tagged(file, options.tags());
    return new StoredGraph(
        meta.getGraphDef(),
        entries(meta, options),
        options,
        other -> reader(file, meta.toBuilder().setGraphDef(other).build()));
  }

  private static List<EntryPoint> entries(MetaGraphDef meta, ReadOptions options) {
    List<String> names =
        meta.getSignatureDefMap().keySet().stream()
            .filter(name -> !name.startsWith("__saved_model_"))
            .sorted()
            .toList();
    if (options.inputs().isEmpty() && options.outputs().isEmpty())
      return options.choose(names).stream().map(name -> entry(name, meta, options)).toList();
    EntryPoint cut = GraphDefReader.entry(meta.getGraphDef(), options);
    if (!options.inputs().isEmpty() && !options.outputs().isEmpty()) return List.of(cut);
    // The end that is not named is the signature's.
    List<String> chosen = options.choose(names);
    String name = chosen.contains(Signature.DEFAULT) ? Signature.DEFAULT : chosen.getFirst();
    EntryPoint whole = entry(name, meta, options);
    return List.of(
        options.inputs().isEmpty()
            ? new EntryPoint(name, whole.feeds(), cut.fetches())
            : new EntryPoint(name, cut.feeds(), whole.fetches()));
  }

  private static MetaGraphDef tagged(Path file, List<String> wanted) {
    SavedModel model =
        ProtoFile.parse(
                file,
                file.toString().toLowerCase(Locale.ROOT).endsWith("txt"),
                SavedModel.newBuilder())
            .build();
    Function<MetaGraphDef, List<String>> tags = meta -> meta.getMetaInfoDef().getTagsList();
    if (!wanted.isEmpty()) {
      return model.getMetaGraphsList().stream()
          .filter(meta -> Set.copyOf(tags.apply(meta)).equals(Set.copyOf(wanted)))
          .findFirst()
          .orElseThrow(
              () ->
                  Code.UNKNOWN_NAME
                      .refuse("no graph has the tags %s", wanted)
                      .hint(
                          "choose one of "
                              + model.getMetaGraphsList().stream().map(tags).toList()));
    }
    if (model.getMetaGraphsCount() == 1) return model.getMetaGraphs(0);
    return model.getMetaGraphsList().stream()
        .filter(meta -> tags.apply(meta).contains("serve"))
        .min(Comparator.comparing(meta -> tags.apply(meta).size()))
        .orElseThrow(
            () ->
                Code.DAMAGED_FILE.refuse(
                    "no graph is tagged 'serve'; the tags are %s",
                    model.getMetaGraphsList().stream().map(tags).toList()));
  }

  private static void initialize(MetaGraphDef meta, List<Node> nodes, Importer importer) {
    SequencedMap<Edge, Value> feeds = new LinkedHashMap<>();
    for (AssetFileDef asset : assets(meta))
      feeds.put(Edge.parse(asset.getTensorInfo().getName()), fileName(asset.getFilename()));
    if (!meta.getSaverDef().getRestoreOpName().isEmpty()) {
      feeds.put(Edge.parse(meta.getSaverDef().getFilenameTensorName()), fileName("variables"));
      importer.restore(nodes, feeds, meta.getSaverDef().getRestoreOpName());
    }
    mainOp(meta).ifPresent(op -> importer.initialize(nodes, feeds, op));
    importer.variables().endInitialization();
    if (meta.hasObjectGraphDef()) restoreOriginals(nodes, importer.variables());
  }

  /** TensorFlow 1 lists the assets in a collection, and TensorFlow 2 in a field of their own. */
  private static List<AssetFileDef> assets(MetaGraphDef meta) {
    if (meta.getAssetFileDefCount() > 0) return meta.getAssetFileDefList();
    List<AssetFileDef> assets = new ArrayList<>();
    for (Any asset : collection(meta, ASSET_COLLECTION).getAnyList().getValueList()) {
      try {
        assets.add(AssetFileDef.parseFrom(asset.getValue()));
      } catch (InvalidProtocolBufferException e) {
        throw Code.DAMAGED_FILE.refuse("its list of assets is damaged").hint("save it again");
      }
    }
    return assets;
  }

  /** Three places may name the op that runs after restoring. TensorFlow runs only the first. */
  private static Optional<String> mainOp(MetaGraphDef meta) {
    SignatureDef signature =
        meta.getSignatureDefOrDefault(INIT_SIGNATURE, SignatureDef.getDefaultInstance());
    return Stream.concat(
            signature.getOutputsMap().values().stream().map(TensorInfo::getName),
            INIT_COLLECTIONS.stream()
                .flatMap(key -> collection(meta, key).getNodeList().getValueList().stream()))
        .findFirst();
  }

  private static CollectionDef collection(MetaGraphDef meta, String key) {
    return meta.getCollectionDefOrDefault(key, CollectionDef.getDefaultInstance());
  }

  /**
   * Given a Keras 3 model, tf.saved_model.save copies each weight into a new variable. The restore
   * op fills the copies, while the signatures read the originals.
   */
  private static void restoreOriginals(List<Node> nodes, VariableStore variables) {
    Map<String, Node> byName = new HashMap<>();
    nodes.forEach(node -> byName.put(node.name(), node));
    BiFunction<Node, Integer, Optional<Node>> input =
        (node, index) ->
            node.data().stream().skip(index).findFirst().map(edge -> byName.get(edge.node()));
    for (Node assign : nodes) {
      if (!assign.op().equals("AssignVariableOp")) continue;
      input
          .apply(assign, 1)
          .filter(read -> read.op().equals("ReadVariableOp"))
          .flatMap(read -> input.apply(read, 0))
          .ifPresent(
              original ->
                  input
                      .apply(assign, 0)
                      .ifPresent(
                          copy ->
                              variables.offerCopy(original.resourceName(), copy.resourceName())));
    }
  }

  private static Value fileName(String name) {
    return Value.of(
        Tensor.strings(Shape.SCALAR, List.of(new String(name.getBytes(UTF_8), ISO_8859_1))));
  }

  private static EntryPoint entry(String name, MetaGraphDef meta, ReadOptions options) {
    EntryPoint sorted = entry(name, meta.getSignatureDefOrThrow(name));
    return options.declaredOrder() ? DeclaredOrder.apply(sorted, meta.getGraphDef()) : sorted;
  }

  /** A protobuf map has no order, so inputs and outputs are sorted by name. */
  private static EntryPoint entry(String name, SignatureDef signature) {
    List<EntryPoint.Feed> feeds = new ArrayList<>();
    new TreeMap<>(signature.getInputsMap())
        .forEach(
            (key, info) ->
                feeds.add(
                    new EntryPoint.Feed(
                        key,
                        edge(key, info),
                        Protos.dtype(info.getDtype()),
                        Protos.shape(info.getTensorShape()))));
    SequencedMap<String, Edge> fetches = new TreeMap<>();
    signature.getOutputsMap().forEach((key, info) -> fetches.put(key, edge(key, info)));
    return new EntryPoint(name, feeds, fetches);
  }

  private static Edge edge(String key, TensorInfo info) {
    if (!info.hasName()) {
      throw Code.UNSUPPORTED_OP
          .refuse("'%s' is a sparse or ragged tensor", key)
          .hint("give the signature its dense parts");
    }
    return Edge.parse(info.getName());
  }
}
