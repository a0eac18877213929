package dev.tenon.formats.tensorflow.lower;

import static dev.tenon.formats.tensorflow.graph.Lowers.Support.RUNS;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Payloads.Feature;
import dev.tenon.core.nn.Payloads.Form;
import dev.tenon.core.nn.Payloads.ParseExamples;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tensorflow.data.Protos;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.IntStream;

/** ParseExample and its relatives, which differ mostly in where they keep their keys. */
final class ExampleOps {
  private static final String CONSTANT_KEYS = "the keys must be constant";

  /**
   * The attributes that describe one group of features.
   *
   * @param prefix how their names begin
   * @param denseTypes the one name that has no such prefix
   */
  private record Group(String prefix, String denseTypes, boolean lists) {
    static final Group PLAIN = new Group("", "Tdense", false);
    static final Group CONTEXT = new Group("context_", "Tcontext_dense", false);
    static final Group LISTS = new Group("feature_list_", "feature_list_dense_types", true);
  }

  private record Keys(List<String> sparse, List<String> dense, List<String> ragged) {}

  private ExampleOps() {}

  @Lowers(
      value = "ParseExample",
      outputs = {
        "sparse_indices*Nsparse",
        "sparse_values*Nsparse",
        "sparse_shapes*Nsparse",
        "dense_values*Tdense"
      },
      support = RUNS,
      limits = CONSTANT_KEYS)
  static List<Value> parse(TfNode node, Builder b) {
    int dense = 2 + node.integer("Nsparse");
    int defaults = dense + node.integer("Ndense");
    return read(
        node,
        Group.PLAIN,
        new Keys(keys(node, 2, dense), keys(node, dense, defaults), List.of()),
        defaults,
        _ -> false,
        b);
  }

  @Lowers(
      value = "ParseExampleV2",
      outputs = {
        "sparse_indices*num_sparse",
        "sparse_values*num_sparse",
        "sparse_shapes*num_sparse",
        "dense_values*Tdense",
        "ragged_values*ragged_value_types",
        "ragged_row_splits*ragged_value_types"
      },
      support = RUNS,
      limits = CONSTANT_KEYS)
  static List<Value> parseV2(TfNode node, Builder b) {
    return read(node, Group.PLAIN, keysInInputs(node, 2), 5, _ -> false, b);
  }

  @Lowers(
      value = "ParseSingleExample",
      outputs = {
        "sparse_indices*num_sparse",
        "sparse_values*num_sparse",
        "sparse_shapes*num_sparse",
        "dense_values*Tdense"
      },
      support = RUNS)
  static List<Value> parseSingle(TfNode node, Builder b) {
    return read(node, Group.PLAIN, keysInAttributes(node, Group.PLAIN), 1, _ -> false, b);
  }

  @Lowers(
      value = "ParseSequenceExample",
      outputs = {
        "context_sparse_indices*Ncontext_sparse",
        "context_sparse_values*Ncontext_sparse",
        "context_sparse_shapes*Ncontext_sparse",
        "context_dense_values*Tcontext_dense",
        "feature_list_sparse_indices*Nfeature_list_sparse",
        "feature_list_sparse_values*Nfeature_list_sparse",
        "feature_list_sparse_shapes*Nfeature_list_sparse",
        "feature_list_dense_values*Nfeature_list_dense",
        "feature_list_dense_lengths*Nfeature_list_dense"
      },
      support = RUNS)
  static List<Value> parseSequence(TfNode node, Builder b) {
    return readBoth(
        node,
        keysInAttributes(node, Group.CONTEXT),
        keysInAttributes(node, Group.LISTS),
        2,
        strings(node, "feature_list_dense_missing_assumed_empty"),
        b);
  }

  @Lowers(
      value = "ParseSequenceExampleV2",
      outputs = {
        "context_sparse_indices*Ncontext_sparse",
        "context_sparse_values*Ncontext_sparse",
        "context_sparse_shapes*Ncontext_sparse",
        "context_dense_values*Tcontext_dense",
        "context_ragged_values*context_ragged_value_types",
        "context_ragged_row_splits*context_ragged_value_types",
        "feature_list_sparse_indices*Nfeature_list_sparse",
        "feature_list_sparse_values*Nfeature_list_sparse",
        "feature_list_sparse_shapes*Nfeature_list_sparse",
        "feature_list_dense_values*Nfeature_list_dense",
        "feature_list_dense_lengths*Nfeature_list_dense",
        "feature_list_ragged_values*feature_list_ragged_value_types",
        "feature_list_ragged_outer_splits*feature_list_ragged_value_types",
        "feature_list_ragged_inner_splits*feature_list_ragged_value_types"
      },
      support = RUNS,
      limits = CONSTANT_KEYS)
  static List<Value> parseSequenceV2(TfNode node, Builder b) {
    Keys lists = keysInInputs(node, 5);
    long[] flags = node.constants(8);
    Check.that(
        flags.length == lists.dense.size(), "each dense list must say whether it may be missing");
    List<String> optional =
        IntStream.range(0, flags.length)
            .filter(i -> flags[i] != 0)
            .mapToObj(lists.dense::get)
            .toList();
    return readBoth(node, keysInInputs(node, 2), lists, 9, optional, b);
  }

  @Lowers(
      value = "ParseSingleSequenceExample",
      outputs = {
        "context_sparse_indices*Ncontext_sparse",
        "context_sparse_values*Ncontext_sparse",
        "context_sparse_shapes*Ncontext_sparse",
        "context_dense_values*Tcontext_dense",
        "feature_list_sparse_indices*Nfeature_list_sparse",
        "feature_list_sparse_values*Nfeature_list_sparse",
        "feature_list_sparse_shapes*Nfeature_list_sparse",
        "feature_list_dense_values*Nfeature_list_dense"
      },
      support = RUNS,
      limits = CONSTANT_KEYS)
  static List<Value> parseSingleSequence(TfNode node, Builder b) {
    List<List<String>> keys = new ArrayList<>();
    int next = 2;
    for (String count :
        List.of(
            "Ncontext_sparse", "Ncontext_dense", "Nfeature_list_sparse", "Nfeature_list_dense")) {
      keys.add(keys(node, next, next + node.integer(count, 0)));
      next += keys.getLast().size();
    }
    List<Value> withLengths =
        readBoth(
            node,
            new Keys(keys.get(0), keys.get(1), List.of()),
            new Keys(keys.get(2), keys.get(3), List.of()),
            next,
            keys(node, 1, 2),
            b);
    return withLengths.subList(0, withLengths.size() - keys.get(3).size());
  }

  private static List<Value> readBoth(
      TfNode node, Keys context, Keys lists, int firstDefault, List<String> optional, Builder b) {
    return Lists.concat(
        read(node, Group.CONTEXT, context, firstDefault, _ -> false, b),
        read(node, Group.LISTS, lists, 0, optional::contains, b));
  }

  /** Gives the results in TensorFlow's order: by form, then by kind of result, and then by key. */
  private static List<Value> read(
      TfNode node,
      Group group,
      Keys keys,
      int firstDefault,
      Predicate<String> optional,
      Builder b) {
    List<Feature> features = new ArrayList<>();
    for (int i = 0; i < keys.sparse.size(); i++)
      features.add(
          new Feature(
              keys.sparse.get(i),
              dtype(node, group.prefix + "sparse_types", i),
              Form.SPARSE,
              Shape.SCALAR,
              false));
    for (int i = 0; i < keys.dense.size(); i++)
      features.add(
          new Feature(
              keys.dense.get(i),
              dtype(node, group.denseTypes, i),
              Form.DENSE,
              shape(node, group.prefix + "dense_shapes", i),
              optional.test(keys.dense.get(i))));
    for (int i = 0; i < keys.ragged.size(); i++)
      features.add(
          new Feature(
              keys.ragged.get(i),
              dtype(node, group.prefix + "ragged_value_types", i),
              Form.RAGGED,
              Shape.SCALAR,
              false));
    if (features.isEmpty()) return List.of();
    List<Value> defaults =
        IntStream.range(0, group.lists ? 0 : keys.dense.size())
            .mapToObj(i -> node.input(firstDefault + i))
            .toList();
    Iterator<Value> byKey =
        b.emitAll(new ParseExamples(node.input(0), defaults, features, group.lists)).iterator();
    List<Value> results = new ArrayList<>(byKind(byKey, keys.sparse.size(), 3));
    results.addAll(byKind(byKey, keys.dense.size(), group.lists ? 2 : 1));
    List<Value> ragged = byKind(byKey, keys.ragged.size(), group.lists ? 3 : 2);
    for (int i = 0; i < ragged.size(); i++) {
      results.add(
          i < keys.ragged.size()
              ? ragged.get(i)
              : b.cast(
                  ragged.get(i),
                  dtype(node, group.prefix + "ragged_split_types", i % keys.ragged.size())));
    }
    return results;
  }

  private static List<Value> byKind(Iterator<Value> byKey, int keys, int kinds) {
    Value[] sorted = new Value[keys * kinds];
    for (int i = 0; i < sorted.length; i++) sorted[i % kinds * keys + i / kinds] = byKey.next();
    return List.of(sorted);
  }

  private static DType dtype(TfNode node, String attribute, int index) {
    Check.that(
        index < node.attribute(attribute).getList().getTypeCount(), "%s is too short", attribute);
    return Protos.dtype(node.attribute(attribute).getList().getType(index));
  }

  private static Shape shape(TfNode node, String attribute, int index) {
    Check.that(
        index < node.attribute(attribute).getList().getShapeCount(), "%s is too short", attribute);
    Shape shape = Protos.shape(node.attribute(attribute).getList().getShape(index));
    if (shape == null) throw Code.INVALID_OP.refuse("a dense feature has no rank");
    return shape;
  }

  private static Keys keysInInputs(TfNode node, int first) {
    return new Keys(
        keys(node, first, first + 1),
        keys(node, first + 1, first + 2),
        keys(node, first + 2, first + 3));
  }

  private static Keys keysInAttributes(TfNode node, Group group) {
    return new Keys(
        strings(node, group.prefix + "sparse_keys"),
        strings(node, group.prefix + "dense_keys"),
        List.of());
  }

  private static List<String> keys(TfNode node, int from, int to) {
    List<String> keys = new ArrayList<>();
    for (int input = from; input < to; input++) {
      if (!node.input(input).isConstant())
        throw Code.UNSUPPORTED_OP.refuse("the keys of %s are computed at run time", node.op());
      keys.addAll(node.strings(input));
    }
    return keys;
  }

  private static List<String> strings(TfNode node, String attribute) {
    return node.definition().attribute(attribute).getList().getSList().stream()
        .map(each -> each.toString(ISO_8859_1))
        .toList();
  }
}
